// The watch: short rounds on all rails at once, for faults that come and go or begin late.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "modes/diagnose/lapses.h"
#include "modes/diagnose/strategy.h"
#include "stats/quantile.h"

enum {
    MAX_PERIODS = 12, // of watching, while a suspect is open
    MAX_TURNS = 8 * PAIRINGS,
    COSTLY_TURN = 8 // rounds that keep their pairs, where new pairs need new communicators
};
#define LEAST_CONTENDED_LAPSE 0.2
#define PAUSE_SECONDS 0.7
#define ERRATIC_SHARE 0.3

struct watch {
    struct investigation *investigation;
    int *hosts, count; // in the investigation's order
    bool *skipped_rails;
    struct round pairings[PAIRINGS];
    struct lapses lapses;
    double *durations; // of the rounds
    size_t timed;
};

// Hosts behind a blamed uplink stay in their leaf, unless they are just two: only a third host
// shows which of them lapses, and that one may be why the uplink seemed slow.
static bool may_cross(const struct watch *watch, int index)
{
    const struct investigation *investigation = watch->investigation;
    const int *leaf_of = investigation->cluster->topology->leaf_of;
    int host = watch->hosts[index], in_leaf = 0;
    for (int i = index - 2; i <= index + 2; i++)
        in_leaf += i >= 0 && i < watch->count && leaf_of[watch->hosts[i]] == leaf_of[host];
    return !investigation->excused[host] ||
           (in_leaf == 2 &&
            !is_behind_unsteady_uplink(investigation->cluster, &investigation->trials, host));
}

// From each leaf, as many hosts go to a sibling as the uplink carries at full speed. Then a loss of
// a host and a loss of the uplink both show.
static void add_crossing_pairs(const struct watch *watch, struct round *round, int crossing,
                               int number, bool *taken)
{
    const struct investigation *investigation = watch->investigation;
    const struct topology *topology = investigation->cluster->topology;
    int *firsts = NEW(int, topology->count), *sizes = NEW(int, topology->count);
    int *leaves = NEW(int, topology->count), *parents = NEW(int, topology->count), count = 0;
    for (int i = 0; i < watch->count; i++) {
        int leaf = topology->leaf_of[watch->hosts[i]];
        if (!may_cross(watch, i) || sizes[leaf]++ > 0)
            continue;
        firsts[leaf] = i;
        parents[leaf] = topology->switches[leaf].parent;
        leaves[count++] = leaf;
    }
    struct round between = {0};
    add_neighbours(&between, leaves, count, parents, number);
    for (size_t i = 0; i < between.count; i++) {
        int a = between.pairs[i].a, b = between.pairs[i].b;
        for (int k = 0; k < crossing && k < sizes[a] && k < sizes[b]; k++) {
            struct pair pair = {watch->hosts[firsts[a] + (k + number) % sizes[a]],
                                watch->hosts[firsts[b] + (k + number + number / 2) % sizes[b]]};
            APPEND(round->pairs, round->count, pair);
            taken[pair.a] = taken[pair.b] = true;
        }
    }
    free(between.pairs);
    free(parents);
    free(leaves);
    free(sizes);
    free(firsts);
}

static void add_pairs_within_leaves(const struct watch *watch, struct round *round, int number,
                                    const bool *taken)
{
    const int *leaf_of = watch->investigation->cluster->topology->leaf_of;
    int *rest = NEW(int, watch->count), count = 0;
    for (int i = 0; i < watch->count; i++) {
        if (!taken[watch->hosts[i]])
            rest[count++] = watch->hosts[i];
        if (i + 1 == watch->count || leaf_of[watch->hosts[i + 1]] != leaf_of[watch->hosts[i]]) {
            add_neighbours(round, rest, count, NULL, number);
            count = 0;
        }
    }
    free(rest);
}

static void drop_unsteady_links(const struct trials *trials, struct round *round)
{
    size_t kept = 0;
    for (size_t i = 0; i < round->count; i++)
        if (!is_unsteady_link(trials, round->pairs[i].a, round->pairs[i].b))
            round->pairs[kept++] = round->pairs[i];
    round->count = kept;
}

