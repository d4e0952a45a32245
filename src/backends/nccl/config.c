#include "backends/nccl/config.h"

#include <limits.h>

#include "probe/variables.h"

#define SAME_PLACE(ours, theirs)                                                                   \
    _Static_assert(offsetof(struct nccl_config_fields, ours) == offsetof(ncclConfig_t, theirs),    \
                   "ncclConfig_t has moved " #theirs)

SAME_PLACE(blocking, blocking);
SAME_PLACE(split_share, splitShare);
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 27, 0)
SAME_PLACE(cta_policy, CTAPolicy);
#endif
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 28, 0)
SAME_PLACE(nvlink_centric, nvlinkCentricSched);
#endif
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 30, 3)
SAME_PLACE(max_p2p_peers, maxP2pPeers);
#endif

enum { UNSET = INT_MIN, FIELDS_VERSION = NCCL_VERSION(2, 30, 5) };

// NCCL budgets 14 GB/s for a channel, so these fill an 800 Gbit/s link.
enum { PAIR_CHANNELS = 8 };

// Before 2.28 only a variable can give a peer more than two channels, and it would change alltoall
// too. Users have measured 21 GB/s for each on an H100.
double nccl_pair_limit(void)
{
    bool has_two = nccl.version < NCCL_VERSION(2, 28, 0) &&
                   !variable_changes_nccl("NCCL_NCHANNELS_PER_NET_PEER");
    return has_two ? 2 * 21 : 0;
}

// For collectives as nccl-tests sets them, so that figures compare.
union nccl_config nccl_config_for(const struct connection *connection)
{
    const ncclConfig_t defaults = NCCL_CONFIG_INITIALIZER;
    int cta_policy = connection->settings.cta_policy;
    int pair_channels = connection->pattern == PATTERN_PAIR ? PAIR_CHANNELS : UNSET;
    struct nccl_config_fields fields = {
        .size = sizeof fields,
        .magic = defaults.magic,
        .version = (unsigned)(nccl.version < FIELDS_VERSION ? nccl.version : FIELDS_VERSION),
        .blocking = 1, // otherwise each launch starts a thread
        .cluster_size = UNSET,
        .min_ctas = pair_channels,
        .max_ctas = pair_channels,
        .split_share = UNSET,
        .traffic_class = UNSET,
        .collnet = UNSET,
        .cta_policy = cta_policy < 0 ? UNSET : cta_policy,
        .shrink_share = UNSET,
        .nvls_ctas = UNSET,
        .channels_per_net_peer = pair_channels,
        .nvlink_centric = 1,
        .graph_usage = UNSET,
        .rma_contexts = UNSET,
        .max_p2p_peers = connection->pattern == PATTERN_ANY ? UNSET : 2,
        .graph_ordering = UNSET,
    };
    return (union nccl_config){.fields = fields};
}
