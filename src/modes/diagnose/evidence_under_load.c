// Rounds in which a host or a switch is judged by its slowest flow, as a collective would be.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "modes/diagnose/evidence.h"
#include "stats/quantile.h"

#define LOAD_TOLERANCE 0.2
#define EVEN_TOLERANCE 0.12 // where flows share the uplinks evenly
#define UNEVEN_SPREAD 0.25  // between flows whose routes differ by design, as in a dragonfly
#define UNEVEN_TOLERANCE 0.35
#define HASHED_TOLERANCE 0.7 // where a switch's slowest flow is the one that collided most

struct folding {
    struct observations seen;
    size_t *latest; // by part: its last observation as a sender, counted from 1
    int *flows;     // by observation
};

static void fold(struct folding *folding, struct observation flow)
{
    struct observations *seen = &folding->seen;
    size_t at = folding->latest[flow.from], count = seen->count;
    if (seen->items && at && seen->items[at - 1].round == flow.round) {
        seen->items[at - 1].value = fmin(seen->items[at - 1].value, flow.value);
        folding->flows[at - 1]++;
        return;
    }
    APPEND(seen->items, seen->count, flow);
    APPEND(folding->flows, count, 1);
    folding->latest[flow.from] = seen->count;
}

// Where the uplink is the limit, fewer flows get more each, which must not make the others slow.
static void scale_to_full_load(struct folding *folding, double reference)
{
    int most = 1;
    for (size_t i = 0; i < folding->seen.count; i++)
        most = folding->flows[i] > most ? folding->flows[i] : most;
    for (size_t i = 0; i < folding->seen.count; i++)
        if (folding->seen.items[i].value < (1 - EVEN_TOLERANCE) * reference)
            folding->seen.items[i].value *= (double)folding->flows[i] / most;
}

static struct observation observe(const struct cluster *cluster, const struct flow *flow)
{
    struct observation seen = {flow->from, flow->to, 0, flow->round, true, flow->bandwidth};
    int from_rails = cluster->hosts[flow->from].rails, to_rails = cluster->hosts[flow->to].rails;
    if (flow->kind == ROUND_NEAR_LOAD) {
        seen.class = (from_rails < to_rails ? from_rails : to_rails) - 1;
    } else if (flow->kind != ROUND_FAR_LOAD) {
        seen.from = topology_above(cluster->topology, flow->from, flow->height);
        seen.to = topology_above(cluster->topology, flow->to, flow->height);
    }
    return seen;
}

static int count_parts(const struct cluster *cluster, enum round_kind kind)
{
    return kind == ROUND_NEAR_LOAD || kind == ROUND_FAR_LOAD ? cluster->host_count
                                                             : cluster->topology->count;
}

struct observations folded_flows(const struct cluster *cluster, const struct trials *trials,
                                 const struct port_evidence *ports, enum round_kind kind,
                                 int height)
{
    struct folding folding = {.latest = NEW(size_t, count_parts(cluster, kind))};
    EACH_FLOW (flow, trials)
        if (flow->kind == kind && flow->height == height && !ports->unsteady_rails[flow->rail] &&
            (kind == ROUND_NEAR_LOAD ||
             !(host_misleads(ports, flow->from) || host_misleads(ports, flow->to))))
            fold(&folding, observe(cluster, flow));
    if (kind == ROUND_SWITCH_LOAD)
        scale_to_full_load(&folding, loaded_reference(ports));
    free(folding.flows);
    free(folding.latest);
    return folding.seen;
}

static bool joins_same_switches(const struct cluster *cluster, const struct flow *a,
                                const struct flow *b)
{
    struct observation x = observe(cluster, a), y = observe(cluster, b);
    return a->round == b->round &&
           ((x.from == y.from && x.to == y.to) || (x.from == y.to && x.to == y.from));
}

