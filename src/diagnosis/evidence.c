#include "diagnosis/evidence.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/statistics.h"
#include "base/alloc.h"

// Latency varies with the hops, and a host's own collective with its clocks and neighbours' load.
#define LATENCY_TOLERANCE 0.6 // 2.5 times the usual
#define INSIDE_TOLERANCE 0.1
#define LOAD_TOLERANCE 0.2

enum { FEWEST_PEERS = 3 };

int *count_rails(const struct cluster *cluster, int *most)
{
    *most = 1;
    for (int host = 0; host < cluster->host_count; host++)
        *most = cluster->hosts[host].rails > *most ? cluster->hosts[host].rails : *most;
    int *counts = NEW(int, *most + 1);
    for (int host = 0; host < cluster->host_count; host++)
        counts[cluster->hosts[host].rails]++;
    return counts;
}

static bool tests_ports(const struct flow *flow)
{
    return flow->kind != ROUND_INSIDE && flow->kind < ROUND_SWITCH_ALONE;
}

static struct ledger port_ledger(const struct cluster *cluster, const struct trials *trials,
                                 const struct port_evidence *ports, bool latency)
{
    struct observations seen = {NEW(struct observation, trials->count), 0};
    EACH_FLOW (flow, trials)
        if (tests_ports(flow) && (!latency || flow->latency_us > 0))
            seen.items[seen.count++] = (struct observation){
                .from = flow->from_port,
                .to = flow->to_port,
                .class = ports->class_of_rail[flow->rail],
                .round = flow->round,
                .quiet = flow->kind == ROUND_NEAR || flow->kind == ROUND_RETEST,
                .value = latency ? 1 / flow->latency_us : flow->bandwidth};
    struct ledger ledger = ledger_build(&seen, cluster->port_count, ports->classes,
                                        latency ? LATENCY_TOLERANCE : cluster->tolerance, 0);
    free(seen.items);
    return ledger;
}

static void count_partner(struct corruption *own, const struct corruption *other, int partner)
{
    // Two bad senders must not make a suspect of the receiver that they share.
    if ((double)other->wrong / other->seen > (double)own->wrong / own->seen && other->wrong > 1)
        return;
    if (own->partners == 0)
        own->first_partner = partner;
    if (own->partners == 0 || (own->partners == 1 && partner != own->first_partner))
        own->partners++;
}

static void read_corruption(const struct trials *trials, struct corruption (*ports)[WAY_COUNT])
{
    for (int pass = 0; pass < 2; pass++) {
        EACH_FLOW (flow, trials) {
            struct corruption *out = &ports[flow->from_port][WAY_OUT];
            struct corruption *in = &ports[flow->to_port][WAY_IN];
            if (flow->kind == ROUND_INSIDE)
                continue;
            if (pass == 0) {
                out->seen++, in->seen++;
                out->wrong += flow->wrong, in->wrong += flow->wrong;
            } else if (flow->wrong) {
                count_partner(out, in, flow->to);
                count_partner(in, out, flow->from);
            }
        }
    }
}

struct port_evidence ports_read(const struct cluster *cluster, const struct trials *trials)
{
    struct port_evidence ports = {0};
    int *counts = count_rails(cluster, &ports.classes);
    ports.class_of_rail = NEW(int, ports.classes);
    for (int rail = ports.classes - 1, hosts = 0; rail >= 0; rail--) {
        hosts += counts[rail + 1];
        ports.class_of_rail[rail] = hosts >= FEWEST_PEERS ? rail : 0;
    }
    free(counts);
    ports.bandwidth = port_ledger(cluster, trials, &ports, false);
    ports.latency = port_ledger(cluster, trials, &ports, true);
    ports.corruption = allocate((size_t)cluster->port_count, sizeof *ports.corruption);
    read_corruption(trials, ports.corruption);
    return ports;
}

void ports_free(struct port_evidence *ports)
{
    ledger_free(&ports->bandwidth);
    ledger_free(&ports->latency);
    free(ports->corruption);
    free(ports->class_of_rail);
}

enum standing host_standing(const struct cluster *cluster, const struct port_evidence *ports,
                            int host)
{
    bool slow = false, doubtful = false;
    int first = cluster->hosts[host].first_port;
    for (int port = first; port < first + cluster->hosts[host].rails; port++) {
        enum standing bandwidth = ledger_standing(&ports->bandwidth, port);
        enum standing latency = ledger_standing(&ports->latency, port);
        const struct corruption *ways = ports->corruption[port];
        if (bandwidth == STANDING_SLOW || latency == STANDING_SLOW || is_corrupting(ways) ||
            is_corrupting(ways + 1))
            slow = true;
        else
            doubtful |= bandwidth != STANDING_GOOD || latency == STANDING_DOUBTFUL;
    }
    // One port's guilt does not settle the others.
    return doubtful ? STANDING_DOUBTFUL : slow ? STANDING_SLOW : STANDING_GOOD;
}

