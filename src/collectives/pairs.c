// Each rank sends its vector to the one rank that the traffic names, if any. Not for sweeps.
#include "collectives/collective.h"

static size_t block(const struct shape *shape, int from, int to)
{
    return shape->traffic->targets[from] == to ? shape->count : 0;
}

const struct collective pairs = {
    .name = "pairs",
    .primitive = PRIMITIVE_TRANSFERS,
    .block = block,
    .bus_factor = factor_one,
};

// The same between the stages of a pipeline, under the name that training jobs know.
const struct collective stage_transfer = {
    .name = "sendrecv",
    .primitive = PRIMITIVE_TRANSFERS,
    .block = block,
    .bus_factor = factor_one,
};
