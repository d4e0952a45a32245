// The settings of a communicator.
#ifndef BACKENDS_NCCL_CONFIG_H
#define BACKENDS_NCCL_CONFIG_H

#include "backends/backend.h"
#include "backends/nccl/library.h"
#include "probe/variables.h"

// ncclConfig_t up to the last field that we set. NCCL only ever adds fields at the end and reads no
// more than it knows, so this gives the same settings whichever headers the build had.
struct nccl_config_fields {
    size_t size;
    unsigned magic, version;
    int blocking, cluster_size, min_ctas, max_ctas;
    const char *net_name;
    int split_share, traffic_class;
    const char *name;
    int collnet, cta_policy, shrink_share, nvls_ctas;
    int channels_per_net_peer, nvlink_centric;
    int graph_usage, rma_contexts;
    int max_p2p_peers, graph_ordering;
};

union nccl_config {
    struct nccl_config_fields fields;
    ncclConfig_t declared;
};

union nccl_config nccl_config_for(const struct connection *connection);
// For struct library.
double nccl_pair_limit(const struct variables *variables);

#endif
