// A ring: each rank gets the vector of the rank before it.
#include "collectives/collective.h"

static size_t block(const struct shape *shape, int from, int to)
{
    return to == (from + 1) % shape->ranks ? shape->count : 0;
}

const struct collective sendrecv = {
    .name = "sendrecv",
    .primitive = PRIMITIVE_SENDRECV,
    .shows_op = true,
    .block = block,
    .bus_factor = factor_one,
};
