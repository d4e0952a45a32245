#include "probe/directory.h"

#include <stdlib.h>

#include "base/alloc.h"

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

struct listing listing_read(const char *folder, const char *name)
{
    struct listing listing = {0};
    char *path = text_format("%s/%s", folder, name);
    listing.count = scandir(path, &listing.entries, is_visible, versionsort);
    free(path);
    return listing;
}

void listing_free(struct listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free(listing->entries);
}
