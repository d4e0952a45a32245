// Without MPI, every group is this process alone.
#include <string.h>

#include "base/alloc.h"
#include "job/world.h"

struct group world_join(const struct launcher *launcher)
{
    (void)launcher;
    return (struct group){.size = 1};
}

void world_need_mpi(void)
{
}

void world_leave(struct group *world)
{
    (void)world;
}

void world_library(char *text, size_t size)
{
    memset(text, 0, size);
}

struct group group_split(const struct group *group, int colour)
{
    (void)colour;
    return *group;
}

void group_free(struct group *group)
{
    (void)group;
}

void group_barrier(const struct group *group)
{
    (void)group;
}

void group_broadcast(const struct group *group, int from, void *data, size_t bytes)
{
    (void)group, (void)from, (void)data, (void)bytes;
}

void group_combine(const struct group *group, enum combine how, double *values, size_t count)
{
    (void)group, (void)how, (void)values, (void)count;
}

uint64_t group_combine_integer(const struct group *group, enum combine how, uint64_t value)
{
    (void)group, (void)how;
    return value;
}

void *group_gather(const struct group *group, const void *mine, size_t bytes)
{
    (void)group;
    void *all = allocate(1, bytes);
    return bytes ? memcpy(all, mine, bytes) : all;
}

void *group_all_gather(const struct group *group, const void *mine, size_t bytes)
{
    return group_gather(group, mine, bytes);
}

void *group_gather_pieces(const struct group *group, const void *mine, size_t bytes, size_t *total)
{
    *total = bytes;
    return group_gather(group, mine, bytes);
}

void *group_exchange(const struct group *group, const void *mine, size_t piece_bytes)
{
    return group_gather(group, mine, piece_bytes);
}
