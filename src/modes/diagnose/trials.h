// What diagnosing works on: the cluster, and what was measured between its hosts.
#ifndef MODES_DIAGNOSE_TRIALS_H
#define MODES_DIAGNOSE_TRIALS_H

#include <stdbool.h>

#include "modes/diagnose/slurm_topology.h"

// A host's n-th rank is its rail n. A port is one rail of one host.
struct cluster_host {
    const char *name;
    int first_port, rails;
    double link_rate; // GB/s that its NIC can carry; 0 if unknown
    int nics;         // of that rate
};

struct cluster_port {
    int rank;
    const char *device; // or NULL
};

struct cluster {
    struct cluster_host *hosts;
    struct cluster_port *ports;
    int host_count, port_count;
    const struct topology *topology; // or NULL
    double tolerance;                // the least loss that is a fault, such as 0.05
    double oversubscription;         // of the uplinks by design; 0 if not stated
    double pair_limit;               // GB/s at which the library may hold a pair; or 0
    bool has_other_standard; // than the hosts' peers, so that too few of them leave no doubt
    bool all_pairs;
};

enum { FIRST_ROUNDS = 3 }; // of a kind, in which all take part

enum round_kind {
    ROUND_INTRA_HOST,   // each host's own collective: a "pair" is one host twice
    ROUND_NEAR,         // neighbours, which share no uplink if that can be helped
    ROUND_ALL_PAIRS,    // one round of the full matrix
    ROUND_RETEST,       // suspects with good partners, and a few good pairs as a control
    ROUND_LINKS,        // some of the pairs that were slow although both ends are good
    ROUND_ONE_LINK,     // one such pair, with the fabric otherwise idle
    ROUND_SWITCH_ALONE, // one pair across each two switches
    ROUND_FAR_ALONE,    // without a topology: one of the pairs that were slow in ROUND_FAR_LOAD
    // All rails at once from here on:
    ROUND_NEAR_LOAD,   // neighbours again: each host as a whole, and the measure for the next two
    ROUND_SWITCH_LOAD, // all hosts of each two switches
    ROUND_FAR_LOAD     // without a topology: hosts far apart in the job's order
};

extern const char *const round_names[];

static inline bool round_is_loaded(enum round_kind kind)
{
    return kind >= ROUND_NEAR_LOAD;
}

struct pair {
    int a, b;
};

// Pairs that run at the same time; no host is in two.
struct round {
    enum round_kind kind;
    int height; // of the switches, in their rounds
    struct pair *pairs;
    size_t count;
};

// One direction of one rail of a pair. The way back follows it directly, except inside a host.
struct flow {
    enum round_kind kind;
    int round, height;
    int from, to;           // hosts
    int from_port, to_port; // where a host lacks the rail, another of its ports stands in
    int rail;
    float bandwidth;    // GB/s
    float latency_us;   // 0 if not measured
    bool wrong;         // data
    bool cpu_contended; // a rank shared its CPU while latency or its own collective was timed
};

struct trials {
    struct flow *flows;
    size_t count;
    int rounds;
};

// Adds a round's flows, for the caller to measure; returns the index of the first.
size_t trials_add_round(struct trials *trials, const struct cluster *cluster,
                        const struct round *round);

#endif
