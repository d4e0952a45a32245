// Every rank gets the reduction of all ranks' vectors.
#include "collectives/collective.h"

// A reduce_scatter and an all_gather, each of which moves all but a rank's own share.
static double bus_factor(int ranks)
{
    return 2 * factor_others(ranks);
}

const struct collective all_reduce = {
    .name = "all_reduce",
    .primitive = PRIMITIVE_ALL_REDUCE,
    .reduces = true,
    .block = block_between_all,
    .bus_factor = bus_factor,
};
