// Rounds in which a host or a switch is judged by its slowest flow, as a collective would be.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "modes/diagnose/evidence.h"

#define LOAD_TOLERANCE 0.2

// `latest` has each sending part's last observation, counted from 1.
static void fold(struct observations *seen, size_t *latest, struct observation flow)
{
    size_t at = latest[flow.from];
    struct observation *last = seen->items && at ? &seen->items[at - 1] : NULL;
    if (last && last->round == flow.round) {
        last->value = fmin(last->value, flow.value);
        return;
    }
    APPEND(seen->items, seen->count, flow);
    latest[flow.from] = seen->count;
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
    struct observations seen = {0};
    size_t *latest = NEW(size_t, count_parts(cluster, kind));
    EACH_FLOW (flow, trials)
        if (flow->kind == kind && flow->height == height &&
            (kind == ROUND_NEAR_LOAD ||
             !(host_misleads(ports, flow->from) || host_misleads(ports, flow->to))))
            fold(&seen, latest, observe(cluster, flow));
    free(latest);
    return seen;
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
        fmax(2 * cluster->tolerance, loaded ? LOAD_TOLERANCE : 0),
        loaded ? 0 : ports_slowest_rail(ports));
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

double loaded_reference(const struct port_evidence *ports)
{
    double reference = ports_slowest_rail(ports);
    for (int class = 0; class < ports->classes; class ++)
        if (ports->loaded.baselines[class] > 0)
            reference = fmin(reference, ports->loaded.baselines[class]);
    return reference;
}
