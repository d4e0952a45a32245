// The entries of a system folder.
#ifndef PROBE_DIRECTORY_H
#define PROBE_DIRECTORY_H

#include <dirent.h>

struct directory {
    struct dirent **entries;
    int count; // below 0 if the folder cannot be read
};

// Of `folder`/`name`, in natural order, so that mlx5_2 comes before mlx5_10.
struct directory directory_read(const char *folder, const char *name);
void directory_free(struct directory *directory);

#endif
