#include "harness/network/ceiling.h"

#include <math.h>

// Uneven blocks are summed pair by pair, which takes too long for each row beyond this.
enum { MOST_SUMMED_RANKS = 2048 };

static double summed_blocks(const struct collective *collective, const struct shape *shape,
                            const struct berths *berths, int berth)
{
    double sent = 0, received = 0;
    for (int inside = 0; shape->ranks <= MOST_SUMMED_RANKS && inside < shape->ranks; inside++)
        for (int other = 0; berths->of_rank[inside] == berth && other < shape->ranks; other++)
            if (berths->of_rank[other] != berth) {
                sent += (double)collective->block(shape, inside, other);
                received += (double)collective->block(shape, other, inside);
            }
    return fmax(sent, received) * (double)shape->element;
}

struct crossing ceiling_crossing(const struct collective *collective, const struct shape *shape,
                                 const struct berths *berths, int berth)
{
    const struct berth *host = &berths->each[berth];
    if (berths->count == 1)
        return (struct crossing){0};
    double size = (double)shape_size(collective, shape);
    double own = (double)host->ranks / shape->ranks; // this host's share of the ranks
    double ring = 0, least = size * (1 - own);
    int drivers = host->ranks;
    switch (collective->primitive) {
    case PRIMITIVE_ALL_REDUCE:
        least = size * collective->bus_factor(berths->count);
        // fall through
    case PRIMITIVE_ALL_GATHER:
    case PRIMITIVE_REDUCE_SCATTER:
        ring = size * collective->bus_factor(shape->ranks);
        break;
    case PRIMITIVE_BROADCAST:
    case PRIMITIVE_REDUCE:
        least = size;
        break;
    case PRIMITIVE_GATHER:
    case PRIMITIVE_SCATTER:
        if (berths->of_rank[shape->root] == berth)
            drivers = 1;
        else
            least = size * own;
        break;
    case PRIMITIVE_ALLTOALL:
        least *= host->ranks;
        break;
    case PRIMITIVE_ALLTOALLV:
        least = summed_blocks(collective, shape, berths, berth);
        break;
    case PRIMITIVE_SENDRECV:
        drivers = host->exits;
        least = size * host->exits;
        break;
    case PRIMITIVE_TRANSFERS: // hypercube, which gathers all blocks
        break;
    }
    return (struct crossing){.assumed = fmax(ring, least),
                             .least = least,
                             .nics = fmin(host->nics, drivers * host->nics_per_rank)};
}

struct ceiling ceiling_of(const struct collective *collective, const struct shape *shape,
                          const struct berths *berths, double time_us, int *limit)
{
    double shortest_us = 0, least_share = 0;
    for (int i = 0; i < berths->count; i++) {
        struct crossing crossing = ceiling_crossing(collective, shape, berths, i);
        double bytes_per_us = crossing.nics * berths->each[i].gbps * 1e3 / 8;
        if (!(bytes_per_us > 0))
            return (struct ceiling){0};
        if (crossing.assumed / bytes_per_us > shortest_us) {
            shortest_us = crossing.assumed / bytes_per_us;
            least_share = crossing.least / crossing.assumed;
            *limit = i;
        }
    }
    if (!(shortest_us > 0 && time_us > 0))
        return (struct ceiling){0};
    double counted = collective->algorithm_factor ? collective->algorithm_factor(shape->ranks) : 1;
    double algbw = counted * (double)shape_size(collective, shape) / shortest_us / 1e3;
    double share = shortest_us / time_us, nic_gbps = share * berths->each[*limit].gbps;
    return (struct ceiling){.busbw = algbw * collective->bus_factor(shape->ranks),
                            .share = share,
                            .nic_gbps = nic_gbps,
                            .least_nic_gbps = nic_gbps * least_share,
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
    case PRIMITIVE_TRANSFERS:
        return "once";
    default:
        return "direct";
    }
}
