// Each distance from a new spike to a recent one is tried as a period, by walking back along its
// beats. It counts if chance, at the density of spikes over that stretch, would hardly ever fill
// as many beats in all the trials made so far.
#include "stats/periodicity.h"

#include <math.h>

#include "base/alloc.h"
#include "stats/distributions.h"
#include "stats/majority.h"
#include "stats/quantile.h"

enum { CANDIDATES = 64, MAX_BEATS = 48, MIN_SPIKES = 6 };

// The chance of a false finding, each time that the number of trials grows e-fold.
static const double RISK = 1e-5;

// One subset, read from its newest onset backwards.
struct view {
    const struct periodicity_onset *onsets;
    uint64_t newest, mask;
    int count;
    double jitter;
};

// The beats before the newest spike, which is beat 0.
struct chain {
    double period;
    int beats, hits;          // without beat 0
    int backs[MAX_BEATS + 1]; // each beat's onset, or -1
};

static size_t first_onset(int subset)
{
    return subset == 0 ? 0
                       : PERIODICITY_MAIN_ONSETS + (size_t)(subset - 1) * PERIODICITY_SIDE_ONSETS;
}

static uint64_t capacity_of(int subset)
{
    return subset == 0 ? PERIODICITY_MAIN_ONSETS : PERIODICITY_SIDE_ONSETS;
}

static struct view view_of(const struct periodicity *periodicity, int subset)
{
    uint64_t onsets = periodicity->subsets[subset].onsets, capacity = capacity_of(subset);
    return (struct view){periodicity->onsets + first_onset(subset), onsets - 1, capacity - 1,
                         (int)(onsets < capacity ? onsets : capacity), periodicity->jitter};
}

static const struct periodicity_onset *onset_at(const struct view *view, int back)
{
    return &view->onsets[(view->newest - (uint64_t)back) & view->mask];
}

static double position_at(const struct view *view, int back)
{
    return onset_at(view, back)->position;
}

// How far from its beat a spike may lie. Timers that sleep between rounds slip with the period.
static double slack_of(double jitter, double period)
{
    return jitter > 0 ? 1.5 * jitter + period / 1000 : 0.25;
}

// Of a beat, in positions.
static double width_of(double jitter, double period)
{
    return jitter > 0 ? 2 * slack_of(jitter, period) : 1;
}

// The onset within `slack` of `position`, or -1.
static int find_onset(const struct view *view, double position, double slack)
{
    int back = 0;
    for (int left = view->count; left > 1; left -= left / 2)
        back += position_at(view, back + left / 2) >= position ? left / 2 : 0;
    double miss = fabs(position_at(view, back) - position);
    if (back + 1 < view->count && position - position_at(view, back + 1) < miss)
        miss = position - position_at(view, ++back);
    return miss <= slack ? back : -1;
}

// Walks back until too many beats are missing, and ends on a hit.
static void walk(const struct view *view, int first, struct chain *chain)
{
    double now = position_at(view, 0), last = position_at(view, first);
    chain->period = now - last;
    chain->beats = chain->hits = 1;
    chain->backs[0] = 0;
    chain->backs[1] = first;
    double slack = slack_of(view->jitter, chain->period);
    for (int beat = 2; beat <= MAX_BEATS; beat++) {
        int gap = beat - chain->beats;
        int back = chain->backs[beat] = find_onset(view, last - gap * chain->period, slack);
        if (back >= 0) {
            last = position_at(view, back);
            chain->period = (now - last) / beat;
            chain->beats = beat;
            chain->hits++;
        } else if (gap > 3 || beat - chain->hits > 1 + chain->hits / 2) {
            return;
        }
    }
}

static double spikes_in(const struct view *view, const struct chain *chain)
{
    return onset_at(view, 0)->ordinal - onset_at(view, chain->backs[chain->beats])->ordinal;
}

static double slots_in(const struct view *view, const struct chain *chain)
{
    return chain->beats * chain->period / width_of(view->jitter, chain->period);
}

// The chance that the stretch's spikes, shuffled, fill as many beats. The first hit is no
// evidence, since it defines the period.
static double chance_of_chain(const struct view *view, const struct chain *chain)
{
    double spikes = spikes_in(view, chain), slots = slots_in(view, chain), chance = 1;
    if (spikes >= slots)
        return 1;
    for (int i = 1; i < chain->hits; i++)
        chance *= (spikes - i) / (slots - i) * (chain->beats - i) / i;
    return chance;
}

