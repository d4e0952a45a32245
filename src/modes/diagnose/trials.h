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
    double watch_seconds;    // for which to look for faults that come and go
    bool all_pairs;
    bool pairing_is_costly; // new pairs need new communicators
    bool has_trial_options; // the command takes --size, --repeats, --tolerance and --all-pairs
};

#define WATCH_SECONDS 11.0     // which hold all of a lapse of one second in ten
#define STALL_SECONDS 0.3      // longer than TCP's first retransmission takes
#define CONTENDED_CPU_WAIT 0.2 // the share of its time for which a rank may lack a CPU

// Whether a rank's share of waiting for a CPU, beyond what is usual, could cause the loss. A trial
// counts its lower quartile, so the wait must have been in most of its messages.
static inline bool cpu_wait_explains(double wait, double usual_wait, double loss)
{
    return wait - usual_wait >= 0.7 * loss;
}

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
    ROUND_FAR_LOAD,    // without a topology: hosts far apart in the job's order
    ROUND_WATCH        // pairs at full speed, again and again
};

extern const char *const round_names[];

static inline bool round_is_loaded(enum round_kind kind)
{
    return kind >= ROUND_NEAR_LOAD;
}

// Rounds of which there are many have short trials.
static inline bool round_is_short(enum round_kind kind)
{
    return kind == ROUND_ALL_PAIRS || kind == ROUND_LINKS || kind == ROUND_WATCH;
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
    bool rails_at_once;        // in a kind that otherwise takes them in turn
    const bool *skipped_rails; // or NULL
};

static inline bool round_runs_rails_at_once(const struct round *round)
{
    return round->rails_at_once || round_is_loaded(round->kind);
}

// One direction of one rail of a pair. The way back follows it directly, except inside a host.
struct flow {
    enum round_kind kind;
    int round, height;
    int from, to;           // hosts
    int from_port, to_port; // where a host lacks the rail, another of its ports stands in
    int rail;
    float bandwidth;    // GB/s
    float latency_us;   // 0 if not measured
    float stall;        // seconds by which its worst message was later than its usual one
    float longest;      // seconds of its longest message, which may have had to connect
    float cpu_waits[2]; // the share of the time that the sender, and the receiver, lacked a CPU
    bool wrong;         // data
    bool cpu_contended; // a rank shared its CPU while latency or its own collective was timed
};

// A part that the watch saw slow, or stalled, at times.
struct unsteady_part {
    enum unsteady_kind {
        UNSTEADY_HOST,
        UNSTEADY_LINK,
        UNSTEADY_UPLINK,
        UNSTEADY_PORT,
        UNSTEADY_RAIL,
        UNSTEADY_JOB
    } kind;
    enum { CERTAINTY_ONCE, CERTAINTY_DOUBTFUL, CERTAINTY_PROVEN } certainty;
    int index;                  // of the host, leaf, port or rail
    int host, peer;             // a port's host, or a link's ends
    int rounds, episodes;       // in which it lapsed
    bool busy;                  // waits for a CPU could explain it
    double bandwidth, expected; // the median of its lapses, and that of a good flow
    double stall, seconds;      // the longest, and the length of the watch
};

static inline bool unsteady_part_is_in_host(const struct unsteady_part *part)
{
    return part->certainty == CERTAINTY_PROVEN &&
           (part->kind == UNSTEADY_HOST || part->kind == UNSTEADY_PORT);
}

struct trials {
    struct flow *flows; // of the watch's, only those with wrong data
    size_t count, room;
    int rounds;
    struct unsteady_part *unsteady;
    size_t unsteady_count;
    double watched_seconds;
    double longest_stall; // in seconds, also of the flows that were not kept
};

void trials_free(struct trials *trials);
void trials_note_stalls(struct trials *trials, size_t first, size_t end);
// Whether the watch has proved that of the route between two hosts.
bool is_unsteady_link(const struct trials *trials, int a, int b);
// Or of the uplink of the host's leaf.
bool is_behind_unsteady_uplink(const struct cluster *cluster, const struct trials *trials,
                               int host);

// Adds a round's flows, for the caller to measure; returns the index of the first.
size_t trials_add_round(struct trials *trials, const struct cluster *cluster,
                        const struct round *round);

#endif
