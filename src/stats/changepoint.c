// Two tests decide that the level has moved: the newest samples against the level just before
// them, and the running means against the level last reported. Only then does the shape of the
// history say whether it was a step, and when.
#include "stats/changepoint.h"

#include <math.h>

#include "base/alloc.h"
#include "stats/quantile.h"

enum {
    FIRST_SAMPLES = 4,
    SMOOTH_MEMORY = 16,
    SLOW_MEMORY = 128,
    NOISE_MEMORY = 128,
    WANDER_MEMORY = 4096,
    WANDER_LAG = 100,
    DIP_MEMORY = 2048,
    YOUNG = 12,
    LEARNING_SECONDS = 180,
    RISE_SECONDS = 900,
    RISE_SAMPLES = 64,
};

// Standard errors that a week of noise does not reach, and the like as a probability.
static const double SURE = 5.5, RARE = 1e-7;

enum { DOWN = -1, UP = 1 }; // a direction, which is also a factor

// libm's fmin and fmax are calls, and these run dozens of times for each sample.
static double lesser(double a, double b)
{
    return a < b ? a : b;
}

static double greater(double a, double b)
{
    return a > b ? a : b;
}

static double clamp(double value, double low, double high)
{
    return lesser(greater(value, low), high);
}

static int at_most(int64_t count, int limit)
{
    return count < limit ? (int)count : limit;
}

static size_t slot(const struct changepoint *level, int back)
{
    return (size_t)(level->count - 1 - back) % CHANGEPOINT_HISTORY;
}

// 0 is the newest.
static const struct changepoint_sample *past(const struct changepoint *level, int back)
{
    return &level->history[slot(level, back)];
}

static double median_of(const struct changepoint *level, int back, int count)
{
    double values[CHANGEPOINT_HISTORY];
    for (int i = 0; i < count; i++)
        values[i] = past(level, back + i)->value;
    return quantile(values, (size_t)count, 0.5);
}

// What noise is relative to. The floor keeps a dead link from dividing by zero.
static double scale_of(const struct changepoint *level, double value)
{
    return greater(value, level->baseline / 20);
}

// Between neighbours, so that neither steps nor drift count.
static double white_noise(const struct changepoint *level)
{
    return 0.9 * level->scatter;
}

// Widened while it rests on few samples.
static double wary_noise(const struct changepoint *level)
{
    return white_noise(level) * (1 + 8 / (double)level->count);
}

// The variance of the slow swings that averaging does not remove: what `smooth` shows beyond the
// white noise left in it. Taken from a while ago, or a loss would widen its own threshold.
static double wander_variance(const struct changepoint *level)
{
    double noise = white_noise(level);
    if (level->count <= FIRST_SAMPLES)
        return 0;
    int delay = level->count > WANDER_LAG
                    ? at_most((level->count - WANDER_LAG) / 2, CHANGEPOINT_HISTORY - 2)
                    : 0;
    // Twice what white noise leaves, since `bend` itself is a rough estimate.
    double excess = past(level, 1 + delay)->bend / 4 - 0.1 * noise * noise;
    // A short series has not shown its largest swings yet.
    return greater(0, excess) * (1 + 200 / (double)level->count);
}

static void learn_wander(struct changepoint *level)
{
    int lag = at_most((level->age - 1) / 2, WANDER_LAG);
    if (lag < FIRST_SAMPLES)
        return;
    // A second difference, in which a steady drift cancels.
    double bend = (level->smooth - 2 * past(level, lag)->smooth + past(level, 2 * lag)->smooth) /
                  scale_of(level, level->smooth);
    // Bounded, or a step that is not yet reported would hide itself.
    double max =
        6 * level->bend + level->scatter * level->scatter * (1 + 400 / (double)level->count);
    level->bend +=
        (lesser(bend * bend, max) - level->bend) / at_most(++level->bend_count, WANDER_MEMORY);
}

static void learn_sway(struct changepoint *level)
{
    double reach = 3 * (level->scatter + sqrt(greater(0, level->sway)));
    double product =
        clamp(past(level, 0)->offset, -reach, reach) * clamp(past(level, 1)->offset, -reach, reach);
    level->sway += (product - level->sway) / at_most(level->count, WANDER_MEMORY);
}

