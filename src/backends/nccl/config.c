#include "backends/nccl/config.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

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

// NCCL budgets 14 GB/s for a channel, so 8 fill an 800 Gbit/s link. Before 2.28 it ignores that
// wish and gives 2, if the communicator has a channel for every two ranks.
enum { PAIR_CHANNELS = 8, PAIR_CTAS = 16, OLD_PAIR_CHANNELS = 2 };
#define CHANNEL_GBPS 21.0 // as users have measured it on an H100

static long positive_or(const struct variables *variables, const char *name, long otherwise)
{
    const char *text = variables_value(variables, name);
    long value = text ? strtol(text, NULL, 0) : 0;
    return value > 0 ? value : otherwise;
}

// The user's variables override our settings.
double nccl_pair_limit(const struct variables *variables)
{
    long channels =
        positive_or(variables, "NCCL_NCHANNELS_PER_NET_PEER",
                    nccl.version < NCCL_VERSION(2, 28, 0) ? OLD_PAIR_CHANNELS : PAIR_CHANNELS);
    const char *const caps[] = {"NCCL_MAX_P2P_NCHANNELS", "NCCL_MAX_NCHANNELS", "NCCL_MAX_CTAS"};
    double limit = (double)channels;
    for (size_t i = 0; i < COUNT_OF(caps); i++)
        limit = fmin(limit, (double)positive_or(variables, caps[i], channels));
    return limit * CHANNEL_GBPS;
}

// For collectives as nccl-tests sets them, so that figures compare.
union nccl_config nccl_config_for(const struct connection *connection)
{
    const ncclConfig_t defaults = NCCL_CONFIG_INITIALIZER;
    int cta_policy = connection->settings.cta_policy;
    bool is_pair = connection->pattern == PATTERN_PAIR;
    struct nccl_config_fields fields = {
        .size = sizeof fields,
        .magic = defaults.magic,
        .version = (unsigned)(nccl.version < FIELDS_VERSION ? nccl.version : FIELDS_VERSION),
        .blocking = 1, // otherwise each launch starts a thread
        .cluster_size = UNSET,
        .min_ctas = is_pair ? PAIR_CTAS : UNSET,
        .max_ctas = is_pair ? PAIR_CTAS : UNSET,
        .split_share = UNSET,
        .traffic_class = UNSET,
        .collnet = UNSET,
        .cta_policy = cta_policy < 0 ? UNSET : cta_policy,
        .shrink_share = UNSET,
        .nvls_ctas = UNSET,
        .channels_per_net_peer = is_pair ? PAIR_CHANNELS : UNSET,
        .nvlink_centric = 1,
        .graph_usage = UNSET,
        .rma_contexts = UNSET,
        .max_p2p_peers = connection->pattern == PATTERN_ANY ? UNSET : 2,
        .graph_ordering = UNSET,
    };
    return (union nccl_config){.fields = fields};
}
