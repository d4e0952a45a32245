// Keeps the lapses of a watch, and only counts its other trials, of which there are millions.
#include "modes/diagnose/lapses.h"

#include <stdlib.h>

#include "base/alloc.h"

static int count_of_kind(const struct cluster *cluster, enum unsteady_kind kind)
{
    const int counts[] = {[UNSTEADY_HOST] = cluster->host_count,
                          [UNSTEADY_LINK] = PAIRINGS * cluster->host_count,
                          [UNSTEADY_UPLINK] = cluster->topology ? cluster->topology->count : 0,
                          [UNSTEADY_PORT] = cluster->port_count,
                          [UNSTEADY_RAIL] = cluster->port_count};
    return counts[kind];
}

static int first_of_kind(const struct cluster *cluster, enum unsteady_kind kind)
{
    int first = 0;
    for (enum unsteady_kind before = 0; before < kind; before++)
        first += count_of_kind(cluster, before);
    return first;
}

int count_candidates(const struct lapses *lapses)
{
    return first_of_kind(lapses->cluster, UNSTEADY_JOB);
}

struct unsteady_part candidate_part(const struct lapses *lapses, int candidate)
{
    struct unsteady_part part = {.index = candidate};
    while (part.index >= count_of_kind(lapses->cluster, part.kind))
        part.index -= count_of_kind(lapses->cluster, part.kind++);
    return part;
}

int candidates_of(const struct lapses *lapses, const struct lapse *flow, int *candidates)
{
    const struct cluster *cluster = lapses->cluster;
    const int *hosts = flow->hosts, *leaves = cluster->topology ? cluster->topology->leaf_of : NULL;
    int count = 0, pairing = 0, uplinks = first_of_kind(cluster, UNSTEADY_UPLINK);
    int ports = first_of_kind(cluster, UNSTEADY_PORT);
    while (lapses->partners[pairing][hosts[0]] != hosts[1])
        pairing++;
    candidates[count++] =
        (1 + pairing) * cluster->host_count + (hosts[0] < hosts[1] ? hosts[0] : hosts[1]);
    for (int end = 0; end < 2; end++) {
        candidates[count++] = hosts[end];
        if (leaves && leaves[hosts[0]] != leaves[hosts[1]])
            candidates[count++] = uplinks + leaves[hosts[end]];
        if (cluster->hosts[hosts[end]].rails > 1 && lapses->watched_rails > 1)
            candidates[count++] = ports + flow->ports[end];
    }
    if (lapses->watched_rails > 1)
        candidates[count++] = ports + cluster->port_count + flow->rail;
    return count;
}

void lapses_start(struct lapses *lapses)
{
    for (int pairing = 0; pairing < PAIRINGS; pairing++)
        lapses->was_fast[pairing] = NEW(bool, lapses->cluster->port_count);
    lapses->last_fast = NEW(int, lapses->cluster->port_count);
    for (int port = 0; port < lapses->cluster->port_count; port++)
        lapses->last_fast[port] = -1;
    lapses->exposures = NEW(struct exposure, count_candidates(lapses));
}

void lapses_free(struct lapses *lapses)
{
    for (int pairing = 0; pairing < PAIRINGS; pairing++) {
        free(lapses->was_fast[pairing]);
        free(lapses->partners[pairing]);
    }
    free(lapses->references);
    free(lapses->last_fast);
    free(lapses->exposures);
    free(lapses->each);
}

// `ways` are a flow and its way back.
static struct lapse trial_of(const struct lapses *lapses, const struct flow *ways)
{
    const struct flow *slower = ways + (ways[1].bandwidth < ways->bandwidth);
    const struct flow *later = ways + (ways[1].stall > ways->stall);
    bool stalled = later->stall >= STALL_SECONDS;
    const float *waits = (stalled ? later : slower)->cpu_waits;
    double loss = stalled ? 0.5 : 1 - slower->bandwidth / lapses->references[ways->rail];
    return (struct lapse){
        .turn = lapses->turn,
        .round = lapses->rounds,
        .hosts = {ways->from, ways->to},
        .ports = {ways->from_port, ways->to_port},
        .rail = ways->rail,
        .busy = cpu_wait_explains(waits[waits[1] > waits[0]], lapses->usual_cpu_wait, loss),
        .waited = cpu_wait_explains(waits[0] + waits[1], lapses->usual_cpu_wait, loss / 2),
        .time = lapses->time,
        .bandwidth = slower->bandwidth,
        .stall = later->stall};
}

