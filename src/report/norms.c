#include "report/norms.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "stats/quantile.h"

#define DEVIATIONS 6   // behind the best quarter, which is over 5 behind the mean
#define PRIOR_WEIGHT 2 // in degrees of freedom
#define GROSS_GAP 0.36 // in log time: a loss of 30%
#define DEEP_GAP 1.39  // four times as slow
enum { STREAK = 3, SAMPLE = 500 };

// Small transfers time the hops and the hosts rather than the links, and vary more between
// launches.
struct size_class {
    double least_loss, usual_scatter;
};

static struct size_class class_of(size_t size, double time_us)
{
    if (size >= 16 * MIB || (size >= MIB && time_us >= 1000))
        return (struct size_class){0.1, 0.04};
    return size >= MIB || time_us >= 1000 ? (struct size_class){0.2, 0.06}
                                          : (struct size_class){0.4, 0.14};
}

double least_telling_loss(size_t size, double time_us)
{
    return class_of(size, time_us).least_loss;
}

// That half spans 1.35 deviations; among few it spans less by chance.
double densest_half_deviation(const double *sorted, size_t count)
{
    size_t half = (count + 1) / 2;
    double span = INFINITY;
    for (size_t i = 0; i + half <= count; i++)
        span = fmin(span, sorted[i + half - 1] - sorted[i]);
    return span / 1.35 * (1 + 8 / (double)count);
}

// A few runs say little about their scatter, so what is usual counts too.
static struct norm norm_of(size_t size, double least_time_us, double *logs, size_t count)
{
    struct size_class class = class_of(size, least_time_us);
    // An even sample tells the norm of thousands, whose sorting would take longer than reading
    // them.
    for (size_t i = 0; count > SAMPLE && i < SAMPLE; i++)
        logs[i] = logs[i * count / SAMPLE];
    count = min_size(count, SAMPLE);
    sort_numbers(logs, count);
    double seen = densest_half_deviation(logs, count), freedom = (double)(count - 2) / 3;
    double variance = (PRIOR_WEIGHT * pow(class.usual_scatter, 2) + freedom * seen * seen) /
                      (PRIOR_WEIGHT + freedom);
    double floor = -log1p(-class.least_loss);
    return (struct norm){size, logs[(count - 1) / 4], fmax(floor, DEVIATIONS * sqrt(variance)),
                         floor};
}

struct norms norms_of(const struct like_curves *like)
{
    struct norms norms = {0};
    size_t *taken = NEW(size_t, like->count);
    double *logs = NEW(double, like->count);
    for (size_t size = 0, next; size != SIZE_MAX; size = next) {
        size_t count = 0;
        double least_time_us = INFINITY;
        next = SIZE_MAX;
        for (size_t i = 0; i < like->count; i++) {
            const struct curve *curve = like->each[i].curve;
            const struct point *point = curve->points + taken[i],
                               *end = curve->points + curve->count;
            if (point < end && point->size == size) {
                logs[count] = point->log_time;
                count += isfinite(point->log_time) != 0;
                least_time_us = fmin(least_time_us, point->time_us);
                point++, taken[i]++;
            }
            next = point < end ? min_size(next, point->size) : next;
        }
        if (count > 1)
            APPEND(norms.each, norms.count, norm_of(size, least_time_us, logs, count));
    }
    free(logs);
    free(taken);
    return norms;
}

// Of two alike, the larger size says more.
static void note(struct lag *lag, enum severity severity, const struct curve *curve,
                 const struct point *point, double gap)
{
    if (severity < lag->severity ||
        (severity == lag->severity && gap < (curve == lag->curve ? 0.8 : 1.2) * lag->gap))
        return;
    lag->severity = severity;
    lag->curve = curve;
    lag->point = point;
    lag->gap = gap;
}

// Among thousands of runs, chance puts two odd figures side by side. It does not make both very
// slow, or repeat them in the other placement.
static void note_dip(struct lag *lag, const struct curve *curve, const struct point *point,
                     double gap, double least_gap)
{
    if (least_gap <= GROSS_GAP)
        return;
    if (least_gap > DEEP_GAP || lag->dip_size == point->size)
        note(lag, SEVERITY_DOUBT, curve, point, gap);
    lag->dip_size = point->size;
}

void lag_add(struct lag *lag, const struct curve *curve, const struct norms *norms, double sign)
{
    if (!same_text(lag->collective, curve->collective))
        lag->slow_at_end = lag->dip_size = 0;
    lag->collective = curve->collective;
    const struct point *last = NULL;
    size_t streak = 0, at = 0;
    double gap = 0, floor = 0;
    for (const struct point *point = curve->points; point < curve->points + curve->count; point++) {
        while (at < norms->count && norms->each[at].size < point->size)
            at++;
        if (at == norms->count || norms->each[at].size != point->size || !isfinite(point->log_time))
            continue;
        last = point;
        double gap_before = gap;
        gap = sign * (point->log_time - norms->each[at].log_time);
        floor = norms->each[at].floor;
        streak = gap > norms->each[at].limit ? streak + 1 : 0;
        if (streak >= STREAK)
            note(lag, SEVERITY_FAULT, curve, point, gap);
        else if (streak == 2)
            note_dip(lag, curve, point, gap, fmin(gap, gap_before));
    }
    lag->slow_at_end += streak;
    // With a single size, a gross loss has to speak for itself.
    if (streak > 0 && (lag->slow_at_end >= 2 || (curve->count == 1 && gap > GROSS_GAP)))
        note(lag, SEVERITY_FAULT, curve, last, gap);
    else if (gap > fmax(GROSS_GAP, floor))
        note(lag, SEVERITY_DOUBT, curve, last, gap);
}
