#include "modes/diagnose/scoreboard.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "stats/quantile.h"

enum { FAST_TO_CLEAR = 2, SLOW_TO_BLAME = 3 };

#define MIN_SLOW_SHARE 0.01 // assumed even where none was seen

#define EACH(observation, observations)                                                            \
    for (const struct observation *(observation) = (observations)->items;                          \
         (observation) && (observation) < (observations)->items + (observations)->count;           \
         (observation)++)

void scoreboard_observe_both(struct observations *observations, int a, int b, double value)
{
    // Only one is quiet, so that the slow share is not known twice as well as it is.
    observations->items[observations->count++] = (struct observation){a, b, 0, 0, false, value};
    observations->items[observations->count++] = (struct observation){b, a, 0, 0, true, value};
}

// From the two ways of a pair, which most faults slow alike. Of normal deviates' differences, a
// quarter lie within 0.45 deviations; so low a quantile also survives faults that go one way.
static double find_noise(const struct observations *observations, double *scratch)
{
    size_t count = 0;
    for (size_t i = 1; i < observations->count; i++) {
        const struct observation *a = &observations->items[i - 1], *b = a + 1;
        if (a->quiet && a->from == b->to && a->to == b->from && a->round == b->round)
            scratch[count++] = 2 * fabs(a->value - b->value) / (a->value + b->value);
    }
    // With few pairs the estimate is noisy and errs low, and `slow_share` is the safeguard.
    return count ? quantile(scratch, count, fmax(0, 0.25 - 0.5 / sqrt((double)count))) / 0.45 : 0;
}

// The upper quartile of the parts' best values finds the good ones even among a slow majority. The
// baseline is then the median of what comes near that.
static double find_baseline(const struct scoreboard *scoreboard,
                            const struct observations *observations, int class, double *scratch)
{
    double *best = NEW(double, scoreboard->parts);
    int *quiet = NEW(int, scoreboard->parts);
    EACH (observation, observations)
        quiet[observation->from] += observation->class == class && observation->quiet;
    // The best of very many observations is an outlier, so a few quiet ones stand for all.
    EACH (observation, observations)
        if (observation->class == class && observation->value > best[observation->from] &&
            (observation->quiet || quiet[observation->from] < SLOW_TO_BLAME))
            best[observation->from] = observation->value;
    free(quiet);
    size_t count = 0;
    for (int part = 0; part < scoreboard->parts; part++)
        if (best[part] > 0)
            best[count++] = best[part];
    double floor = quantile(best, count, 0.75) * (1 - scoreboard->tolerance - scoreboard->noise);
    free(best);
    count = 0;
    EACH (observation, observations)
        if (observation->class == class && observation->value >= floor)
            scratch[count++] = observation->value;
    return quantile(scratch, count, 0.5);
}

double highest_plausible_share(double slow, double all)
{
    return fmin((slow + 1 + 2 * sqrt(slow)) / (all + 3), 0.99);
}

static int step_of(double share)
{
    return share >= 1 ? LOSS_STEPS : (int)(share * LOSS_STEPS);
}

bool scoreboard_is_fast(const struct scoreboard *scoreboard, int class, double value)
{
    return value >= scoreboard->baselines[class] * (1 - scoreboard->tolerance);
}

static bool is_good(const struct scoreboard *scoreboard, int part, enum way way)
{
    return scoreboard->scores[part][way].fast >= FAST_TO_CLEAR;
}

static void count_fast(struct scoreboard *scoreboard, const struct observations *observations)
{
    EACH (observation, observations) {
        struct part_score *out = &scoreboard->scores[observation->from][WAY_OUT];
        struct part_score *in = &scoreboard->scores[observation->to][WAY_IN];
        out->seen++, in->seen++;
        if (!scoreboard_is_fast(scoreboard, observation->class, observation->value))
            continue;
        out->fast++, in->fast++;
        out->outstanding += !scoreboard->given_baseline && observation->quiet &&
                            observation->value * (1 - 2 * scoreboard->tolerance) >
                                scoreboard->baselines[observation->class];
        out->fast_partner = observation->to;
        in->fast_partner = observation->from;
    }
}

// By round: how far slow observations between good parts outnumber fast ones. Where they do,
// something else was going on, and the round says nothing against anybody.
static int *find_disturbance(struct scoreboard *scoreboard, const struct observations *observations)
{
    size_t count = observations->count;
    int *excess = NEW(int, count ? observations->items[count - 1].round + 1 : 0);
    double slow = 0, all = 0, steps[LOSS_STEPS + 1] = {0};
    EACH (observation, observations) {
        if (!is_good(scoreboard, observation->from, WAY_OUT) ||
            !is_good(scoreboard, observation->to, WAY_IN))
            continue;
        bool fast = scoreboard_is_fast(scoreboard, observation->class, observation->value);
        excess[observation->round] += fast ? -1 : 1;
        slow += observation->quiet && !fast;
        all += observation->quiet;
        if (observation->quiet && !fast)
            steps[step_of(observation->value / scoreboard->baselines[observation->class])]++;
    }
    scoreboard->slow_share = all > 0 ? slow / all : 0;
    slow = 0;
    for (int step = 0; step <= LOSS_STEPS; step++) {
        slow += steps[step];
        scoreboard->max_shares_below[step] =
            fmax(highest_plausible_share(slow, all), MIN_SLOW_SHARE);
    }
    scoreboard->max_slow_share = scoreboard->max_shares_below[LOSS_STEPS];
    return excess;
}

struct slow_trial {
    struct part_score *score;
    const struct observation *observation;
};

struct slow_trials {
    struct slow_trial *each;
    size_t count;
};