static void follow(struct changepoint *level)
{
    struct changepoint_sample *sample = &level->history[slot(level, 0)];
    double scale = scale_of(level, level->smooth);
    double reach = greater(2.5 * level->scatter, level->tolerance / 2);
    double jump = fabs(sample->value - past(level, 1)->value) / scale;
    // The first estimate may be far too low, and must be able to grow quickly.
    jump = lesser(jump, level->count < SMOOTH_MEMORY ? 2 * reach : reach);
    level->scatter += (jump - level->scatter) / at_most(level->count - 1, NOISE_MEMORY);
    sample->offset = (sample->value - level->smooth) / scale;
    double tamed = level->smooth + scale * clamp(sample->offset, -reach, reach);
    level->smooth += (tamed - level->smooth) / at_most(level->age, SMOOTH_MEMORY);
    level->slow += (tamed - level->slow) / at_most(level->age, SLOW_MEMORY);
    sample->smooth = level->smooth;
    learn_wander(level);
    learn_sway(level);
    double dip = -greater(level->tolerance, 4 * level->scatter);
    level->dips *= 1 - 1.0 / DIP_MEMORY;
    level->dips += sample->offset < dip && past(level, 1)->offset >= dip;
}

// Leaves out the very first sample, which may be warm-up.
static void start(struct changepoint *level)
{
    double middle = median_of(level, 0, FIRST_SAMPLES - 1), gaps[FIRST_SAMPLES - 1];
    if (middle <= 0) {
        level->count = level->age = 0;
        return;
    }
    for (int i = 0; i < FIRST_SAMPLES; i++)
        level->history[i].smooth = middle;
    for (int i = 0; i < FIRST_SAMPLES - 1; i++) {
        level->early[level->early_count++] = past(level, i)->value;
        gaps[i] = fabs(past(level, i)->value - past(level, i + 1)->value) / middle;
    }
    sort_numbers(gaps, COUNT_OF(gaps));
    level->scatter = lesser(gaps[1], 4 * gaps[0] + level->tolerance / 2);
    level->baseline = level->first_baseline = level->smooth = level->slow = level->held = middle;
    level->started = level->held_at = level->near_at = past(level, FIRST_SAMPLES - 1)->t;
}

static void refine_baseline(struct changepoint *level, double t, double value)
{
    level->early[level->early_count++] = value;
    level->is_baseline_final =
        level->early_count == CHANGEPOINT_EARLY ||
        (level->early_count >= SMOOTH_MEMORY && t - level->started > LEARNING_SECONDS);
    double middle = quantile(level->early, (size_t)level->early_count, 0.5);
    // Until the end a lucky spell could hold the majority.
    double max = level->first_baseline * (1 + level->tolerance / 2 + 2 * white_noise(level));
    // So could a loss that is yet to be reported.
    double min = level->first_baseline * (1 - level->tolerance / 2 - 2 * white_noise(level));
    if (middle > 0)
        level->baseline = level->is_baseline_final ? middle : clamp(middle, min, max);
}

// Only to the least that a long spell has kept up.
static void raise_baseline(struct changepoint *level, double t)
{
    if (level->smooth <= level->baseline) {
        level->rise_count = 0;
        return;
    }
    if (level->rise_count++ == 0) {
        level->rise_since = t;
        level->rise_least = level->smooth;
    }
    level->rise_least = lesser(level->rise_least, level->smooth);
    if (level->rise_count >= RISE_SAMPLES && t - level->rise_since >= RISE_SECONDS) {
        level->baseline = level->rise_least;
        level->rise_count = 0;
    }
}

// A loss ends above this. The distance from the held level is the hysteresis.
static double recovery_line(const struct changepoint *level)
{
    double tolerance = level->tolerance * level->baseline;
    return greater(level->baseline - 0.9 * tolerance, level->held + 0.4 * tolerance);
}

// What the series must pass for an event.
static double line_of(const struct changepoint *level, int direction)
{
    double line = level->held + direction * level->tolerance * level->baseline;
    return direction == UP ? lesser(line, recovery_line(level)) : line;
}

// Whether this series strays by `offset` so often that `hits` of `run` samples prove nothing.
static bool is_habit(const struct changepoint *level, double offset, int run, int hits)
{
    int known = at_most(level->count, CHANGEPOINT_HISTORY), strays = 0;
    for (int back = run; back < known; back++)
        strays += past(level, back)->offset / offset > 0.7;
    // A stall may spoil two windows, and is no habit yet.
    double rate = strays > 2 ? (double)strays / (known - run) : 0, chance = 1;
    for (int i = 0; i < hits; i++)
        chance *= rate * (run - i) / (i + 1);
    return chance > RARE;
}

// In a young series an unreported step passes for noise and wander, and so hides itself.
static double widest_margin(const struct changepoint *level, int run)
{
    if (run < 3 || level->is_baseline_final)
        return INFINITY;
    return run < 7 ? 0.5 : greater(1.5 * level->tolerance, 3 * white_noise(level));
}

