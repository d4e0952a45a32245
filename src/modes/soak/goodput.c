#include "modes/soak/goodput.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "stats/histogram.h"
#include "stats/majority.h"

#define CANDIDATE_GROWTH 1.25
#define FAST_SHARE 0.2 // of the operations, which are enough to set the baseline
#define MIN_SLEEP 1e-3 // seconds
// Windows; and operations, from which their fastest fifth is known.
enum { FIRST_CANDIDATE = 4, MAX_CANDIDATES = 96, ENOUGH_FOR_MODE = 100 };

// A baseline, as the first `windows` of a draw give it.
struct candidate {
    double windows;
    double samples;      // the windows that it rests on
    double median, mean; // seconds for an operation
};

struct op_sums {
    double ops, op_seconds, seconds; // without stalls
};

struct load_work {
    double least_gap; // between operations
    struct histogram times;
    struct op_sums all, window;
    double paced; // the sum of seconds over the time of an operation in them
    double windows;
    struct candidate candidates[MAX_CANDIDATES];
    int candidate_count;
};

struct draw_work {
    struct load_work *loads;
    double seconds, stalled;
    double speed, margin; // of the last window that had a load which sets the level
    struct level_error error;
};

void work_add(struct work *sum, const struct work *more)
{
    sum->seconds += more->seconds;
    sum->done += more->done;
    sum->margin += more->margin;
    majority_vote(&sum->straggler, &sum->lead, more->straggler, more->lead);
}

int work_straggler(const struct work *work)
{
    double lost = work->seconds - work->done;
    return lost > 0 && work->lead > lost / 2 ? work->straggler : NOBODY;
}

static struct draw_work *draw_new(const struct load_set *load_set)
{
    struct draw_work *draw = NEW(struct draw_work, 1);
    *draw = (struct draw_work){.loads = NEW(struct load_work, load_set->count), .speed = 1};
    return draw;
}

static void draw_free(struct draw_work *draw)
{
    if (draw)
        free(draw->loads);
    free(draw);
}

struct goodput goodput_new(const struct load_set *load_set, double tolerance)
{
    struct draw_work *first = draw_new(load_set);
    return (struct goodput){
        .load_set = load_set, .tolerance = tolerance, .first = first, .present = first};
}

void goodput_free(struct goodput *goodput)
{
    draw_free(goodput->first);
    draw_free(goodput->later);
}

static double stall_in(double seconds, double usual, double least)
{
    return seconds - usual >= fmax(least, usual) ? seconds - usual : 0;
}

// Verification takes longer on a busy CPU, so a short delay counts only if one rank slept through
// it.
static double stall_before(const struct op_sample *sample, double usual_gap)
{
    double gap = sample->cycle - sample->slowest;
    bool slept = op_sample_straggler(&(struct op_sample){.asleep = sample->asleep},
                                     fmax(gap - usual_gap, MIN_SLEEP)) != NOBODY;
    return stall_in(gap, usual_gap, slept ? MIN_SLEEP : MIN_STALL);
}

void goodput_add(struct goodput *goodput, size_t load, const struct op_sample *sample,
                 const struct outliers *usual)
{
    struct load_work *work = &goodput->present->loads[load];
    bool is_known = outliers_are_known(usual);
    double gap = fmax(usual->cycle.median - usual->time.median, 1e-9);
    if (is_known && (work->least_gap == 0 || gap < work->least_gap))
        work->least_gap = gap;
    double inside = is_known ? stall_in(sample->slowest, usual->time.median, MIN_STALL) : 0;
    // The usual gap would follow a delay that comes between most operations.
    double between = is_known ? stall_before(sample, work->least_gap) : 0;
    goodput->window.seconds += sample->cycle;
    goodput->window_stalled += inside + between;

    double delay = sample->slowest - usual->time.median + between;
    int straggler = is_known && delay > MIN_SPIKE ? op_sample_straggler(sample, delay) : NOBODY;
    if (straggler != NOBODY)
        majority_vote(&goodput->window.straggler, &goodput->window.lead, straggler, delay);
    if (!goodput->load_set->loads[load].sets_level)
        return;
    histogram_add(&work->times, sample->slowest);
    work->window.ops++;
    work->window.op_seconds += sample->slowest - inside;
    work->window.seconds += sample->cycle - inside - between;
}

// Where most operations are slow, the fast ones show what the cluster can do. A normal median lies
// as far above the 20th percentile as the 5th lies below it.
static double median_of_fast_mode(const struct histogram *times, double tolerance)
{
    double median = histogram_quantile(times, 0.5);
    if (times->count < ENOUGH_FOR_MODE)
        return median;
    double fast =
        2 * histogram_quantile(times, FAST_SHARE) - histogram_quantile(times, FAST_SHARE / 4);
    return fast < (1 - tolerance) * median ? fast : median;
}

// Jitter that was there from the start is part of the baseline, up to half of the tolerance.
static struct candidate candidate_now(const struct load_work *work, double tolerance)
{
    double median = median_of_fast_mode(&work->times, tolerance);
    bool is_of_all = median == histogram_quantile(&work->times, 0.5);
    return (struct candidate){
        work->windows, work->windows * (is_of_all ? 1 : FAST_SHARE), median,
        fmin(work->all.op_seconds / work->all.ops, median / (1 - tolerance / 2))};
}

