// Each rank gets the reduction of the blocks that all ranks hold for it.
#include "collectives/collective.h"

const struct collective reduce_scatter = {
    .name = "reduce_scatter",
    .primitive = PRIMITIVE_REDUCE_SCATTER,
    .reduces = true,
    .shared_out = true,
    .personal = true,
    .block = block_between_all,
    .bus_factor = factor_others,
};
