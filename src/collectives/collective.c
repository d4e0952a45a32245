#include "collectives/collective.h"

#include <ctype.h>

extern const struct collective all_reduce, all_gather, broadcast, reduce, reduce_scatter, alltoall,
    alltoallv, scatter, gather, sendrecv, hypercube;

const struct collective *const collectives[COLLECTIVE_COUNT] = {
    &all_reduce, &all_gather, &broadcast, &reduce,   &reduce_scatter, &alltoall,
    &alltoallv,  &scatter,    &gather,    &sendrecv, &hypercube};

static bool same_name(const char *name, const char *typed, const char *typed_end)
{
    for (;; name++, typed++) {
        while (*name == '_')
            name++;
        while (typed < typed_end && (*typed == '_' || *typed == '-'))
            typed++;
        if (typed == typed_end || *name != tolower((unsigned char)*typed))
            return typed == typed_end && *name == '\0';
    }
}

const struct collective *collective_named(const char *name, size_t length)
{
    for (size_t i = 0; i < COLLECTIVE_COUNT; i++)
        if (same_name(collectives[i]->name, name, name + length))
            return collectives[i];
    return NULL;
}

size_t collective_index(const struct collective *collective)
{
    size_t index = 0;
    while (index + 1 < COLLECTIVE_COUNT && collectives[index] != collective)
        index++;
    return index;
}

struct shape shape_for(const struct collective *collective, size_t bytes, enum vf_type type,
                       int ranks, int root, const struct traffic *traffic)
{
    size_t element = vf_type_size(type);
    if (collective->shared_out)
        bytes = bytes / (size_t)ranks / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
    if (collective->uses_traffic && traffic->matrix)
        bytes = 0;
    return (struct shape){.ranks = ranks,
                          .root = collective->rooted ? root : -1,
                          .element = element,
                          .count = bytes / element,
                          .traffic = traffic};
}

size_t shape_size(const struct collective *collective, const struct shape *shape)
{
    if (collective->size)
        return collective->size(shape);
    return shape->count * shape->element * (collective->shared_out ? (size_t)shape->ranks : 1);
}

size_t block_between_all(const struct shape *shape, int from, int to)
{
    (void)from, (void)to;
    return shape->count;
}

size_t block_from_root(const struct shape *shape, int from, int to)
{
    (void)to;
    return from == shape->root ? shape->count : 0;
}

size_t block_to_root(const struct shape *shape, int from, int to)
{
    return block_from_root(shape, to, from);
}

double factor_one(int ranks)
{
    (void)ranks;
    return 1;
}

double factor_others(int ranks)
{
    return (double)(ranks - 1) / ranks;
}

double algorithm_bandwidth(const struct collective *collective, int ranks, size_t size,
                           double time_us)
{
    double counted = collective->algorithm_factor ? collective->algorithm_factor(ranks) : 1;
    return time_us > 0 ? counted * (double)size / time_us / 1e3 : 0;
}

double bus_bandwidth(const struct collective *collective, int ranks, size_t size, double time_us)
{
    return algorithm_bandwidth(collective, ranks, size, time_us) * collective->bus_factor(ranks);
}