static void count_slow_trial(struct slow_trials *trials, struct slow_trial trial, int partner,
                             double baseline)
{
    struct part_score *score = trial.score;
    if (score->slow++ == 0) {
        score->slow_partner = partner;
        score->partners = 1;
    } else if (partner != score->slow_partner || partner < 0) {
        score->partners = 2;
    }
    score->best_share = fmaxf(score->best_share, (float)(trial.observation->value / baseline));
    if (score->fast < FAST_TO_CLEAR)
        APPEND(trials->each, trials->count, trial);
}

// By part, with the quiet ones first, and then by value.
static int compare_trials(const void *left, const void *right)
{
    const struct slow_trial *a = left, *b = right;
    const struct observation *x = a->observation, *y = b->observation;
    if (a->score != b->score)
        return a->score < b->score ? -1 : 1;
    return x->quiet != y->quiet ? y->quiet - x->quiet
                                : (x->value > y->value) - (x->value < y->value);
}

// Of a part's quiet trials, if it has any, since congestion spoils the others.
static void find_medians(const struct scoreboard *scoreboard, struct slow_trials trials)
{
    if (trials.each)
        qsort(trials.each, trials.count, sizeof *trials.each, compare_trials);
    for (size_t first = 0, end = 0; first < trials.count; first = end) {
        const struct slow_trial *own = &trials.each[first];
        size_t alike = 0;
        for (; end < trials.count && trials.each[end].score == own->score; end++)
            alike += trials.each[end].observation->quiet == own->observation->quiet;
        own->score->median = own[alike / 2].observation->value;
        own->score->expected = scoreboard->baselines[own[alike / 2].observation->class];
    }
}

static void count_slow(struct scoreboard *scoreboard, const struct observations *observations)
{
    int *excess = find_disturbance(scoreboard, observations);
    struct slow_trials trials = {0};
    EACH (observation, observations) {
        int from = observation->from, to = observation->to;
        double baseline = scoreboard->baselines[observation->class];
        if (excess[observation->round] > 0 ||
            scoreboard_is_fast(scoreboard, observation->class, observation->value))
            continue;
        if (from == to || is_good(scoreboard, to, WAY_IN))
            count_slow_trial(&trials,
                             (struct slow_trial){&scoreboard->scores[from][WAY_OUT], observation},
                             from == to ? -1 : to, baseline);
        if (from == to || is_good(scoreboard, from, WAY_OUT))
            count_slow_trial(&trials,
                             (struct slow_trial){&scoreboard->scores[to][WAY_IN], observation},
                             from == to ? -1 : from, baseline);
    }
    find_medians(scoreboard, trials);
    free(trials.each);
    free(excess);
}

struct scoreboard scoreboard_build(const struct observations *observations, int parts, int classes,
                                   double tolerance, double baseline)
{
    struct scoreboard scoreboard = {.scores = allocate((size_t)parts, sizeof *scoreboard.scores),
                                    .parts = parts,
                                    .given_baseline = baseline > 0,
                                    .baselines = NEW(double, classes)};
    double *scratch = NEW(double, observations->count);
    scoreboard.noise = find_noise(observations, scratch);
    scoreboard.tolerance = fmax(tolerance, fmin(3 * scoreboard.noise, 0.5));
    for (int class = 0; class < classes; class ++)
        scoreboard.baselines[class] =
            baseline > 0 ? baseline : find_baseline(&scoreboard, observations, class, scratch);
    free(scratch);
    count_fast(&scoreboard, observations);
    count_slow(&scoreboard, observations);
    return scoreboard;
}

void scoreboard_free(struct scoreboard *scoreboard)
{
    free(scoreboard->scores);
    free(scoreboard->baselines);
}

int scoreboard_outstanding(const struct scoreboard *scoreboard)
{
    int parts = 0;
    for (int part = 0; part < scoreboard->parts; part++)
        parts += scoreboard->scores[part][WAY_OUT].outstanding >= SLOW_TO_BLAME;
    return parts;
}

void scoreboard_clear(struct scoreboard *scoreboard, int part)
{
    for (enum way way = 0; way < WAY_COUNT; way++)
        scoreboard->scores[part][way] =
            (struct part_score){.seen = FAST_TO_CLEAR, .fast = FAST_TO_CLEAR};
}

static int trials_to_prove(double slow_share, double parts)
{
    return (int)fmax(SLOW_TO_BLAME, ceil(log(FALSE_BLAME / parts) / log(slow_share)));
}

int scoreboard_trials_to_prove(const struct scoreboard *scoreboard, double parts)
{
    return trials_to_prove(scoreboard->max_slow_share, parts);
}

enum health scoreboard_way(const struct scoreboard *scoreboard, int part, enum way way)
{
    const struct part_score *score = &scoreboard->scores[part][way];
    if (score->seen == 0 || is_good(scoreboard, part, way))
        return score->seen ? HEALTH_GOOD : HEALTH_UNSEEN;
    // Only noise as deep as the part's least loss could explain it, so a large loss needs few
    // trials.
    double noise =
        scoreboard->max_shares_below[score->best_share < 0.5 ? step_of(score->best_share) + 2
                                                             : LOSS_STEPS];
    bool proven =
        score->partners > 1 &&
        score->slow >= trials_to_prove(noise, WAY_COUNT * scoreboard->parts) + 2 * score->fast;
    return proven ? HEALTH_SLOW : HEALTH_DOUBTFUL;
}

enum health scoreboard_health(const struct scoreboard *scoreboard, int part)
{
    enum health out = scoreboard_way(scoreboard, part, WAY_OUT),
                in = scoreboard_way(scoreboard, part, WAY_IN);
    return out > in ? out : in;
}
