// Fresh trials of a host or a pair that has lapsed: one pair at a time, on an idle fabric.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "modes/diagnose/strategy.h"

#define HELD_UP_SECONDS 0.5

struct observed {
    double seconds, stall; // in all, and the longest
};

struct confirmation {
    struct investigation *investigation;
    double period;
    const double *references; // by rail; NULL if only stalls count
    const bool *skipped_rails;
    const struct lapse_reading *reading;
    const struct unsteady_part *part;
    struct observed *seen;
};

// Noise comes sooner or later in so many trials, so only a lapse about as deep as the part's
// counts.
static bool is_like_lapse(const struct confirmation *confirmation, const struct flow *flow)
{
    const struct unsteady_part *part = confirmation->part;
    const struct cluster_host *host = &confirmation->investigation->cluster->hosts[part->host];
    if (part->kind == UNSTEADY_PORT && host->first_port + flow->rail != part->index)
        return false;
    if (flow->stall >= STALL_SECONDS || !confirmation->references)
        return flow->stall >= STALL_SECONDS;
    double share = part->stall >= STALL_SECONDS ? 0.5 : (1 + part->bandwidth / part->expected) / 2;
    return flow->bandwidth < share * confirmation->references[flow->rail];
}

// Runs the pair until it lapses, or for as long as the part took to show itself.
static bool pair_lapses(const struct confirmation *confirmation, int a, int b)
{
    struct investigation *investigation = confirmation->investigation;
    struct trials *trials = &investigation->trials;
    struct round round = {ROUND_WATCH, .pairs = &(struct pair){a, b}, .count = 1,
                          .skipped_rails = confirmation->skipped_rails};
    double left =
        2 * fmax(confirmation->period, confirmation->part->seconds / confirmation->part->episodes);
    bool lapsed = false;
    for (int number = 0; !lapsed && (left > 0 || number < PAIRINGS); number++) {
        size_t first = trials_add_round(trials, investigation->cluster, &round);
        double seconds = investigation->measure(investigation->context, &round,
                                                trials->flows + first, trials->count - first);
        left -= seconds;
        confirmation->seen->seconds += seconds;
        for (size_t i = first; i < trials->count; i++) {
            lapsed |= is_like_lapse(confirmation, &trials->flows[i]);
            confirmation->seen->stall = fmax(confirmation->seen->stall, trials->flows[i].stall);
        }
        drop_watch_flows(investigation, first);
    }
    return lapsed;
}

// Without a topology other suspects stay partners, since they may share the uplink.
static bool is_good_partner(const struct confirmation *confirmation, int host)
{
    const struct lapse_reading *reading = confirmation->reading;
    for (size_t i = 0; confirmation->investigation->cluster->topology && i < reading->count; i++)
        if (reading->parts[i].host == host && unsteady_part_is_in_host(&reading->parts[i]))
            return false;
    return confirmation->investigation->watched[host] && host != confirmation->part->host;
}

// The nearest in the job's order, upwards for a `step` of 1 and downwards for -1; or NOBODY.
static int find_partner(const struct confirmation *confirmation, int step)
{
    const int *order = confirmation->investigation->order;
    int hosts = confirmation->investigation->cluster->host_count, at = 0;
    while (order[at] != confirmation->part->host)
        at++;
    for (int distance = 1; distance < hosts; distance++) {
        int host = order[(at + step * distance + hosts) % hosts];
        if (is_good_partner(confirmation, host))
            return host;
    }
    return NOBODY;
}

// Where an uplink or a partner is what lapses, the host is fast with its neighbour on one side.
static void confirm_proof(const struct confirmation *confirmation, struct unsteady_part *part)
{
    int below = find_partner(confirmation, -1), above = find_partner(confirmation, 1);
    if (below != NOBODY && !(pair_lapses(confirmation, part->host, below) &&
                             pair_lapses(confirmation, part->host, above)))
        part->certainty = CERTAINTY_DOUBTFUL;
}

static bool stalls_with_another(const struct confirmation *confirmation, int host, int except)
{
    struct unsteady_part end = *confirmation->part;
    end.host = host;
    struct confirmation own = *confirmation;
    own.part = &end;
    int partner = find_partner(&own, 1);
    partner = partner == except ? find_partner(&own, -1) : partner;
    return partner == except || partner == NOBODY || pair_lapses(&own, host, partner);
}

static bool ends_are_steady(const struct confirmation *confirmation)
{
    const struct unsteady_part *link = confirmation->part;
    return !stalls_with_another(confirmation, link->host, link->peer) &&
           !stalls_with_another(confirmation, link->peer, link->host);
}

