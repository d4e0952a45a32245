// Each rank gets the block that the root holds for it.
#include "collectives/collective.h"

const struct collective scatter = {
    .name = "scatter",
    .primitive = PRIMITIVE_SCATTER,
    .rooted = true,
    .shared_out = true,
    .personal = true,
    .block = block_from_root,
    .bus_factor = factor_others,
};
