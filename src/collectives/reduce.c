// The root gets the reduction of all ranks' vectors.
#include "collectives/collective.h"

const struct collective reduce = {
    .name = "reduce",
    .primitive = PRIMITIVE_REDUCE,
    .reduces = true,
    .rooted = true,
    .block = block_to_root,
    .bus_factor = factor_one,
};
