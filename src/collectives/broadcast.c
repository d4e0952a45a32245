// Every rank gets the root's vector.
#include "collectives/collective.h"

const struct collective broadcast = {
    .name = "broadcast",
    .primitive = PRIMITIVE_BROADCAST,
    .rooted = true,
    .block = block_from_root,
    .bus_factor = factor_one,
};
