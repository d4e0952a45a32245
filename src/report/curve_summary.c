// What a curve comes to: its latency, its plateau, and its cliffs.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "report/run.h"
#include "stats/growth.h"
#include "stats/quantile.h"

#define CLIFF 0.7        // of the size before
#define SLOW_REPEAT 0.85 // of the mean

// Logs round a small message's busbw to 0.00, and keep more digits of its time.
static double speed_of(const struct point *point)
{
    return (double)point->size / point->time_us;
}

static double depth_of(const struct cliff *cliff)
{
    return cliff->to_busbw / cliff->from_busbw;
}

static void add_cliff(struct curve_summary *summary, struct cliff cliff)
{
    size_t at = summary->cliff_count;
    if (at < COUNT_OF(summary->cliffs)) {
        summary->cliffs[summary->cliff_count++] = cliff;
        return;
    }
    for (size_t i = at = 0; i < summary->cliff_count; i++)
        at = depth_of(&summary->cliffs[i]) > depth_of(&summary->cliffs[at]) ? i : at;
    if (depth_of(&cliff) < depth_of(&summary->cliffs[at]))
        summary->cliffs[at] = cliff;
}

static void find_cliffs(struct curve_summary *summary, const struct curve *curve)
{
    for (const struct point *to = curve->points + 1; to < curve->points + curve->count; to++) {
        const struct point *from = to - 1;
        if (speed_of(to) < CLIFF * speed_of(from) && to->max_busbw < from->min_busbw)
            add_cliff(summary, (struct cliff){from->size, to->size, from->busbw, to->busbw});
    }
}

// The median of the last two doublings, so that neither one odd size nor a cache's peak counts.
static void find_plateau(struct curve_summary *summary, const struct curve *curve)
{
    const struct point *last = &curve->points[curve->count - 1], *half = last;
    while (half > curve->points && half->size > last->size / 2)
        half--;
    summary->still_rising =
        is_still_rising(last->busbw / half->busbw, (double)last->size / (double)half->size);
    double *rates = NEW(double, curve->count);
    size_t count = 0;
    for (const struct point *point = curve->points; point <= last; point++)
        if (point->size >= last->size / 4 && !isnan(point->busbw))
            rates[count++] = point->busbw;
    summary->plateau_size = last->size;
    summary->plateau_busbw =
        summary->still_rising || count < 3 ? last->busbw : quantile(rates, count, 0.5);
    summary->plateau_ceiling = last->ceiling_busbw;
    summary->slowest_busbw = last->min_busbw < SLOW_REPEAT * last->busbw ? last->min_busbw : NAN;
    free(rates);
}

struct curve_summary curve_summarise(const struct curve *curve)
{
    struct curve_summary summary = {
        .latency_us = NAN, .plateau_busbw = NAN, .plateau_ceiling = NAN, .slowest_busbw = NAN};
    if (curve->count == 0)
        return summary;
    summary.latency_size = curve->points->size;
    summary.latency_us = curve->points->time_us;
    find_plateau(&summary, curve);
    find_cliffs(&summary, curve);
    size_t half = 0;
    while (half < curve->count && !(curve->points[half].busbw >= summary.plateau_busbw / 2))
        half++;
    // It is known only between two sizes that are near each other.
    if (half > 0 && half < curve->count &&
        curve->points[half].size / 16 <= curve->points[half - 1].size)
        summary.half_size = curve->points[half].size;
    return summary;
}
