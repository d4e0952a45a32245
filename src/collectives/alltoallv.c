// An alltoall with unequal blocks: from a matrix, or growing with the distance between ranks.
#include "collectives/collective.h"

static size_t generated_bytes(const struct shape *shape, int distance)
{
    size_t total = shape->count * shape->element * (size_t)shape->ranks;
    if (shape->ranks == 1)
        return total;
    double ranks = shape->ranks, spread = shape->traffic->spread;
    double even = (1 - spread) * (double)total / ranks;
    double uneven = spread * (double)total * distance / (ranks * (ranks - 1) / 2);
    return (size_t)(even + uneven) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
}

static size_t block(const struct shape *shape, int from, int to)
{
    if (shape->traffic->matrix)
        return traffic_bytes(shape->traffic, from, to) / shape->element;
    return generated_bytes(shape, (to - from + shape->ranks) % shape->ranks) / shape->element;
}

static size_t size(const struct shape *shape)
{
    if (shape->traffic->matrix)
        return traffic_busiest(shape->traffic, shape->ranks);
    size_t total = 0;
    for (int distance = 0; distance < shape->ranks; distance++)
        total += generated_bytes(shape, distance);
    return total;
}

const struct collective alltoallv = {
    .name = "alltoallv",
    .primitive = PRIMITIVE_ALLTOALLV,
    .shared_out = true,
    .personal = true,
    .uses_traffic = true,
    .block = block,
    .bus_factor = factor_others,
    .size = size,
};
