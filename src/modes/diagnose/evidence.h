// The trials, read in each way that blame needs. The strategy plans from the same readings.
#ifndef MODES_DIAGNOSE_EVIDENCE_H
#define MODES_DIAGNOSE_EVIDENCE_H

#include "modes/diagnose/scoreboard.h"
#include "modes/diagnose/trials.h"

#define EACH_FLOW(flow, trials)                                                                    \
    for (const struct flow *(flow) = (trials)->flows;                                              \
         (flow) && (flow) < (trials)->flows + (trials)->count; (flow)++)

// Who was at either end of wrong data.
struct corruption {
    int wrong, seen; // flows
    int partners;    // with whom it was wrong and who are not more to blame, counted up to 2
    int first_partner;
};

// Each pair of ports that was slow at least once, in one direction. Sorted by the ports.
struct slow_pairs {
    struct slow_pair {
        int from_port, to_port;
        bool was_fast; // since it was last slow, other than in a retest of slow pairs
    } * each;
    size_t count;
};

struct port_evidence {
    bool *unsteady_hosts, *unsteady_rails; // as the watch has proved
    double usual_cpu_wait;                 // a share of a rank's time
    // By host, with all rails at once, in a class for each number of rails.
    struct scoreboard loaded;
    // By port, in a class for each rail; latency as its inverse.
    struct scoreboard bandwidth, latency;
    struct corruption (*corruption)[WAY_COUNT];
    int *class_of_rail, classes; // a rail that too few hosts have is compared with rail 0
};

struct port_evidence ports_read(const struct cluster *cluster, const struct trials *trials);
void ports_free(struct port_evidence *ports);
// What good ports reach on the rail where they reach least.
double ports_slowest_rail(const struct port_evidence *ports);
double ports_best_rail(const struct port_evidence *ports);
// Of the neighbours' trials, those that were slow in just one direction.
double one_way_share(const struct trials *trials, const struct port_evidence *ports);
// Against the best rail.
bool rail_is_slow(const struct port_evidence *ports, int rail);

struct slow_pairs slow_pairs_read(const struct trials *trials, const struct port_evidence *ports);
// NULL if the flow's ports never were slow together.
struct slow_pair *slow_pairs_find(const struct slow_pairs *pairs, const struct flow *flow);

struct scoreboard loaded_read(const struct cluster *cluster, const struct trials *trials,
                              const struct port_evidence *ports);

static inline bool flow_tests_ports(const struct flow *flow)
{
    return flow->kind != ROUND_INTRA_HOST && flow->kind < ROUND_SWITCH_ALONE;
}

static inline bool flow_is_fast(const struct port_evidence *ports, const struct flow *flow)
{
    return scoreboard_is_fast(&ports->bandwidth, ports->class_of_rail[flow->rail], flow->bandwidth);
}

// What the host does under load or at times says nothing about the fabric.
static inline bool host_misleads(const struct port_evidence *ports, int host)
{
    return ports->unsteady_hosts[host] || scoreboard_health(&ports->loaded, host) > HEALTH_GOOD;
}

// The median host's: of one NIC, and of all that its ranks can use. 0 if unknown.
struct link_rates {
    double one, usable, all;
};
struct link_rates usual_link_rates(const struct cluster *cluster);

static inline bool is_corrupting(const struct corruption *corruption)
{
    return corruption->partners > 1;
}

// In bandwidth or in latency.
bool port_is_slow(const struct port_evidence *ports, int port);
bool host_is_wholly_slow(const struct cluster *cluster, const struct port_evidence *ports,
                         int host);

// The worst of the host's ports, in all three respects.
enum health host_health(const struct cluster *cluster, const struct port_evidence *ports, int host);

// Whether it is so bad that watching it could add nothing.
bool host_is_settled(const struct cluster *cluster, const struct port_evidence *ports, int host);

// Where many ranks wait for a CPU, latency and a host's own collective time the scheduler, and are
// not judged.
bool is_cpu_contended(const struct trials *trials, bool intra_host);

// By host, in a class for each number of ranks that at least three hosts have.
struct scoreboard intra_host_read(const struct cluster *cluster, const struct trials *trials);
bool has_intra_host_peers(const struct cluster *cluster, const int *hosts_with_rails, int host);
// How many hosts have each number of rails; the index runs to `*most`.
int *count_rails(const struct cluster *cluster, int *max);

// The slowest flow from each switch, or host, in each round of one kind. The caller frees the
// items.
struct observations folded_flows(const struct cluster *cluster, const struct trials *trials,
                                 const struct port_evidence *ports, enum round_kind kind,
                                 int height);
// By switch, for one height and one of the two kinds of switch rounds.
struct scoreboard switches_read(const struct cluster *cluster, const struct trials *trials,
                                const struct port_evidence *ports, int height,
                                enum round_kind kind);
// By host, from ROUND_FAR_LOAD.
struct scoreboard far_read(const struct cluster *cluster, const struct trials *trials,
                           const struct port_evidence *ports);
// Whether the pairs that were slow in ROUND_FAR_LOAD were so with the fabric to themselves too.
bool far_pairs_are_slow_alone(const struct trials *trials, const struct port_evidence *ports);
// What a flow between neighbours reaches while all rails run.
double loaded_reference(const struct port_evidence *ports);

// How many pairs an uplink carries at full speed, where flows under load share it evenly; 0 where
// they do not, as when routes are hashed and collide by chance.
int even_uplink_pairs(const struct cluster *cluster, const struct trials *trials,
                      const struct port_evidence *ports, int height);

// Two good switches that have never been fast together under load, in one direction.
struct weak_path {
    int from, to, trials;
    double bandwidth; // the best of those trials
};

// Each trial pairs other hosts, so that routes that collide by chance do not last through them all.
enum { MAX_WEAK_PATHS = 8, TRIALS_OF_A_PATH = 5 };

struct path_evidence {
    struct weak_path paths[MAX_WEAK_PATHS];
    int count; // 0 where so many are slow that it is the fabric's nature
    double baseline;
};

struct path_evidence paths_read(const struct cluster *cluster, const struct trials *trials,
                                const struct port_evidence *ports, int height);

// Two good ports that were slow together, in one direction, and have not been fast since.
struct weak_link {
    int from, to, from_port, to_port;
    int trials, alone; // in all, and with the fabric otherwise idle
    double bandwidth, baseline;
    int group; // the group of hosts whose boundary it crosses, or -1
};

// Hosts that are fast among themselves and with no other.
struct host_group {
    int alone; // trials of one pair across its boundary, with the fabric otherwise idle
    double bandwidth, baseline;
};

enum { TRIALS_ALONE = 3 }; // that confirm what many pairs have shown

struct link_evidence {
    struct weak_link *links;
    size_t count;
    int congested;             // flows that were slow among others, and fast in a retest
    int trials_to_prove;       // a link, alone
    int *group_of;             // by host; -1 in the largest group, and where groups are not known
    struct host_group *groups; // by the number of their first host
};

// `excused` hosts lie behind a switch that is already blamed.
struct link_evidence links_read(const struct cluster *cluster, const struct trials *trials,
                                const struct port_evidence *ports, const bool *excused);
// Whether it, or the group that explains it, needs no further trial.
bool link_is_proven(const struct link_evidence *evidence, const struct weak_link *link);
// NULL if those ports have no weak link.
struct weak_link *links_find(const struct link_evidence *evidence, int from_port, int to_port);
void links_free(struct link_evidence *links);

#endif
