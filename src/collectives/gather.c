// The root gets every rank's block.
#include "collectives/collective.h"

const struct collective gather = {
    .name = "gather",
    .primitive = PRIMITIVE_GATHER,
    .rooted = true,
    .shared_out = true,
    .block = block_to_root,
    .bus_factor = factor_others,
};