// Whether the last `run` samples lie past the line, and clearly apart from those before them.
static bool has_jumped(const struct changepoint *level, int direction, int run)
{
    double before = past(level, run)->smooth, noise = wary_noise(level);
    before = direction == DOWN ? lesser(before, level->held) : before;
    // A short run must be unanimous, which is stronger evidence than a median.
    bool is_short = run <= 4;
    double variance =
        noise * noise * ((is_short ? 0.8 : 1.6) / run + 1.0 / at_most(level->age - run, 31));
    // A rise blames nobody, and so needs less proof.
    double errors =
        (direction == UP ? 0.7 * SURE : SURE) *
        sqrt(variance + wander_variance(level) + greater(0, level->sway - noise * noise / 8));
    errors = lesser(errors, widest_margin(level, run));
    // A loss that has only just been reported is taken back on less evidence.
    if (direction == UP && level->age < YOUNG &&
        lesser(past(level, 0)->value, past(level, 1)->value) > recovery_line(level))
        return true;
    // Where dips are common, two meet now and then.
    if (direction == DOWN && run == 2 && level->dips > 5)
        return false;
    double scale = scale_of(level, before), line = line_of(level, direction);
    double limit = direction * greater(direction * line, direction * before + errors * scale);
    int hits = 0;
    double nearest = INFINITY;
    for (int back = 0; back < run; back++) {
        double beyond = direction * (past(level, back)->value - limit);
        hits += beyond > 0;
        nearest = beyond > 0 ? lesser(nearest, beyond) : nearest;
    }
    if (hits < (is_short ? run : run / 2 + 1))
        return false;
    return !is_habit(level, (limit + direction * nearest - before) / scale, run, hits);
}

// These two give the new level, or NAN.
static double sudden_move(const struct changepoint *level, int direction)
{
    static const int runs[] = {2, 3, 4, 7, 11, 17, 27, 43};
    double line = line_of(level, direction);
    if (direction * (past(level, 0)->value - line) <= 0 ||
        direction * (past(level, 1)->value - line) <= 0)
        return NAN;
    for (size_t i = 0; i < COUNT_OF(runs) && runs[i] < level->age; i++)
        if (has_jumped(level, direction, runs[i]))
            return median_of(level, 0, runs[i] > 4 ? runs[i] : runs[i] - 1);
    return NAN;
}

static double slow_move(const struct changepoint *level, int direction, double mean, int memory)
{
    double beyond = direction * (mean - line_of(level, direction));
    if (beyond <= 0 || level->age < SMOOTH_MEMORY)
        return NAN;
    double noise = wary_noise(level), wander = wander_variance(level);
    double variance = noise * noise / at_most(level->age, 2 * memory);
    double scale = scale_of(level, mean);
    if (beyond < (4 * sqrt(variance) + sqrt(wander) / 2) * scale)
        return NAN;
    // The held level is an estimate too. Health needs no such proof.
    double error = sqrt(variance + 1.6 * noise * noise / level->early_count + 1.5 * wander);
    bool is_healthy = direction == UP && mean > recovery_line(level);
    if (!is_healthy && fabs(mean - level->held) < SURE * error * scale_of(level, level->held))
        return NAN;
    // The long memory lags, and may speak of a level that is gone.
    return direction * (level->smooth - line_of(level, direction)) > 0 ? level->smooth : NAN;
}

// How many of the newest values lie after the step that fits best, and the squares it explains.
static int fit_step(const double *values, int count, double *explained)
{
    double total = 0, sum = 0;
    int best = 1;
    for (int i = 0; i < count; i++)
        total += values[i];
    *explained = 0;
    for (int after = 1; after < count; after++) {
        sum += values[after - 1];
        double excess = sum - total * after / count;
        double squares = excess * excess * count / (after * (count - after));
        if (squares > *explained) {
            *explained = squares;
            best = after;
        }
    }
    return best;
}

static double explained_by_slope(const double *values, int count)
{
    double product = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        double x = i - (count - 1) / 2.0;
        product += x * values[i];
        squares += x * x;
    }
    return product * product / squares;
}

