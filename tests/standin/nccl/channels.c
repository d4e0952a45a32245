// How many channels a communicator gives each peer of a send or receive, by the rules of NCCL's
// graph/paths.cc, for GPUs that are joined by NVLink and each have one 400G NIC.
#include "tests/standin/nccl/library.h"

#include <string.h>

enum {
    NIC_GBPS = 48,
    CHANNEL_GBPS = 14,
    PEERS_PER_ROUND = 8, // of one channel
    // Spelled out, since older headers lack the field.
    MAX_PEERS_OFFSET = offsetof(ncclConfig_t, nvlinkCentricSched) + 3 * sizeof(int)
};

static int power_of_two_from(int least)
{
    int power = 1;
    while (power < least)
        power *= 2;
    return power;
}

static int divide_up(int count, int unit)
{
    return (count + unit - 1) / unit;
}

static bool config_has(const ncclConfig_t *config, int since)
{
    return config && (int)config->version >= since && pretended_version() >= since;
}

// A field that is not set is NCCL_CONFIG_UNDEF_INT, which is negative.
ncclResult_t read_channel_settings(ncclComm_t comm, const ncclConfig_t *config)
{
    int per_net_peer = NCCL_CONFIG_UNDEF_INT, max_peers = NCCL_CONFIG_UNDEF_INT;
    if (config_has(config, 22800))
        per_net_peer = config->nChannelsPerNetPeer;
    if (config_has(config, 23000) && config->size >= MAX_PEERS_OFFSET + sizeof max_peers)
        memcpy(&max_peers, (const char *)config + MAX_PEERS_OFFSET, sizeof max_peers);
    if ((per_net_peer <= 0 && per_net_peer != NCCL_CONFIG_UNDEF_INT) ||
        (max_peers <= 0 && max_peers != NCCL_CONFIG_UNDEF_INT))
        return refuse(ncclInvalidArgument, "invalid nChannelsPerNetPeer or maxP2pPeers");
    if (pretended_version() >= 23000)
        max_peers = (int)standin_setting("NCCL_P2P_MAX_PEERS", max_peers);
    comm->asked_channels = (int)standin_setting("NCCL_NCHANNELS_PER_NET_PEER", per_net_peer);
    comm->max_peers = max_peers > 0 && max_peers < comm->ranks ? max_peers : comm->ranks;
    return ncclSuccess;
}

static int channels_per_net_peer(ncclComm_t comm, int channels)
{
    if (comm->asked_channels > 0)
        return power_of_two_from(comm->asked_channels);
    if (pretended_version() < 22000)
        return 2;
    if (pretended_version() < 22900)
        return 2 * comm->ranks > 4 * channels ? 1 : 2;
    int per_peer = power_of_two_from(divide_up(NIC_GBPS, CHANNEL_GBPS));
    while (per_peer > 1 && per_peer * divide_up(comm->max_peers, PEERS_PER_ROUND) > channels)
        per_peer /= 2;
    return per_peer;
}

// All peers get the least that any gets, so one on another host decides.
void choose_channels(ncclComm_t comm, bool spans_hosts)
{
    int channels = power_of_two_from((int)standin_setting("STANDIN_CHANNELS", 16));
    int per_peer = spans_hosts ? channels_per_net_peer(comm, channels) : channels;
    if (per_peer > channels)
        per_peer = channels;
    comm->peer_bytes_per_second =
        1e6 * per_peer * (double)standin_setting("STANDIN_CHANNEL_MBPS", 0);
    trace_note("channels %d of %d per_peer %d", comm->rank, comm->ranks, per_peer);
}