// Whether every `step`th beat carries the chain, as when 150 is tried and the period is 300.
static bool is_carried(const struct chain *chain, int step, double background)
{
    for (int phase = 0; phase < step; phase++) {
        int tries = 0, hits = 0;
        for (int beat = 0; beat <= chain->beats; beat++) {
            tries += beat % step != phase;
            hits += beat % step != phase && chain->backs[beat] >= 0;
        }
        if (hits < 3 || 2 * hits < tries || binomial_tail(hits, tries, background) > 1e-3)
            return true;
    }
    return false;
}

// Whether spikes also fall between the beats, as when 600 is tried and the period is 300.
static bool is_divided(const struct view *view, const struct view *among, const struct chain *chain,
                       int parts)
{
    double part = chain->period / parts, slack = slack_of(view->jitter, chain->period);
    double oldest = position_at(among, among->count - 1);
    int tries = 0, hits = 0;
    double position = 0;
    for (int beat = 0; beat <= chain->beats; beat++) {
        int back = chain->backs[beat];
        position = back >= 0 ? position_at(view, back) : position - chain->period;
        for (int i = 1; i < parts && position - i * part >= oldest; i++, tries++)
            hits += find_onset(among, position - i * part, slack) >= 0;
    }
    // A few hits in a short chain are reason to wait for more.
    if (parts == 2 && tries < 20 && 9 * hits >= tries)
        return hits > 0;
    return hits >= 2 && 3 * hits >= tries;
}

// Whether spikes often follow each other at `distance`, in any phase. This sees a shorter period
// whose beats happen to be missing along the chain.
static bool is_common(const struct view *view, double distance, int min)
{
    int count = view->count < PERIODICITY_SIDE_ONSETS ? view->count : PERIODICITY_SIDE_ONSETS,
        pairs = 0;
    double slack = slack_of(view->jitter, distance), width = width_of(view->jitter, distance);
    // Bursts make short distances common.
    if (distance < 20 * width)
        return false;
    for (int back = 0; back < count; back++)
        pairs += find_onset(view, position_at(view, back) - distance, slack) >= 0;
    double expected = count * count * width / (position_at(view, 0) - position_at(view, count - 1));
    return pairs >= min + expected + 4 * sqrt(expected);
}

static bool is_fundamental(const struct view *view, const struct view *all,
                           const struct chain *chain)
{
    static const int primes[] = {2,  3,  5,  7,  11, 13, 17, 19, 23, 29, 31, 37, 41,
                                 43, 47, 53, 59, 61, 67, 71, 73, 79, 83, 89, 97};
    for (size_t i = 0; i < COUNT_OF(primes); i++) {
        if (view->jitter == 0 && fmod(chain->period, primes[i]) != 0)
            continue;
        double part = chain->period / primes[i];
        if (part < 2 * width_of(view->jitter, chain->period))
            break;
        if (is_divided(view, view, chain, primes[i]) || is_common(all, part, chain->hits / 4))
            return false;
        // The subset may hold only some of the train, but a crowd of spikes divides any period.
        double span = position_at(all, 0) - position_at(all, all->count - 1);
        if (all->count * width_of(all->jitter, chain->period) < span / 5 &&
            is_divided(view, all, chain, primes[i]))
            return false;
    }
    return true;
}

// A multiple of a reported period, or its half, which two trains can fake between them.
static bool is_known(const struct periodicity *periodicity, double period)
{
    for (int i = 0; i < periodicity->period_count; i++) {
        double known = periodicity->periods[i], times = rint(period / known);
        double slack = slack_of(periodicity->jitter, known);
        double error = periodicity->jitter > 0 ? slack * (1 + times / 4) : slack;
        if (fabs(period - times * known) <= error || fabs(2 * period - known) <= 2 * slack)
            return true;
    }
    return false;
}

