#include "probe/directory.h"

#include <stdlib.h>

#include "base/alloc.h"

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

struct directory directory_read(const char *folder, const char *name)
{
    struct directory directory = {0};
    char *path = text_format("%s/%s", folder, name);
    directory.count = scandir(path, &directory.entries, is_visible, versionsort);
    free(path);
    return directory;
}

void directory_free(struct directory *directory)
{
    for (int i = 0; i < directory->count; i++)
        free(directory->entries[i]);
    free(directory->entries);
}