// The first pairing keeps off the uplinks, so that each good port is fast at least there. Where
// flows may collide, so does a second, for the hosts that rest in the first.
static void make_pairing(struct watch *watch, int number, int crossing)
{
    const struct cluster *cluster = watch->investigation->cluster;
    struct round *round = &watch->pairings[number];
    *round = (struct round){.kind = ROUND_WATCH, .skipped_rails = watch->skipped_rails};
    if (cluster->topology && watch->count > 3 && number > 0 &&
        (crossing == 1 || number != PAIRINGS / 2 + 1)) {
        bool *taken = NEW(bool, cluster->host_count);
        add_crossing_pairs(watch, round, crossing, number, taken);
        add_pairs_within_leaves(watch, round, number, taken);
        free(taken);
    } else {
        add_neighbours(round, watch->hosts, watch->count,
                       cluster->topology ? cluster->topology->leaf_of : NULL, number);
    }
    drop_unsteady_links(&watch->investigation->trials, round);
    int *partners = watch->lapses.partners[number] = NEW(int, cluster->host_count);
    for (int host = 0; host < cluster->host_count; host++)
        partners[host] = NOBODY;
    for (size_t i = 0; i < round->count; i++) {
        partners[round->pairs[i].a] = round->pairs[i].b;
        partners[round->pairs[i].b] = round->pairs[i].a;
    }
}

// What the better flows keep of their speed when all rails run.
static double share_under_load(const struct trials *trials, double alone)
{
    double *bandwidths = NULL;
    size_t count = 0;
    EACH_FLOW (flow, trials)
        if (flow->kind == ROUND_NEAR_LOAD)
            APPEND(bandwidths, count, flow->bandwidth);
    double share = count ? quantile(bandwidths, count, 0.85) / alone : 1;
    free(bandwidths);
    return share;
}

// A rail that was slow in the first rounds may have been so only then, and is held to the best.
static double *find_references(const struct trials *trials, const struct port_evidence *ports)
{
    double *references = NEW(double, ports->classes), best = ports_best_rail(ports);
    double share = share_under_load(trials, best);
    for (int rail = 0; rail < ports->classes; rail++) {
        double own = ports->bandwidth.baselines[ports->class_of_rail[rail]];
        references[rail] = (rail_is_slow(ports, rail) ? best : own) * (share < 0.9 ? share : 1);
    }
    return references;
}

static void watch_open(struct watch *watch, struct investigation *investigation, double period)
{
    const struct cluster *cluster = investigation->cluster;
    const struct port_evidence *ports = current_ports(investigation);
    double least_loss = fmin(2 * ports->bandwidth.tolerance, 0.6);
    if (ports->usual_cpu_wait > CONTENDED_CPU_WAIT)
        least_loss = fmax(least_loss, LEAST_CONTENDED_LAPSE);
    *watch = (struct watch){investigation, NEW(int, cluster->host_count),
                            .skipped_rails = NEW(bool, ports->classes),
                            .lapses = {.cluster = cluster,
                                       .period = period,
                                       .references = find_references(&investigation->trials, ports),
                                       .least_loss = least_loss,
                                       .usual_cpu_wait = ports->usual_cpu_wait}};
    for (int i = 0; i < cluster->host_count; i++) {
        int host = investigation->order[i];
        investigation->watched[host] = !host_is_settled(cluster, ports, host);
        if (investigation->watched[host])
            watch->hosts[watch->count++] = host;
    }
    for (int rail = 0; rail < ports->classes; rail++) {
        watch->skipped_rails[rail] = ports->unsteady_rails[rail];
        watch->lapses.watched_rails += !ports->unsteady_rails[rail];
    }
    for (int number = 0; number < PAIRINGS; number++)
        make_pairing(watch, number, investigation->uplink_pairs);
    watch->lapses.watched_hosts = watch->count;
    watch->lapses.is_erratic = ports->bandwidth.slow_share > ERRATIC_SHARE &&
                               one_way_share(&investigation->trials, ports) > ERRATIC_SHARE;
    lapses_start(&watch->lapses);
}

static void watch_close(struct watch *watch)
{
    for (int number = 0; number < PAIRINGS; number++)
        free(watch->pairings[number].pairs);
    lapses_free(&watch->lapses);
    free(watch->durations);
    free(watch->skipped_rails);
    free(watch->hosts);
}

// The seconds for which the round stood still, or 0. The first turn of each pairing also makes its
// connections.
static double pause_in(struct watch *watch, double seconds)
{
    enum { REMEMBERED = 64 };
    if (watch->timed < REMEMBERED)
        APPEND(watch->durations, watch->timed, seconds);
    double usual = quantile(watch->durations, watch->timed, 0.5);
    bool paused = watch->lapses.turn >= PAIRINGS && seconds > 1.25 * usual + PAUSE_SECONDS;
    return paused ? seconds - usual : 0;
}