static struct periodic_spike describe(const struct view *view, const struct chain *chain)
{
    double sizes[MAX_BEATS + 1];
    int ranks[MAX_BEATS + 1], count = 0;
    for (int beat = 0; beat <= chain->beats; beat++) {
        if (chain->backs[beat] < 0)
            continue;
        sizes[count] = onset_at(view, chain->backs[beat])->size;
        ranks[count++] = onset_at(view, chain->backs[beat])->rank;
    }
    int leader = 0, votes = 0;
    double lead = 0;
    for (int i = 0; i < count; i++)
        majority_vote(&leader, &lead, ranks[i], 1);
    for (int i = 0; i < count; i++)
        votes += ranks[i] == leader;
    return (struct periodic_spike){chain->period, quantile(sizes, (size_t)count, 0.5), count,
                                   2 * votes > count ? leader : -1};
}

enum trial { NO_PERIOD, A_MULTIPLE, A_PERIOD };

static enum trial try_period(const struct periodicity *periodicity, const struct view *view,
                             int first, struct periodic_spike *found)
{
    struct chain chain;
    if (is_known(periodicity, position_at(view, 0) - position_at(view, first)))
        return NO_PERIOD;
    walk(view, first, &chain);
    if (chain.hits + 1 < MIN_SPIKES || chance_of_chain(view, &chain) * periodicity->trials > RISK)
        return NO_PERIOD;
    double background = (spikes_in(view, &chain) - chain.hits + 1) / slots_in(view, &chain);
    if (is_carried(&chain, 2, background) || is_carried(&chain, 3, background))
        return NO_PERIOD;
    struct view all = view_of(periodicity, 0);
    if (is_known(periodicity, chain.period) || !is_fundamental(view, &all, &chain))
        return A_MULTIPLE;
    *found = describe(view, &chain);
    return A_PERIOD;
}

// Tries only periods whose last three beats are all there, which one pass over the subset finds.
static bool search(struct periodicity *periodicity, int subset, struct periodic_spike *found)
{
    struct view view = view_of(periodicity, subset);
    double now = position_at(&view, 0), shortest = view.jitter > 0 ? 25 * view.jitter : 3;
    // Further back, the subset is too short to hold the evidence.
    int candidates = subset == 0 ? CANDIDATES : PERIODICITY_SIDE_ONSETS / 8;
    for (int first = 1, second = 2; first <= candidates && second < view.count; first++) {
        double period = now - position_at(&view, first), slack = slack_of(view.jitter, period);
        while (second < view.count && position_at(&view, second) > now - 2 * period + slack)
            second++;
        periodicity->trials++;
        if (second == view.count || position_at(&view, second) < now - 2 * period - slack ||
            period < shortest)
            continue;
        // After one multiple come only more, each a long walk.
        enum trial trial = try_period(periodicity, &view, first, found);
        if (trial != NO_PERIOD)
            return trial == A_PERIOD;
    }
    return false;
}

// False if the spike only continues a burst.
static bool keep(struct periodicity *periodicity, int number, struct periodicity_onset onset)
{
    struct periodicity_subset *subset = &periodicity->subsets[number];
    double adjacent = periodicity->jitter > 0 ? 2 * periodicity->jitter : 1;
    bool is_first = subset->onsets == 0 || onset.position - subset->last > adjacent;
    subset->last = onset.position;
    onset.ordinal = subset->spikes++;
    if (is_first)
        periodicity->onsets[first_onset(number) + subset->onsets++ % capacity_of(number)] = onset;
    return is_first;
}

struct periodicity periodicity_new(double jitter)
{
    return (struct periodicity){.jitter = jitter};
}

bool periodicity_add(struct periodicity *periodicity, double position, double size, int rank,
                     struct periodic_spike *found)
{
    // Each size subset spans two octaves, so sizes within a factor of two always share one.
    int octave = 0;
    frexp(isfinite(size) ? size : 0, &octave);
    octave += 100 * PERIODICITY_SIZE_SUBSETS;
    int subsets[] = {0, 1 + octave % PERIODICITY_SIZE_SUBSETS,
                     1 + (octave + 1) % PERIODICITY_SIZE_SUBSETS,
                     1 + PERIODICITY_SIZE_SUBSETS + rank % PERIODICITY_RANK_SUBSETS};
    bool is_found = false;
    for (int i = 0; i < (rank < 0 ? 3 : 4); i++)
        if (keep(periodicity, subsets[i], (struct periodicity_onset){position, size, rank, 0}) &&
            !is_found && periodicity->period_count < PERIODICITY_PERIODS)
            is_found = search(periodicity, subsets[i], found);
    if (is_found)
        periodicity->periods[periodicity->period_count++] = found->period;
    return is_found;
}