// A host is the cause if it stalls with each of two partners, which do not stall with each other.
static bool stalls_by_itself(const struct confirmation *confirmation)
{
    const struct unsteady_part *part = confirmation->part;
    if (part->kind == UNSTEADY_LINK)
        return pair_lapses(confirmation, part->host, part->peer) && ends_are_steady(confirmation);
    int below = find_partner(confirmation, -1), above = find_partner(confirmation, 1);
    return below != above && pair_lapses(confirmation, part->host, below) &&
           pair_lapses(confirmation, part->host, above) && !pair_lapses(confirmation, below, above);
}

static bool is_doubtful_stall(const struct unsteady_part *part)
{
    return part->certainty == CERTAINTY_DOUBTFUL && !part->busy && part->stall >= STALL_SECONDS &&
           (part->kind == UNSTEADY_HOST || part->kind == UNSTEADY_PORT ||
            part->kind == UNSTEADY_LINK);
}

void confirm_hosts(struct investigation *investigation, const struct lapses *lapses,
                   const bool *skipped_rails, struct lapse_reading *reading)
{
    // The watch has weighed a host against known uplinks, but not against several parts together.
    bool has_rival = !investigation->cluster->topology || reading->count > 1;
    bool had_proof = reading->has_proof;
    reading->has_proof = false;
    for (size_t i = 0; i < reading->count; i++) {
        struct unsteady_part *part = &reading->parts[i];
        struct confirmation confirmation = {
            investigation, lapses->period, lapses->references,   skipped_rails,
            reading,       part,           &(struct observed){0}};
        if (unsteady_part_is_in_host(part) && has_rival)
            confirm_proof(&confirmation, part);
        else if (!had_proof && is_doubtful_stall(part) && stalls_by_itself(&confirmation))
            part->certainty = CERTAINTY_PROVEN;
        reading->has_proof |= part->certainty == CERTAINTY_PROVEN;
    }
}

static bool was_held_up(const struct investigation *investigation, const struct flow *flow)
{
    const struct port_evidence *ports = &investigation->ports;
    // A flow that is merely slow has long messages too.
    double share = flow->bandwidth / ports->bandwidth.baselines[ports->class_of_rail[flow->rail]];
    return flow->longest * fmin(share, 1) >= HELD_UP_SECONDS &&
           !ports->unsteady_rails[flow->rail] && !ports->unsteady_hosts[flow->from] &&
           !ports->unsteady_hosts[flow->to] && !investigation->excused[flow->from] &&
           !investigation->excused[flow->to];
}

// Those of the full matrix. None if they are many, as where connections take long to make.
static struct round find_held_up_pairs(const struct investigation *investigation)
{
    enum { MAX_PAIRS = 3 };
    struct round held = {0};
    size_t tried = 0;
    EACH_FLOW (flow, &investigation->trials) {
        if (flow->kind != ROUND_ALL_PAIRS)
            continue;
        struct pair pair = {flow->from < flow->to ? flow->from : flow->to,
                            flow->from < flow->to ? flow->to : flow->from};
        const struct pair *last = held.count ? &held.pairs[held.count - 1] : NULL;
        tried += flow->rail == 0 && flow->from < flow->to;
        if (was_held_up(investigation, flow) && !(last && last->a == pair.a && last->b == pair.b))
            APPEND(held.pairs, held.count, pair);
    }
    held.count = held.count <= MAX_PAIRS && 2 * held.count < tried ? held.count : 0;
    return held;
}

// A route is to blame if it stalls again and again, and neither end does with another partner.
static void try_held_up_pair(struct investigation *investigation, struct pair pair)
{
    enum { STALLS = 3 };
    const struct port_evidence *ports = current_ports(investigation);
    struct trials *trials = &investigation->trials;
    struct unsteady_part part = {UNSTEADY_LINK,
                                 CERTAINTY_PROVEN,
                                 .host = pair.a,
                                 .peer = pair.b,
                                 .rounds = STALLS,
                                 .episodes = STALLS,
                                 .bandwidth = ports_slowest_rail(ports),
                                 .expected = ports_slowest_rail(ports)};
    struct observed seen = {0};
    struct confirmation confirmation = {investigation, investigation->cluster->watch_seconds,
                                        .reading = &(struct lapse_reading){0}, .part = &part,
                                        .seen = &seen};
    for (int stalls = 0; stalls < STALLS; stalls++)
        if (!pair_lapses(&confirmation, pair.a, pair.b))
            return;
    struct observed own = seen;
    if (!ends_are_steady(&confirmation))
        part.certainty = CERTAINTY_DOUBTFUL;
    part.stall = own.stall;
    part.seconds = own.seconds;
    APPEND(trials->unsteady, trials->unsteady_count, part);
}

void investigate_stalled_pairs(struct investigation *investigation)
{
    current_ports(investigation);
    struct round held = find_held_up_pairs(investigation);
    for (size_t i = 0; i < held.count; i++)
        if (!is_unsteady_link(&investigation->trials, held.pairs[i].a, held.pairs[i].b))
            try_held_up_pair(investigation, held.pairs[i]);
    free(held.pairs);
}