// Beyond the tolerance noise excuses nothing, or repeated falls would excuse themselves.
static double margin_of(const struct goodput *goodput, const struct draw_work *draw,
                        const struct candidate *candidate)
{
    return fmin(level_error_margin(draw->error, candidate->samples), goodput->tolerance);
}

// The stretch from the draw's start that was most surely fast: all of a steady draw, or what came
// before a loss.
static struct candidate baseline_of(const struct goodput *goodput, const struct draw_work *draw,
                                    size_t load)
{
    const struct load_work *work = &draw->loads[load];
    struct candidate best = candidate_now(work, goodput->tolerance);
    double least = best.mean * (1 + level_error_margin(draw->error, best.samples));
    for (int i = 0; i < work->candidate_count; i++) {
        const struct candidate *each = &work->candidates[i];
        double bound = each->mean * (1 + level_error_margin(draw->error, each->samples));
        best = bound < least ? *each : best;
        least = fmin(bound, least);
    }
    if (goodput->load_set->loads[load].test.bytes < BULK_BYTES)
        best.mean = fmin(work->all.op_seconds / work->all.ops, best.mean / (1 - LATENCY_TOLERANCE));
    return best;
}

// Returns what the window adds to `paced`.
static double close_load_window(struct load_work *work, double tolerance)
{
    double paced = work->window.seconds * work->window.ops / work->window.op_seconds;
    work->paced += paced;
    work->all.ops += work->window.ops;
    work->all.op_seconds += work->window.op_seconds;
    work->all.seconds += work->window.seconds;
    work->window = (struct op_sums){0};
    int count = work->candidate_count;
    double due = count ? CANDIDATE_GROWTH * work->candidates[count - 1].windows : FIRST_CANDIDATE;
    if (++work->windows >= due && count < MAX_CANDIDATES)
        work->candidates[work->candidate_count++] = candidate_now(work, tolerance);
    return paced;
}

struct work goodput_close_window(struct goodput *goodput, const struct changepoint *level)
{
    struct draw_work *draw = goodput->present;
    double seconds = 0, done = 0, margin = 0;
    draw->error = changepoint_error(level);
    for (size_t i = 0; i < goodput->load_set->count; i++) {
        if (!(draw->loads[i].window.op_seconds > 0))
            continue;
        seconds += draw->loads[i].window.seconds;
        double paced = close_load_window(&draw->loads[i], goodput->tolerance);
        struct candidate baseline = baseline_of(goodput, draw, i);
        done += paced * baseline.mean;
        margin += paced * baseline.mean * margin_of(goodput, draw, &baseline);
    }
    draw->speed = seconds > 0 ? done / seconds : draw->speed;
    draw->margin = seconds > 0 ? margin / seconds : draw->margin;
    struct work window = goodput->window;
    work_add(&goodput->closed, &(struct work){.straggler = window.straggler, .lead = window.lead});
    window.done = (window.seconds - goodput->window_stalled) * draw->speed;
    window.margin = (window.seconds - goodput->window_stalled) * draw->margin;
    draw->seconds += window.seconds;
    draw->stalled += goodput->window_stalled;
    goodput->window = (struct work){0};
    goodput->window_stalled = 0;
    return window;
}

static void add_draw(const struct goodput *goodput, const struct draw_work *draw, struct work *sum)
{
    double seconds = 0, done = 0, margin = 0;
    if (!draw)
        return;
    for (size_t i = 0; i < goodput->load_set->count; i++) {
        const struct load_work *work = &draw->loads[i];
        if (work->windows == 0)
            continue;
        struct candidate baseline = baseline_of(goodput, draw, i);
        seconds += work->all.seconds;
        done += work->paced * baseline.mean;
        margin += work->paced * baseline.mean * margin_of(goodput, draw, &baseline);
    }
    double speed = seconds > 0 ? fmin(done / seconds, 1) : 1;
    double running = draw->seconds - draw->stalled;
    sum->seconds += draw->seconds;
    sum->done += running * speed;
    sum->margin += seconds > 0 ? running * fmin(margin / seconds, 1 - speed) : 0;
}

void goodput_new_draw(struct goodput *goodput, bool is_first)
{
    add_draw(goodput, goodput->later, &goodput->closed);
    draw_free(goodput->later);
    goodput->later = is_first ? NULL : draw_new(goodput->load_set);
    goodput->present = is_first ? goodput->first : goodput->later;
}

struct work goodput_total(const struct goodput *goodput)
{
    struct work total = goodput->closed;
    add_draw(goodput, goodput->first, &total);
    add_draw(goodput, goodput->later, &total);
    return total;
}

struct baseline_time goodput_first_time(const struct goodput *goodput, size_t load)
{
    if (goodput->first->loads[load].windows == 0)
        return (struct baseline_time){0};
    struct candidate baseline = baseline_of(goodput, goodput->first, load);
    return (struct baseline_time){baseline.median, margin_of(goodput, goodput->first, &baseline)};
}