// As even_uplink_pairs, for flows that differ by up to `spread`.
static int uplink_pairs_within(const struct cluster *cluster, const struct trials *trials,
                               const struct port_evidence *ports, int height, double spread)
{
    double *capacities = NULL;
    size_t even = 0, uneven = 0;
    for (size_t first = 0, end = 1; first < trials->count; first = end++) {
        const struct flow *flows = &trials->flows[first];
        if (flows->kind != ROUND_SWITCH_LOAD || flows->height != height)
            continue;
        while (end < trials->count && trials->flows[end].round == flows->round &&
               joins_same_switches(cluster, flows, &trials->flows[end]))
            end++;
        double least = INFINITY, most = 0, sum = 0, count = 0;
        for (const struct flow *flow = flows; flow < trials->flows + end; flow++) {
            if (flow->rail != ports->unsteady_rails[0] || (flow - flows) % 2 ||
                ports->unsteady_hosts[flow->from] || ports->unsteady_hosts[flow->to])
                continue;
            least = fmin(least, flow->bandwidth), most = fmax(most, flow->bandwidth);
            sum += flow->bandwidth, count++;
        }
        if (count > 1 && least >= (1 - spread) * most)
            APPEND(capacities, even, sum / loaded_reference(ports));
        else
            uneven += count > 1;
    }
    double pairs = even >= uneven ? fmax(quantile(capacities, even, 0.75) + 0.25, 1) : 0;
    free(capacities);
    return (int)pairs;
}

int even_uplink_pairs(const struct cluster *cluster, const struct trials *trials,
                      const struct port_evidence *ports, int height)
{
    return uplink_pairs_within(cluster, trials, ports, height, EVEN_TOLERANCE);
}

static double least_loss(const struct cluster *cluster, const struct trials *trials,
                         const struct port_evidence *ports, enum round_kind kind, int height)
{
    if (kind != ROUND_SWITCH_LOAD)
        return round_is_loaded(kind) ? LOAD_TOLERANCE : 0;
    if (even_uplink_pairs(cluster, trials, ports, height))
        return EVEN_TOLERANCE;
    return uplink_pairs_within(cluster, trials, ports, height, UNEVEN_SPREAD) ? UNEVEN_TOLERANCE
                                                                              : HASHED_TOLERANCE;
}

// That of neighbours, unless the best pairs across switches fall short of it only a little.
static double lone_pair_baseline(const struct port_evidence *ports, const struct observations *seen)
{
    double near = ports_slowest_rail(ports), best = 0;
    for (size_t i = 0; i < seen->count; i++)
        best = fmax(best, seen->items[i].value);
    return best > (1 - EVEN_TOLERANCE) * near ? fmin(best, near) : near;
}

static struct scoreboard folded_scoreboard(const struct cluster *cluster,
                                           const struct trials *trials,
                                           const struct port_evidence *ports, enum round_kind kind,
                                           int height)
{
    struct observations seen = folded_flows(cluster, trials, ports, kind, height);
    bool loaded = round_is_loaded(kind);
    struct scoreboard scoreboard = scoreboard_build(
        &seen, count_parts(cluster, kind), kind == ROUND_NEAR_LOAD ? ports->classes : 1,
        fmax(2 * cluster->tolerance, least_loss(cluster, trials, ports, kind, height)),
        loaded ? 0 : lone_pair_baseline(ports, &seen));
    free(seen.items);
    return scoreboard;
}

struct scoreboard loaded_read(const struct cluster *cluster, const struct trials *trials,
                              const struct port_evidence *ports)
{
    return folded_scoreboard(cluster, trials, ports, ROUND_NEAR_LOAD, 0);
}

struct scoreboard switches_read(const struct cluster *cluster, const struct trials *trials,
                                const struct port_evidence *ports, int height, enum round_kind kind)
{
    return folded_scoreboard(cluster, trials, ports, kind, height);
}

struct scoreboard far_read(const struct cluster *cluster, const struct trials *trials,
                           const struct port_evidence *ports)
{
    return folded_scoreboard(cluster, trials, ports, ROUND_FAR_LOAD, 0);
}

bool far_pairs_are_slow_alone(const struct trials *trials, const struct port_evidence *ports)
{
    const struct scoreboard *near = &ports->bandwidth;
    int slow_rounds = 0, last = -1;
    EACH_FLOW (flow, trials) {
        double baseline = near->baselines[ports->class_of_rail[flow->rail]];
        if (flow->kind != ROUND_FAR_ALONE || ports->unsteady_rails[flow->rail] ||
            flow->round == last || flow->bandwidth >= (1 - 2 * near->tolerance) * baseline)
            continue;
        slow_rounds++;
        last = flow->round;
    }
    return slow_rounds >= TRIALS_ALONE;
}

double loaded_reference(const struct port_evidence *ports)
{
    double reference = ports_slowest_rail(ports);
    for (int class = 0; class < ports->classes; class ++)
        if (ports->loaded.baselines[class] > 0)
            reference = fmin(reference, ports->loaded.baselines[class]);
    return reference;
}