// How many samples ago the series stepped towards `to`; 0 if it slid there.
static int find_step(const struct changepoint *level, int direction, double to)
{
    double values[CHANGEPOINT_HISTORY] = {0}, by_step, noise = white_noise(level);
    int count = at_most(level->age, CHANGEPOINT_HISTORY);
    double low = lesser(to, level->held) * (1 - noise),
           high = greater(to, level->held) * (1 + noise);
    for (int i = 0; i < count; i++)
        values[i] = clamp(past(level, i)->value, low, high);
    int after = fit_step(values, count, &by_step), before = at_most(count - after, after + 2);
    double jump = direction * (median_of(level, 0, after) - median_of(level, after, before));
    if (after <= 3)
        return jump > 0.4 * fabs(to - level->held) ? after : 0;
    if (jump < 0.5 * fabs(to - level->held) && jump < level->tolerance * level->baseline / 2)
        return 0;
    // Where noise leaves the shape in doubt, so large a move in so short a time is a step.
    fit_step(values, after + before, &by_step);
    double doubt = 4 * noise * noise * high * high;
    return by_step + doubt >= explained_by_slope(values, after + before) ? after : 0;
}

// Starts afresh from the samples after a step, less the first, which is a blend of both levels.
static double restart(struct changepoint *level, int after)
{
    level->age = after > 1 ? after - 1 : 1;
    double to = median_of(level, 0, (int)level->age);
    for (int back = 0; back <= level->age; back++) {
        struct changepoint_sample *sample = &level->history[slot(level, back)];
        sample->smooth = to;
        sample->offset = 0;
    }
    return to;
}

static struct change report(struct changepoint *level, int direction, double to)
{
    double now = past(level, 0)->t;
    struct change change = {
        .kind = CHANGE_RECOVERED, .t = now, .from = level->held / level->baseline};
    int after = find_step(level, direction, to);
    if (after > 0) {
        double middle = median_of(level, 0, after > 1 ? after - 1 : 1);
        // Seen whole, the step may fall short of what its last samples suggested.
        if (direction * (middle - line_of(level, direction)) <= 0)
            return (struct change){0};
        to = restart(level, after);
        change.t = past(level, after - 1)->t;
    } else if (direction == DOWN) {
        // It was a quarter of the way down at `near_at`.
        change.t = greater(level->held_at, level->near_at - (now - level->near_at) / 3);
    }
    if (direction == DOWN) {
        change.kind = after > 0 ? CHANGE_STEP_DOWN : CHANGE_DRIFT;
        level->lost_since = level->is_lost ? level->lost_since : change.t;
        level->is_lost = true;
    } else {
        level->is_lost = change.is_partial = to < recovery_line(level);
    }
    change.to = to / level->baseline;
    level->smooth = level->slow = to;
    // The move itself was no wander.
    level->bend = lesser(level->bend, past(level, after)->bend);
    level->held = level->is_lost ? to : level->baseline;
    level->held_at = level->near_at = now;
    level->rise_count = 0;
    return change;
}

static struct change look(struct changepoint *level, int direction)
{
    double to = sudden_move(level, direction);
    if (isnan(to))
        to = slow_move(level, direction, level->smooth, SMOOTH_MEMORY);
    if (isnan(to))
        to = slow_move(level, direction, level->slow, SLOW_MEMORY);
    return isnan(to) ? (struct change){0} : report(level, direction, to);
}

struct changepoint changepoint_new(double tolerance)
{
    return (struct changepoint){.tolerance = tolerance};
}

struct change changepoint_add(struct changepoint *level, double t, double value)
{
    if (!isfinite(value) || value < 0)
        return (struct change){0};
    level->count++;
    level->age++;
    level->history[slot(level, 0)] =
        (struct changepoint_sample){.t = t, .value = value, .bend = level->bend};
    if (level->count <= FIRST_SAMPLES) {
        if (level->count == FIRST_SAMPLES)
            start(level);
        return (struct change){0};
    }
    // Look first, so that a sample does not widen the threshold that it is judged by.
    struct change change = look(level, DOWN);
    if (change.kind == CHANGE_NONE && level->is_lost)
        change = look(level, UP);
    if (change.kind != CHANGE_NONE)
        return change;
    follow(level);
    if (!level->is_lost) {
        if (!level->is_baseline_final)
            refine_baseline(level, t, value);
        raise_baseline(level, t);
        level->held = level->baseline;
    } else if (level->age <= SMOOTH_MEMORY) {
        // A step is reported from very few samples, and its level settles afterwards.
        level->held = lesser(level->smooth, level->baseline * (1 - level->tolerance));
    }
    if (level->smooth > level->held - level->tolerance * level->baseline / 4)
        level->near_at = t;
    return change;
}

double changepoint_baseline(const struct changepoint *level)
{
    return level->baseline;
}

double changepoint_share(const struct changepoint *level)
{
    return level->baseline > 0 ? level->smooth / level->baseline : 1;
}

bool changepoint_is_lost(const struct changepoint *level)
{
    return level->is_lost;
}

double changepoint_lost_since(const struct changepoint *level)
{
    return level->lost_since;
}