bool has_inside_peers(const struct cluster *cluster, const int *hosts_with_rails, int host)
{
    int rails = cluster->hosts[host].rails;
    return rails > 1 && hosts_with_rails[rails] >= FEWEST_PEERS;
}

struct ledger inside_read(const struct cluster *cluster, const struct trials *trials)
{
    int most, *counts = count_rails(cluster, &most);
    struct observations seen = {0};
    EACH_FLOW (flow, trials)
        if (flow->kind == ROUND_INSIDE && has_inside_peers(cluster, counts, flow->from))
            APPEND(seen.items, seen.count,
                   (struct observation){flow->from, flow->from, cluster->hosts[flow->from].rails,
                                        flow->round, true, flow->bandwidth});
    struct ledger ledger = ledger_build(&seen, cluster->host_count, seen.count ? most + 1 : 0,
                                        fmax(cluster->tolerance, INSIDE_TOLERANCE), 0);
    free(seen.items);
    free(counts);
    return ledger;
}

// Adds the flow to the observation of its two parts in its round. As in a collective, the slowest
// flow counts. `latest` has each sending part's last observation, counted from 1.
static void fold(struct observations *seen, size_t *latest, const struct flow *flow, int from,
                 int to)
{
    struct observation *last = seen->items && latest[from] ? &seen->items[latest[from] - 1] : NULL;
    if (last && last->round == flow->round) {
        last->value = fmin(last->value, flow->bandwidth);
        return;
    }
    APPEND(seen->items, seen->count,
           (struct observation){from, to, 0, flow->round, true, flow->bandwidth});
    latest[from] = seen->count;
}

// NULL where the round's parts are hosts.
static const struct topology *switches_of(const struct cluster *cluster, enum round_kind kind)
{
    return kind == ROUND_FAR_LOAD || kind == ROUND_NEAR_LOAD ? NULL : cluster->topology;
}

struct observations folded_flows(const struct cluster *cluster, const struct trials *trials,
                                 enum round_kind kind, int height)
{
    const struct topology *topology = switches_of(cluster, kind);
    int parts = topology ? topology->count : cluster->host_count;
    struct observations seen = {0};
    size_t *latest = NEW(size_t, parts);
    EACH_FLOW (flow, trials)
        if (flow->kind == kind && flow->height == height)
            fold(&seen, latest, flow,
                 topology ? topology_above(topology, flow->from, height) : flow->from,
                 topology ? topology_above(topology, flow->to, height) : flow->to);
    free(latest);
    return seen;
}

static struct ledger folded_ledger(const struct cluster *cluster, const struct trials *trials,
                                   enum round_kind kind, int height, double alone)
{
    struct observations seen = folded_flows(cluster, trials, kind, height);
    int parts = switches_of(cluster, kind) ? cluster->topology->count : cluster->host_count;
    double tolerance = fmax(2 * cluster->tolerance, round_is_loaded(kind) ? LOAD_TOLERANCE : 0);
    struct ledger ledger = ledger_build(&seen, parts, 1, tolerance, alone);
    free(seen.items);
    return ledger;
}

struct ledger switches_read(const struct cluster *cluster, const struct trials *trials, int height,
                            enum round_kind kind, double alone)
{
    return folded_ledger(cluster, trials, kind, height, kind == ROUND_SWITCH_ALONE ? alone : 0);
}

struct ledger far_read(const struct cluster *cluster, const struct trials *trials)
{
    return folded_ledger(cluster, trials, ROUND_FAR_LOAD, 0, 0);
}

double loaded_reference(const struct cluster *cluster, const struct trials *trials,
                        const struct port_evidence *ports)
{
    struct ledger ledger = folded_ledger(cluster, trials, ROUND_NEAR_LOAD, 0, 0);
    double reference = ledger.baselines[0] > 0 ? ledger.baselines[0] : ports_slowest_rail(ports);
    ledger_free(&ledger);
    return reference;
}

double ports_slowest_rail(const struct port_evidence *ports)
{
    double slowest = ports->bandwidth.baselines[0];
    for (int rail = 1; rail < ports->classes; rail++)
        slowest = fmin(slowest, ports->bandwidth.baselines[ports->class_of_rail[rail]]);
    return slowest;
}
