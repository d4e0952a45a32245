// Every rank gets every rank's block.
#include "collectives/collective.h"

const struct collective all_gather = {
    .name = "all_gather",
    .primitive = PRIMITIVE_ALL_GATHER,
    .shared_out = true,
    .block = block_between_all,
    .bus_factor = factor_others,
};