// A round that slow flows drew out is no stall, however long it took.
static void note_pause(struct watch *watch, double pause, size_t first_lapse)
{
    struct trials *trials = &watch->investigation->trials;
    for (size_t i = first_lapse; i < watch->lapses.count; i++)
        if (lapse_is_severe(&watch->lapses, &watch->lapses.each[i]))
            return;
    trials->longest_stall = fmax(trials->longest_stall, pause);
}

static void watch_round(struct watch *watch, bool connects)
{
    struct investigation *investigation = watch->investigation;
    struct trials *trials = &investigation->trials;
    const struct round *round = &watch->pairings[watch->lapses.turn % PAIRINGS];
    size_t first = trials_add_round(trials, investigation->cluster, round);
    size_t count = trials->count - first, first_lapse = watch->lapses.count;
    if (count == 0)
        return;
    double seconds =
        investigation->measure(investigation->context, round, trials->flows + first, count);
    double pause = connects ? 0 : pause_in(watch, seconds);
    watch->lapses.time += connects ? 0 : seconds;
    lapses_add_round(&watch->lapses, trials->flows + first, count, pause > 0);
    note_pause(watch, pause, first_lapse);
    drop_watch_flows(investigation, first);
}

// A stall ends with its fault, so a regular fault would meet the same pairs each time. A few more
// rounds after it break that rhythm.
static void watch_turn(struct watch *watch)
{
    const struct lapses *lapses = &watch->lapses;
    bool costly = lapses->cluster->pairing_is_costly && lapses->period > 0, stalled = false;
    size_t first = lapses->count;
    for (int number = 0; number < (costly ? COSTLY_TURN : 1); number++)
        watch_round(watch, costly && number == 0);
    for (size_t i = first; i < lapses->count; i++)
        stalled |= lapses->each[i].stall >= STALL_SECONDS;
    for (uint64_t more = stalled ? hash_add(1, (uint64_t)lapses->turn) % PAIRINGS : 0; more > 0;
         more--)
        watch_round(watch, false);
}

static struct lapse_reading watch_until_settled(struct watch *watch)
{
    struct lapses *lapses = &watch->lapses;

    double read_at = 0;
    for (;; lapses->turn++) {
        watch_turn(watch);
        bool is_due = lapses->time >= lapses->period || lapses->rounds == 0;
        if (lapses->turn + 1 < PAIRINGS ||
            (lapses->time - read_at < lapses->period / 8 && (!is_due || read_at >= lapses->period)))
            continue;
        read_at = lapses->time;
        struct lapse_reading reading = lapses_read(lapses);
        bool is_over = lapses->time >= MAX_PERIODS * lapses->period && lapses->turn >= MAX_TURNS;
        if (reading.has_proof || is_over || (is_due && !reading.is_open))
            return reading;
        free(reading.parts);
    }
}

// Beside a proven fault the doubts are dropped, since the next watch goes without that part.
static void keep_parts(struct investigation *investigation, const struct lapse_reading *reading)
{
    struct trials *trials = &investigation->trials;
    for (size_t i = 0; i < reading->count; i++) {
        const struct unsteady_part *part = &reading->parts[i];
        if (reading->has_proof && part->certainty != CERTAINTY_PROVEN)
            continue;
        APPEND(trials->unsteady, trials->unsteady_count, *part);
    }
    for (int host = 0; host < investigation->cluster->host_count; host++)
        investigation->excused[host] |=
            is_behind_unsteady_uplink(investigation->cluster, trials, host);
    investigation->is_stale |= reading->has_proof;
}

bool investigate_unsteadiness(struct investigation *investigation, double period)
{
    enum { MAX_WATCHES = 8 };
    bool doubts_uplinks = false;
    for (int number = 0, more = true; more && number < MAX_WATCHES; number++) {
        struct watch watch;
        watch_open(&watch, investigation, period);
        more = watch.count >= (number == 0 ? 2 : 3) && watch.pairings->count > 0;
        if (more) {
            struct lapse_reading reading = watch_until_settled(&watch);
            confirm_hosts(investigation, &watch.lapses, watch.skipped_rails, &reading);
            keep_parts(investigation, &reading);
            more = reading.has_proof;
            doubts_uplinks |= more || lapses_doubt_uplinks(&watch.lapses);
            investigation->trials.watched_seconds += watch.lapses.time;
            free(reading.parts);
        }
        watch_close(&watch);
    }
    return doubts_uplinks;
}
