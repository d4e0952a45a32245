// Made-up /proc and /sys trees.
#ifndef TESTS_UNIT_TREE_H
#define TESTS_UNIT_TREE_H

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "tests/unit/unit.h"

static inline char *tree_new(void)
{
    char *root = text_format("%s/collbench-XXXXXX", P_tmpdir);
    assert_non_null(mkdtemp(root));
    return root;
}

// Writes `content` and a newline, and makes the folders on the way.
static inline void tree_put(const char *root, const char *name, const char *content)
{
    char *path = text_format("%s/%s", root, name);
    for (char *slash = path + strlen(root) + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%s\n", content);
    fclose(file);
    free(path);
}

static inline int tree_remove_entry(const char *path, const struct stat *status, int kind,
                                    struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static inline void tree_free(char *root)
{
    nftw(root, tree_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(root);
}

#endif
