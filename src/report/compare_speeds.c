// Tells a change in speed from noise. doc/report.md states the rules.
#include "report/compare_speeds.h"

#include <math.h>

#include "stats/distributions.h"

#define FALSE_ALARMS 0.05 // of whole comparisons
#define LARGE_BYTES MIB
// Small messages differ by this much between launches, however steady each launch is.
#define LAUNCH_NOISE 0.15
#define GROSS (1.0 / 3)
#define SMALL_GROSS 0.25 // where several small sizes agree

const char *const change_words[] = {"same", "unsure", "better", "WORSE"};

// In log time. A few repeats say little about their scatter, so the sizes beside them help.
static double noise_at(const struct curve_change *curve, size_t at, double chance)
{
    const struct size_change *own = &curve->sizes[at];
    double squares = 0, freedom = 0;
    for (size_t i = at > 0 ? at - 1 : 0; i <= at + 1 && i < curve->count; i++) {
        const struct size_change *size = &curve->sizes[i];
        if (i != at && max_size(size->base.size, own->base.size) / 8 >
                           min_size(size->base.size, own->base.size))
            continue;
        squares += size->base.log_squares + size->new.log_squares;
        freedom += (double)(size->base.repeats + size->new.repeats - 2);
    }
    if (freedom < 4 || own->base.repeats + own->new.repeats == 2)
        return hypot(own->base.interval, own->new.interval);
    double weight = 1 / (double)own->base.repeats + 1 / (double)own->new.repeats;
    return student_t_limit(chance, (size_t)freedom) * sqrt(squares / freedom * weight);
}

// The share of its speed that the slower side lacks, if that is the side that `sign` names.
static double gap_of(const struct size_change *size, double sign)
{
    return -expm1(-sign * (size->base.log_time - size->new.log_time));
}

// How many sizes in a row, around `at`, have such a gap.
static size_t streak(const struct curve_change *curve, size_t at, double sign, double min)
{
    size_t first = at, end = at;
    while (end < curve->count && end < at + 3 && gap_of(&curve->sizes[end], sign) > min)
        end++;
    while (end > at && first > 0 && first + 3 > at && gap_of(&curve->sizes[first - 1], sign) > min)
        first--;
    return end - first;
}

// Without repeats, only its neighbours can confirm a size.
static bool is_confirmed(const struct curve_change *curve, size_t at, double sign, double tolerance)
{
    const struct size_change *size = &curve->sizes[at];
    if (size->base.size < LARGE_BYTES)
        return streak(curve, at, sign, curve->count < 3 ? GROSS : SMALL_GROSS) >=
               min_size(3, curve->count);
    // Nothing larger could confirm the two largest.
    if (at + 2 >= curve->count && streak(curve, curve->count - 1, sign, tolerance) >= 2)
        return true;
    return gap_of(size, sign) > GROSS || streak(curve, at, sign, tolerance) >= 3 ||
           streak(curve, at, sign, 2 * tolerance) >= min_size(2, curve->count);
}

// Whether the noise leaves room for a loss that must not pass unseen.
static bool is_blind(const struct curve_change *curve, size_t at, double tolerance)
{
    const struct size_change *size = &curve->sizes[at];
    double limit = fmax(2 * tolerance, size->base.size < LARGE_BYTES ? SMALL_GROSS : 0);
    double noise = noise_at(curve, at, FALSE_ALARMS);
    double gain = fmax(0, size->base.log_time - size->new.log_time);
    return -expm1(gain - noise) > limit;
}

// For a size that is slower without proof: whether the loss is large, or its neighbours share it.
static bool is_suspect(const struct curve_change *curve, size_t at, double tolerance)
{
    const struct size_change *size = &curve->sizes[at];
    if (size->base.size < LARGE_BYTES)
        return gap_of(size, -1) > 2 * GROSS ||
               streak(curve, at, -1, fmax(LAUNCH_NOISE, tolerance)) >= min_size(3, curve->count);
    return gap_of(size, -1) > 2 * tolerance ||
           streak(curve, at, -1, tolerance) >= min_size(2, curve->count);
}

void judge_changes(struct curve_change *curve, const struct change_params *params,
                   struct doubts *doubts)
{
    size_t blind_sizes = 0;
    for (size_t i = 0; i < curve->count; i++) {
        struct size_change *size = &curve->sizes[i];
        double shift = size->base.log_time - size->new.log_time, sign = shift < 0 ? -1 : 1;
        double noise = noise_at(curve, i, FALSE_ALARMS / (double)params->sizes),
               gap = gap_of(size, sign);
        bool is_large = size->base.size >= LARGE_BYTES;
        if (!is_large && !params->several_launches && noise < LAUNCH_NOISE)
            noise = LAUNCH_NOISE;
        size->change = expm1(shift);
        size->noise = -expm1(-noise);
        bool is_proven =
            isnan(noise) ? is_confirmed(curve, i, sign, params->tolerance) : fabs(shift) > noise;
        bool has_changed = gap > params->tolerance, blind = is_blind(curve, i, params->tolerance);
        size->verdict = has_changed && is_proven ? sign < 0 ? SPEED_WORSE : SPEED_BETTER
                        : has_changed || blind   ? SPEED_UNSURE
                                                 : SPEED_SAME;
        // One odd repeat widens the noise of three sizes, and those around them still tell.
        blind_sizes = blind ? blind_sizes + 1 : 0;
        bool is_unseen = blind_sizes > 3 || (blind && i + 1 == curve->count);
        if (size->verdict != SPEED_UNSURE)
            continue;
        if (sign < 0 && is_suspect(curve, i, params->tolerance))
            doubts->slower++;
        else
            doubts->noisy += is_unseen;
    }
}
