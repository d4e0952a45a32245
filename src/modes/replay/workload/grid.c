// Which ranks form which groups.
#include "modes/replay/workload/workload.h"

const char *const group_kind_names[] = {"TP", "DP",    "EP",        "DP_EP",
                                        "PP", "EP_TP", "EMBEDDING", "ALL"};

int grid_group_size(const struct grid *grid, enum group_kind kind)
{
    const int sizes[GROUP_KIND_COUNT] = {
        [GROUP_TP] = grid->tp,
        [GROUP_DP] = grid->dp,
        [GROUP_EP] = grid->ep,
        [GROUP_DP_EP] = grid->dp / grid->ep,
        [GROUP_PP] = grid->pp,
        [GROUP_EP_TP] = grid->ep * grid->tp,
        [GROUP_EMBEDDING] = grid->pp > 1 ? 2 : 1,
        [GROUP_ALL] = grid->ranks,
    };
    return sizes[kind];
}

int grid_group_count(const struct grid *grid, enum group_kind kind)
{
    return grid->ranks / grid_group_size(grid, kind == GROUP_EMBEDDING ? GROUP_PP : kind);
}

int grid_stage_of(const struct grid *grid, int rank)
{
    return rank / (grid->tp * grid->dp);
}

// The group of `rank`, where groups have `size` members that are `stride` apart.
static int strided_group(int rank, int stride, int size)
{
    return rank % stride + rank / (stride * size) * stride;
}

int grid_group_of(const struct grid *grid, enum group_kind kind, int rank)
{
    if (kind == GROUP_EMBEDDING) {
        int stage = grid_stage_of(grid, rank);
        if (stage != 0 && stage != grid->pp - 1)
            return NOBODY;
        kind = GROUP_PP;
    }
    const int strides[GROUP_KIND_COUNT] = {
        [GROUP_TP] = 1,
        [GROUP_DP] = grid->tp,
        [GROUP_EP] = grid->tp,
        [GROUP_DP_EP] = grid->tp * grid->ep,
        [GROUP_PP] = grid->tp * grid->dp,
        [GROUP_EP_TP] = 1,
        [GROUP_ALL] = 1,
    };
    return strided_group(rank, strides[kind], grid_group_size(grid, kind));
}
