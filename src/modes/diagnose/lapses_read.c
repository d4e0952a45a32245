// Which part explains the lapses best, and whether that is proof. The severe lapses are read by
// themselves first, so that many small ones cannot hide them.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "modes/diagnose/lapses.h"
#include "modes/diagnose/scoreboard.h"
#include "stats/distributions.h"
#include "stats/quantile.h"

enum { MAX_SUSPECTS = 8, FEWEST_ROUNDS = 3, MANY_EPISODES = 10, LASTING_TURNS = 2 * PAIRINGS };
#define LEAD 5.0                  // in log likelihood, over any other explanation
#define SUSPICIOUS 0.3            // the chance, over all like parts, below which the watch goes on
#define DOUBTFUL 0.01             // and below which it does not pass
#define LEAST_BUSY_LOSS 0.18      // less than that, beside a wait for the CPU, is no lapse
#define LEAST_CONTENDED_LOSS 0.35 // where all share their CPUs, an unfair share can cost less

struct lapse_list {
    const struct lapse **each;
    size_t count;
};

struct suspect {
    int candidate;
    struct lapse_list own;
    double score, lead;     // in log likelihood
    bool rival_falls_short; // the next best explanation leaves a quarter of the lapses out
    int units, rounds, episodes, busy, waited;
    double chance, likely_chance; // at the highest plausible rate of noise, and at the rate seen
};

static struct lapse_list list_lapses(const struct lapses *lapses, bool only_severe)
{
    struct lapse_list list = {NEW(const struct lapse *, lapses->count), 0};
    for (size_t i = 0; i < lapses->count; i++) {
        const struct lapse *lapse = &lapses->each[i];
        bool is_slight = lapse->busy && lapse->stall < STALL_SECONDS &&
                         lapse->bandwidth > (1 - LEAST_BUSY_LOSS) * lapses->references[lapse->rail];
        if (!lapse->everywhere && !is_slight && lapse_is_a_change(lapses, lapse) &&
            (!only_severe || lapse_is_severe(lapses, lapse)))
            list.each[list.count++] = lapse;
    }
    return list;
}

static double log_likelihood(double hits, double tries)
{
    return hits <= 0 || hits >= tries
               ? 0
               : hits * log(hits / tries) + (tries - hits) * log1p(-hits / tries);
}

// How much better one rate for the candidate's flows and one for the rest fit than a single rate.
static double score_of(const struct lapses *lapses, int candidate, double hits, double all_hits)
{
    double tries = lapses->exposures[candidate].flows;
    if (hits * lapses->flows <= all_hits * tries)
        return 0;
    return log_likelihood(hits, tries) + log_likelihood(all_hits - hits, lapses->flows - tries) -
           log_likelihood(all_hits, lapses->flows);
}

// An uplink that carries only the flows of one host cannot be told from that host.
static bool is_alias(const struct lapses *lapses, int candidate, const struct lapse *lapse)
{
    const struct cluster *cluster = lapses->cluster;
    if (candidate_part(lapses, candidate).kind != UNSTEADY_UPLINK)
        return false;
    for (int end = 0; end < 2; end++) {
        int host = lapse->hosts[end], beside = 0;
        if (lapses->exposures[host].flows != lapses->exposures[candidate].flows)
            continue;
        for (int other = 0; other < cluster->host_count; other++)
            beside += cluster->topology->leaf_of[other] == cluster->topology->leaf_of[host];
        if (beside == 1)
            return true;
    }
    return false;
}

// The candidate other than `except` with the highest score on the list.
static struct suspect find_best(const struct lapses *lapses, struct lapse_list list, int except)
{
    int *hits = NEW(int, count_candidates(lapses)), candidates[MAX_CANDIDATES_OF_A_FLOW];
    bool *scored = NEW(bool, count_candidates(lapses));
    struct suspect best = {.candidate = NOBODY};
    for (size_t i = 0; i < list.count; i++)
        for (int k = candidates_of(lapses, list.each[i], candidates) - 1; k >= 0; k--)
            hits[candidates[k]]++;
    for (size_t i = 0; i < list.count; i++) {
        for (int k = candidates_of(lapses, list.each[i], candidates) - 1; k >= 0; k--) {
            int candidate = candidates[k];
            // A link comes first among the candidates. It is no suspect if an end lapses with
            // others too.
            const int *hosts = list.each[i]->hosts;
            bool is_outdone =
                k == 0 && except == NOBODY && hits[hosts[0]] + hits[hosts[1]] > 2 * hits[candidate];
            double score = scored[candidate] || is_outdone
                               ? 0
                               : score_of(lapses, candidate, hits[candidate], (double)list.count);
            scored[candidate] = true;
            if (candidate != except && score > best.score &&
                !is_alias(lapses, candidate, list.each[i]))
                best = (struct suspect){
                    .candidate = candidate, .score = score, .units = hits[candidate]};
        }
    }
    free(scored);
    free(hits);
    return best;
}

