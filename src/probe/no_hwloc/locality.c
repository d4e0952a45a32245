#include "probe/locality.h"

#include <stddef.h>

struct locality *locality_load(const char *root)
{
    (void)root;
    return NULL;
}

void locality_free(struct locality *locality)
{
    (void)locality;
}

enum nearness locality_between(const struct locality *locality, const char *from, const char *to)
{
    (void)locality, (void)from, (void)to;
    return NEAR_UNKNOWN;
}
