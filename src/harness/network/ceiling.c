#include "harness/network/ceiling.h"

#include <math.h>

// Uneven blocks are summed pair by pair, which takes too long for each row beyond this.
enum { MAX_SUMMED_RANKS = 2048 };

static double summed_blocks(const struct collective *collective, const struct shape *shape,
                            const struct host_shares *host_shares, int host_share)
{
    double sent = 0, received = 0;
    for (int inside = 0; shape->ranks <= MAX_SUMMED_RANKS && inside < shape->ranks; inside++)
        for (int other = 0; host_shares->of_rank[inside] == host_share && other < shape->ranks;
             other++)
            if (host_shares->of_rank[other] != host_share) {
                sent += (double)collective->block(shape, inside, other);
                received += (double)collective->block(shape, other, inside);
            }
    return fmax(sent, received) * (double)shape->element;
}

struct crossing ceiling_crossing(const struct collective *collective, const struct shape *shape,
                                 const struct host_shares *host_shares, int host_share)
{
    const struct host_share *host = &host_shares->each[host_share];
    if (host_shares->count == 1)
        return (struct crossing){0};
    double size = (double)shape_size(collective, shape);
    double own = (double)host->ranks / shape->ranks; // this host's share of the ranks
    double ring = 0, min = size * (1 - own);
    int drivers = host->ranks;
    switch (collective->primitive) {
    case PRIMITIVE_ALL_REDUCE:
        min = size * collective->bus_factor(host_shares->count);
        // fall through
    case PRIMITIVE_ALL_GATHER:
    case PRIMITIVE_REDUCE_SCATTER:
        ring = size * collective->bus_factor(shape->ranks);
        break;
    case PRIMITIVE_BROADCAST:
    case PRIMITIVE_REDUCE:
        min = size;
        break;
    case PRIMITIVE_GATHER:
    case PRIMITIVE_SCATTER:
        if (host_shares->of_rank[shape->root] == host_share)
            drivers = 1;
        else
            min = size * own;
        break;
    case PRIMITIVE_ALLTOALL:
        min *= host->ranks;
        break;
    case PRIMITIVE_ALLTOALLV:
        min = summed_blocks(collective, shape, host_shares, host_share);
        break;
    case PRIMITIVE_SENDRECV:
        drivers = host->exits;
        min = size * host->exits;
        break;
    case PRIMITIVE_TRANSFERS: // blocks that are passed on enter each host once
        min = collective->route ? min : summed_blocks(collective, shape, host_shares, host_share);
        break;
    }
    return (struct crossing){.assumed = fmax(ring, min),
                             .min = min,
                             .nics = fmin(host->nics, drivers * host->nics_per_rank)};
}

struct ceiling ceiling_of(const struct collective *collective, const struct shape *shape,
                          const struct host_shares *host_shares, double time_us, int *limit)
{
    double shortest_us = 0, min_share = 0;
    for (int i = 0; i < host_shares->count; i++) {
        struct crossing crossing = ceiling_crossing(collective, shape, host_shares, i);
        double bytes_per_us = crossing.nics * host_shares->each[i].gbps * 1e3 / 8;
        if (!(bytes_per_us > 0))
            return (struct ceiling){0};
        if (crossing.assumed / bytes_per_us > shortest_us) {
            shortest_us = crossing.assumed / bytes_per_us;
            min_share = crossing.min / crossing.assumed;
            *limit = i;
        }
    }
    if (!(shortest_us > 0 && time_us > 0))
        return (struct ceiling){0};
    double counted = collective->algorithm_factor ? collective->algorithm_factor(shape->ranks) : 1;
    double algbw = counted * (double)shape_size(collective, shape) / shortest_us / 1e3;
    double share = shortest_us / time_us, nic_gbps = share * host_shares->each[*limit].gbps;
    return (struct ceiling){.busbw = algbw * collective->bus_factor(shape->ranks),
                            .share = share,
                            .nic_gbps = nic_gbps,
                            .min_nic_gbps = nic_gbps * min_share,
                            .assumes = ceiling_assumption(collective)};
}

const char *ceiling_assumption(const struct collective *collective)
{
    switch (collective->primitive) {
    case PRIMITIVE_ALL_REDUCE:
    case PRIMITIVE_ALL_GATHER:
    case PRIMITIVE_REDUCE_SCATTER:
        return "ring";
    case PRIMITIVE_BROADCAST:
    case PRIMITIVE_REDUCE:
        return "once";
    case PRIMITIVE_TRANSFERS:
        return collective->route ? "once" : "direct";
    default:
        return "direct";
    }
}