static bool passes(const struct lapses *lapses, const struct lapse *lapse, int candidate)
{
    int candidates[MAX_CANDIDATES_OF_A_FLOW];
    for (int k = candidates_of(lapses, lapse, candidates) - 1; k >= 0; k--)
        if (candidates[k] == candidate)
            return true;
    return false;
}

// Takes the suspect's lapses off the list. A host that stalls holds up others at their barriers,
// so the other stalls of those rounds go too, and their parts are its rivals.
static void claim_lapses(const struct lapses *lapses, struct suspect *suspect,
                         struct lapse_list *list)
{
    bool *stalled = NEW(bool, lapses->rounds);
    struct lapse_list claimed = {NEW(const struct lapse *, list->count), 0};
    suspect->own.each = NEW(const struct lapse *, list->count);
    for (size_t i = 0; i < list->count; i++) {
        if (passes(lapses, list->each[i], suspect->candidate)) {
            suspect->own.each[suspect->own.count++] = list->each[i];
            stalled[list->each[i]->round] |= list->each[i]->stall >= STALL_SECONDS;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct lapse *lapse = list->each[i];
        if ((stalled[lapse->round] && lapse->stall >= STALL_SECONDS) ||
            passes(lapses, lapse, suspect->candidate))
            claimed.each[claimed.count++] = lapse;
        else
            list->each[kept++] = lapse;
    }
    list->count = kept;
    struct suspect rival = find_best(lapses, claimed, suspect->candidate);
    suspect->lead =
        score_of(lapses, suspect->candidate, (double)suspect->own.count, (double)claimed.count) -
        rival.score;
    suspect->rival_falls_short = 4 * (size_t)rival.units <= 3 * suspect->own.count;
    free(claimed.each);
    free(stalled);
}

// The rails of a pair lapse together, so for a part that has them all they count as one trial.
static int count_units(struct lapse_list list, bool by_pair)
{
    int units = 0;
    for (size_t i = 0; i < list.count; i++)
        units += !by_pair || i == 0 || list.each[i]->round != list.each[i - 1]->round ||
                 list.each[i]->hosts[0] != list.each[i - 1]->hosts[0];
    return units;
}

static void weigh(const struct lapses *lapses, struct suspect *suspect, struct lapse_list rest,
                  double unexplained)
{
    const struct exposure *exposure = &lapses->exposures[suspect->candidate];
    bool by_pair = candidate_part(lapses, suspect->candidate).kind < UNSTEADY_PORT;
    int tries = by_pair ? exposure->pairs : exposure->flows;
    double all = by_pair ? lapses->pairs : lapses->flows,
           noise = count_units(rest, by_pair) + unexplained;
    double like_parts = 2 * all / tries;
    suspect->units = count_units(suspect->own, by_pair);
    suspect->chance = like_parts * binomial_tail(suspect->units, tries,
                                                 highest_plausible_share(noise, all - tries));
    suspect->likely_chance =
        like_parts * binomial_tail(suspect->units, tries, noise / fmax(all - tries, 1));
    for (size_t i = 0; i < suspect->own.count; i++) {
        const struct lapse *lapse = suspect->own.each[i], *last = suspect->own.each[i - (i > 0)];
        suspect->rounds += i == 0 || lapse->round != last->round;
        suspect->episodes += i == 0 || lapse->round - last->round > FEWEST_ROUNDS;
        suspect->busy += lapse->busy;
        suspect->waited += lapse->waited;
    }
}

static struct unsteady_part describe(const struct lapses *lapses, const struct suspect *suspect)
{
    struct unsteady_part part = candidate_part(lapses, suspect->candidate);
    const struct lapse *first = suspect->own.each[0];
    double *bandwidths = NEW(double, suspect->own.count);
    for (size_t i = 0; i < suspect->own.count; i++) {
        bandwidths[i] = suspect->own.each[i]->bandwidth;
        part.stall = fmax(part.stall, suspect->own.each[i]->stall);
    }
    bool second = part.kind == UNSTEADY_PORT   ? first->ports[1] == part.index
                  : part.kind == UNSTEADY_HOST ? first->hosts[1] == part.index
                                               : first->hosts[1] < first->hosts[0];
    part.host = first->hosts[second];
    part.peer = first->hosts[!second];
    part.bandwidth = quantile(bandwidths, suspect->own.count, 0.5);
    part.expected = lapses->references[first->rail];
    part.rounds = suspect->rounds;
    part.episodes = suspect->episodes;
    part.seconds = lapses->time;
    part.busy = 2 * (size_t)suspect->busy > suspect->own.count ||
                (lapses->usual_cpu_wait > CONTENDED_CPU_WAIT && part.stall < STALL_SECONDS &&
                 part.bandwidth > (1 - LEAST_CONTENDED_LOSS) * part.expected);
    free(bandwidths);
    return part;
}

static bool is_proven(const struct lapses *lapses, const struct suspect *suspect)
{
    // A host's fault that keeps time with the pairings looks like a link's for a while.
    double lead =
        candidate_part(lapses, suspect->candidate).kind == UNSTEADY_LINK ? 3 * LEAD : LEAD;
    int turns = suspect->own.each[suspect->own.count - 1]->turn - suspect->own.each[0]->turn;
    return suspect->chance < FALSE_BLAME && suspect->rounds >= FEWEST_ROUNDS &&
           (suspect->episodes > 1 || turns >= LASTING_TURNS) &&
           (suspect->lead * suspect->units >= lead * (double)suspect->own.count ||
            (suspect->rival_falls_short && suspect->episodes >= MANY_EPISODES));
}

// A severe lapse in the first period is followed up however common such lapses are.
static bool is_worth_watching(const struct lapses *lapses, const struct suspect *suspect,
                              bool severe)
{
    const struct lapse *last = suspect->own.each[suspect->own.count - 1];
    // An outage that begins between two messages holds up all ranks alike, and is no lapse.
    double periods = severe && suspect->episodes > 1                       ? 4
                     : suspect->episodes > 1 || suspect->chance < DOUBTFUL ? 2
                                                                           : 1;
    bool recent = lapses->time - last->time < periods * lapses->period ||
                  lapses->turn - last->turn < PAIRINGS;
    bool is_clear = severe || suspect->rounds > 1 ||
                    (!suspect->busy && lapses->usual_cpu_wait <= CONTENDED_CPU_WAIT);
    return recent && ((suspect->likely_chance < SUSPICIOUS && is_clear) ||
                      (severe && suspect->own.each[0]->time <= lapses->period));
}

static void judge(const struct lapses *lapses, const struct suspect *suspect, bool severe,
                  struct lapse_reading *reading)
{
    struct unsteady_part part = describe(lapses, suspect);
    // Single trials here and there are the mark of a busy CPU, and a fault lasts longer.
    bool waited = part.busy || 2 * (size_t)suspect->waited > suspect->own.count;
    if (waited && !severe && 3 * suspect->episodes > 2 * suspect->rounds)
        return;
    bool proven = is_proven(lapses, suspect);
    bool repeats = suspect->episodes > 1 || suspect->rounds >= LASTING_TURNS;
    part.certainty =
        proven && !part.busy ? CERTAINTY_PROVEN
        : repeats && (suspect->chance < DOUBTFUL || (severe && suspect->likely_chance < DOUBTFUL))
            ? CERTAINTY_DOUBTFUL
            : CERTAINTY_ONCE;
    reading->has_proof |= part.certainty == CERTAINTY_PROVEN;
    reading->is_open |= !proven && is_worth_watching(lapses, suspect, severe);
    for (size_t i = 0; i < reading->count; i++) {
        struct unsteady_part *known = &reading->parts[i];
        if (known->kind == part.kind && known->index == part.index) {
            *known = part.certainty > known->certainty ? part : *known;
            return;
        }
    }
    if (part.certainty > CERTAINTY_ONCE || severe || suspect->chance < DOUBTFUL)
        APPEND(reading->parts, reading->count, part);
}

static void read_level(const struct lapses *lapses, bool severe, struct lapse_reading *reading)
{
    struct lapse_list list = list_lapses(lapses, severe);
    double unexplained = 0; // what unproven suspects have claimed is noise to the next
    for (int found = 0; found < MAX_SUSPECTS && list.count > 0; found++) {
        struct suspect suspect = find_best(lapses, list, NOBODY);
        if (suspect.candidate == NOBODY)
            break;
        claim_lapses(lapses, &suspect, &list);
        weigh(lapses, &suspect, list, unexplained);
        judge(lapses, &suspect, severe, reading);
        if (!is_proven(lapses, &suspect))
            unexplained += (double)suspect.units;
        free(suspect.own.each);
    }
    free(list.each);
}

struct lapse_reading lapses_read(const struct lapses *lapses)
{
    struct lapse_reading reading = {0};
    read_level(lapses, true, &reading);
    if (!reading.has_proof && !lapses->is_erratic)
        read_level(lapses, false, &reading);
    const struct disturbances *disturbances = &lapses->disturbances;
    if (disturbances->count == 0)
        return reading;
    enum { DOUBTFUL_DISTURBANCES = 4 };
    bool many = disturbances->count >= DOUBTFUL_DISTURBANCES;
    reading.is_open |=
        (!many || reading.count > 0) && lapses->time - disturbances->last_time < lapses->period;
    APPEND(reading.parts, reading.count,
           (struct unsteady_part){.kind = UNSTEADY_JOB,
                                  .certainty = many ? CERTAINTY_DOUBTFUL : CERTAINTY_ONCE,
                                  .rounds = disturbances->count,
                                  .seconds = lapses->time});
    return reading;
}