static void expose(struct lapses *lapses, const struct lapse *trial, bool first_of_pair)
{
    int candidates[MAX_CANDIDATES_OF_A_FLOW];
    for (int i = candidates_of(lapses, trial, candidates) - 1; i >= 0; i--) {
        lapses->exposures[candidates[i]].flows++;
        lapses->exposures[candidates[i]].pairs += first_of_pair;
    }
    lapses->flows++;
    lapses->pairs += first_of_pair;
}

static bool has_stayed_slow(const struct lapses *lapses, const struct lapse *lapse, int end)
{
    int last_fast = lapses->last_fast[lapse->ports[end]];
    return last_fast < lapse->turn && lapses->turn - last_fast >= PAIRINGS;
}

bool lapse_is_a_change(const struct lapses *lapses, const struct lapse *lapse)
{
    return lapses->was_fast[lapse->turn % PAIRINGS][lapse->ports[0]] ||
           lapse->stall >= STALL_SECONDS || has_stayed_slow(lapses, lapse, 0) ||
           has_stayed_slow(lapses, lapse, 1);
}

// What slows nearly every flow at once, or holds up the ranks between their messages, points to no
// part. Where CPUs are shared, it counts only if it is severe.
static void note_disturbance(struct lapses *lapses, size_t first, size_t flows, int pairs,
                             bool paused)
{
    size_t changes = 0;
    bool severe = false;
    for (size_t i = first; i < lapses->count; i++) {
        bool is_a_change = lapse_is_a_change(lapses, &lapses->each[i]);
        changes += is_a_change;
        severe |= is_a_change && lapse_is_severe(lapses, &lapses->each[i]);
    }
    bool everywhere = 4 * changes > 3 * flows && (pairs > 1 || lapses->watched_hosts == 2);
    for (size_t i = first; i < lapses->count; i++)
        lapses->each[i].everywhere = everywhere;
    if (everywhere ? severe || lapses->usual_cpu_wait <= CONTENDED_CPU_WAIT : paused && !severe) {
        lapses->disturbances.count++;
        lapses->disturbances.last_time = lapses->time;
    }
}

void lapses_add_round(struct lapses *lapses, const struct flow *flows, size_t count, bool paused)
{
    size_t first = lapses->count;
    int pairs = 0;
    for (size_t i = 0; i < count; i += 2) {
        struct lapse trial = trial_of(lapses, &flows[i]);
        bool first_of_pair = i == 0 || flows[i - 2].from != flows[i].from;
        pairs += first_of_pair;
        expose(lapses, &trial, first_of_pair);
        if (trial.stall < STALL_SECONDS &&
            trial.bandwidth >= (1 - lapses->least_loss) * lapses->references[trial.rail]) {
            lapses->was_fast[trial.turn % PAIRINGS][trial.ports[0]] = true;
            lapses->last_fast[trial.ports[0]] = lapses->last_fast[trial.ports[1]] = trial.turn;
        } else {
            APPEND(lapses->each, lapses->count, trial);
        }
    }
    note_disturbance(lapses, first, count / 2, pairs, paused);
    lapses->rounds++;
}

bool lapses_doubt_uplinks(const struct lapses *lapses)
{
    const struct topology *topology = lapses->cluster->topology;
    for (size_t i = 0; topology && i < lapses->count; i++) {
        const struct lapse *lapse = &lapses->each[i];
        if (topology->leaf_of[lapse->hosts[0]] != topology->leaf_of[lapse->hosts[1]] &&
            !lapses->was_fast[lapse->turn % PAIRINGS][lapse->ports[0]])
            return true;
    }
    return false;
}
