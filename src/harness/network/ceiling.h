// The most that a collective can reach through its hosts' NICs.
#ifndef HARNESS_NETWORK_CEILING_H
#define HARNESS_NETWORK_CEILING_H

#include "collectives/collective.h"
#include "records/records.h"

// One group's part of one host.
struct host_share {
    int host;
    int ranks;
    int exits;         // of those, the ranks whose successor is elsewhere
    double gbps;       // of one NIC; 0 if unknown
    double nics;       // the group's share of the host's
    int nics_per_rank; // that one rank can drive
};

struct host_shares {
    struct host_share *each;
    int count;
    int *of_rank; // an index into `each`
};

// Bytes that one operation moves through a host's NICs, in the busier direction.
struct crossing {
    double assumed; // by ceiling_assumption
    double min;     // by any algorithm that does not reduce inside the switches
    double nics;    // that can share them
};

struct crossing ceiling_crossing(const struct collective *collective, const struct shape *shape,
                                 const struct host_shares *host_shares, int host_share);

// All 0 on one host, or where a rate is unknown. `*limit` is the host share that sets the ceiling.
struct ceiling ceiling_of(const struct collective *collective, const struct shape *shape,
                          const struct host_shares *host_shares, double time_us, int *limit);

const char *ceiling_assumption(const struct collective *collective);

#endif
