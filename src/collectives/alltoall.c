// Each rank gets the block that every rank holds for it.
#include "collectives/collective.h"

const struct collective alltoall = {
    .name = "alltoall",
    .primitive = PRIMITIVE_ALLTOALL,
    .shared_out = true,
    .personal = true,
    .block = block_between_all,
    .bus_factor = factor_others,
};
