// Page's CUSUM ("Continuous inspection schemes", Biometrika 41, 1954), once for each direction.
// Each sample adds its log likelihood ratio for a level beyond the limit, censored so that no
// outlier decides alone (Huber, "A robust version of the probability ratio test", 1965). After an
// alarm, least squares place the change (Hinkley, "Inference about the change-point in a sequence
// of random variables", 1970).
#include "stats/changepoint.h"

#include <float.h>
#include <math.h>

#include "stats/quantile.h"

#define THRESHOLD 16.0    // white noise reaches it about once in e^16 samples
#define WANDER_SIGMAS 3.6 // with the tolerance, further than a healthy level wanders in a week
#define MARGIN_SIGMAS 3.0
#define WINSOR_SIGMAS 3.0    // larger differences are changes or outliers, and not noise
#define NOISE_DOUBT 2.3      // standard errors by which a young estimate of the noise may be low
#define WANDER_DOUBT 100.0   // samples, after which half of the wander's variance has shown
#define LEVEL_MEMORY 16      // samples: averages noise, and still follows a drift
#define SETTLING 64          // samples that refine a new level, since an alarm rests on few
#define RARE_MEMORY 4096     // samples: holds many slow swings, and many dips
#define FREE_DIPS 2          // a stall spoils two samples, and does not make dips usual
#define HYSTERESIS 0.4       // of the tolerance, so that a level at the limit does not flap
#define BASELINE_SECONDS 180 // the baseline is learnt for this long at most
#define RISE_SECONDS 900     // a higher level becomes the baseline once it is this old

enum { FIRST_SAMPLES = 4 }; // one to warm up, and three for a median
enum direction { DOWN = -1, UP = 1 };

static double clamp(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}

static int at_most(int64_t count, int limit)
{
    return count < limit ? (int)count : limit;
}

// 0 is the newest.
static int64_t slot_of(const struct changepoint *series, int back)
{
    return (series->count - 1 - back) % CHANGEPOINT_HISTORY;
}

static struct changepoint_sample *past(struct changepoint *series, int back)
{
    return &series->history[slot_of(series, back)];
}

static double median_of(struct changepoint *series, int back, int count)
{
    double values[CHANGEPOINT_HISTORY];
    for (int i = 0; i < count; i++)
        values[i] = past(series, back + i)->value;
    return quantile(values, (size_t)count, 0.5);
}

// The least change that counts, in the series' units.
static double least_change(const struct changepoint *series)
{
    return series->tolerance * series->baseline;
}

// Between two samples, as a share of the level, and winsorized.
static double difference(struct changepoint *series, int back, int lag, double sigma)
{
    double bound = fmax(WINSOR_SIGMAS * M_SQRT2 * sigma, series->tolerance / 2);
    double change = past(series, back)->value - past(series, back + lag)->value;
    return clamp(change / fmax(series->level, least_change(series)), -bound, bound);
}

// White noise shows between neighbours, where steps and drift do not. Wander, which averaging does
// not remove, is the autocovariance of second differences over a long lag, in which drift cancels.
static void learn_noise(struct changepoint *series)
{
    double sigma = fabs(difference(series, 0, 1, series->noise)) * sqrt(M_PI) / 2;
    series->noise += (sigma - series->noise) / at_most(series->count - 2, CHANGEPOINT_HISTORY);
    int lag = at_most(series->age, CHANGEPOINT_HISTORY) / 2 - 1;
    if (lag < 2)
        return;
    sigma = sqrt(series->noise * series->noise + fmax(0, series->wander));
    double product = (difference(series, 0, lag, sigma) - difference(series, lag, lag, sigma)) *
                     (difference(series, 1, lag, sigma) - difference(series, lag + 1, lag, sigma)) /
                     6;
    series->wander += (product - series->wander) / at_most(series->count, RARE_MEMORY);
}

static void learn_level(struct changepoint *series, double value)
{
    double bound = fmax(WINSOR_SIGMAS * series->noise * series->level, least_change(series) / 2);
    series->level +=
        clamp(value - series->level, -bound, bound) / at_most(series->age, LEVEL_MEMORY);
}

// The median of the early samples. Until they are all in, a fast spell or a loss that is yet to be
// reported could hold the majority, so it stays near the first estimate.
static void learn_baseline(struct changepoint *series, double t, double value)
{
    series->early[series->early_count++] = value;
    series->is_baseline_final =
        series->early_count == CHANGEPOINT_EARLY ||
        (series->early_count >= LEVEL_MEMORY && t - series->started > BASELINE_SECONDS);
    double median = quantile(series->early, (size_t)series->early_count, 0.5);
    double bound = series->first_baseline * (series->tolerance / 2 + 2 * series->noise);
    if (!series->is_baseline_final)
        median = clamp(median, series->first_baseline - bound, series->first_baseline + bound);
    series->baseline = median > 0 ? median : series->baseline;
}

// Only to the least that a long spell has kept up.
static void raise_baseline(struct changepoint *series, double t)
{
    series->rise_least = fmin(series->rise_least, series->level);
    if (series->rise_least > series->baseline && t - series->rise_since >= RISE_SECONDS)
        series->baseline = series->rise_least;
    if (series->rise_least <= series->baseline) {
        series->rise_since = t;
        series->rise_least = series->level;
    }
}

static void start(struct changepoint *series)
{
    double median = median_of(series, 0, FIRST_SAMPLES - 1), gaps[FIRST_SAMPLES - 1];
    if (median <= 0) {
        series->count = series->age = 0;
        return;
    }
    for (int i = 0; i < FIRST_SAMPLES - 1; i++) {
        series->early[series->early_count++] = past(series, i)->value;
        gaps[i] = fabs(past(series, i)->value - past(series, i + 1)->value) / median;
    }
    series->noise = quantile(gaps, FIRST_SAMPLES - 1, 0.5);
    series->baseline = series->first_baseline = series->level = series->held = median;
    series->started = series->held_at = series->near_at = past(series, FIRST_SAMPLES - 1)->t;
}

// A loss ends above this.
static double recovery_limit(const struct changepoint *series)
{
    return fmax(series->baseline - (1 - HYSTERESIS / 4) * least_change(series),
                series->held + HYSTERESIS * least_change(series));
}

static double noise_of(const struct changepoint *series)
{
    return series->noise * (1 + NOISE_DOUBT / sqrt((double)series->count));
}

// The wander's variance as it was a while ago, or a loss would hide itself. A short series has not
// shown its largest swings yet, and some of its white noise passes for wander. Beyond the
// tolerance, wander excuses nothing more.
static double wander_of(const struct changepoint *series)
{
    double count = (double)series->count;
    int back = at_most(series->count / 8, CHANGEPOINT_HISTORY / 2);
    double wander = series->history[slot_of(series, back)].wander;
    wander = (wander - series->noise * series->noise / sqrt(count)) * (1 + WANDER_DOUBT / count);
    return clamp(wander, 0, series->tolerance * series->tolerance);
}

// What the level must pass for an event.
static double limit_of(struct changepoint *series, enum direction direction)
{
    double margin = WANDER_SIGMAS * sqrt(wander_of(series)) * series->held;
    margin = hypot(margin, least_change(series));
    return direction == DOWN ? series->held - margin
                             : fmin(series->held + margin, recovery_limit(series));
}

// Adds the newest sample, and returns whether the sum has reached the threshold.
static bool accumulate(struct changepoint *series, struct cusum *cusum, enum direction direction)
{
    if (cusum->sum == 0) {
        double noise = noise_of(series);
        double sigma = sqrt(noise * noise + wander_of(series)) * series->level;
        *cusum = (struct cusum){.from = series->level,
                                .dips = series->dips,
                                .sigma = sigma + DBL_EPSILON * series->baseline};
    }
    double limit = limit_of(series, direction), sigma = cusum->sigma;
    // The alternative lies as far beyond the limit as the level lay before it, or at the sample.
    double beyond = direction * (past(series, 0)->value - limit) / sigma;
    double before = fmax(0.5, direction * (limit - cusum->from) / sigma);
    double score =
        beyond > before ? (beyond + before) * (beyond + before) / 2 : 2 * before * beyond;
    // A sample counts for half an alarm at most. Where dips are usual, a low one counts for no more
    // than the odds of a loss, which half of the samples would show, against a dip.
    double cap = THRESHOLD / 2, low_cap = cap;
    if (cusum->dips > FREE_DIPS)
        low_cap = clamp(log(at_most(series->count, RARE_MEMORY) / (2 * (cusum->dips - FREE_DIPS))),
                        M_LN2, cap);
    cusum->sum = fmax(0, cusum->sum + direction * clamp(direction * score, -low_cap, cap));
    bool is_dip = score > low_cap / 2 || beyond * sigma > 2 * least_change(series);
    if (direction == DOWN)
        series->dips += is_dip - series->dips / RARE_MEMORY;
    cusum->length++;
    return cusum->sum >= THRESHOLD;
}

// How many of the newest samples lie after the step to `to` that fits best.
static int fit_step(struct changepoint *series, enum direction direction, double to)
{
    int count = at_most(series->age, CHANGEPOINT_HISTORY), best = 1;
    double sums[CHANGEPOINT_HISTORY + 1] = {0}, best_fit = 0;
    double low = fmin(to, series->held) * (1 - series->noise),
           high = fmax(to, series->held) * (1 + series->noise);
    for (int i = 0; i < count; i++)
        sums[i + 1] = sums[i] + clamp(past(series, i)->value, low, high);
    for (int after = 1; after < count; after++) {
        double fit =
            direction * (sums[after] - sums[count] * after / count) / sqrt(after * (count - after));
        best = fit > best_fit ? after : best;
        best_fit = fmax(fit, best_fit);
    }
    return best;
}

// Close to the change, a step has made all of its way to `to`, and a steady drift a quarter.
static bool is_step(struct changepoint *series, enum direction direction, int after, double to)
{
    int before = at_most(series->age, CHANGEPOINT_HISTORY) - after,
        width = after > 1 ? after / 2 : 1;
    double jump = median_of(series, (after - 1) / 2, width) -
                  median_of(series, after, at_most(before, width + 2));
    return direction * jump > fmin(fabs(to - series->held) / 2, least_change(series));
}

static struct change report(struct changepoint *series, enum direction direction, int length)
{
    // The first sample after a step is a blend of both levels.
    double now = past(series, 0)->t;
    double to = median_of(series, 0, at_most(length - 1, CHANGEPOINT_HISTORY));
    series->down.sum = series->up.sum = 0;
    if (direction * (to - limit_of(series, direction)) <= 0) // dips made the sum, and no level
        return (struct change){0};
    struct change change = {CHANGE_RECOVERED, now, series->held / series->baseline,
                            to / series->baseline, false};
    int after = fit_step(series, direction, to);
    bool stepped = is_step(series, direction, after, to);
    if (stepped) {
        change.t = past(series, after - 1)->t;
        series->age = after > 1 ? after - 1 : 1;
    } else if (direction == DOWN) { // it was a quarter of the way down at `near_at`
        change.t = fmax(series->held_at, series->near_at - (now - series->near_at) / 3);
    }
    if (direction == DOWN) {
        change.kind = stepped ? CHANGE_STEP_DOWN : CHANGE_DRIFT;
        series->lost_since = series->is_lost ? series->lost_since : change.t;
    }
    change.is_partial = direction == UP && to < recovery_limit(series);
    series->is_lost = direction == DOWN || change.is_partial;
    // The change itself was neither a dip nor wander.
    series->dips = direction == DOWN ? series->down.dips : series->dips;
    series->wander = past(series, after)->wander;
    series->level = series->rise_least = to;
    series->held = series->is_lost ? to : series->baseline;
    series->held_at = series->near_at = series->rise_since = now;
    series->held_count = 2; // the least that an alarm rests on
    return change;
}

struct changepoint changepoint_new(double tolerance)
{
    return (struct changepoint){.tolerance = tolerance};
}

struct change changepoint_add(struct changepoint *series, double t, double value)
{
    if (!isfinite(value) || value < 0)
        return (struct change){0};
    series->count++;
    series->age++;
    *past(series, 0) = (struct changepoint_sample){t, value, fmax(0, series->wander)};
    if (series->count == FIRST_SAMPLES)
        start(series);
    if (series->count <= FIRST_SAMPLES)
        return (struct change){0};
    if (accumulate(series, &series->down, DOWN))
        return report(series, DOWN, series->down.length);
    if (series->is_lost && accumulate(series, &series->up, UP))
        return report(series, UP, series->up.length);
    // A step that has only just been reported is taken back on less evidence.
    if (series->is_lost && series->age <= LEVEL_MEMORY &&
        fmin(value, past(series, 1)->value) > recovery_limit(series))
        return report(series, UP, 2);
    learn_noise(series);
    learn_level(series, value);
    if (!series->is_lost) {
        if (!series->is_baseline_final)
            learn_baseline(series, t, value);
        raise_baseline(series, t);
        series->held = series->baseline;
    } else if (series->held_count < SETTLING) {
        double median = median_of(series, 0, ++series->held_count);
        // It must not follow the next change.
        if (series->up.sum == 0 && fabs(median - series->held) < least_change(series) / 2)
            series->held = fmin(median, series->baseline - least_change(series));
    }
    if (series->level > series->held - least_change(series) / 4)
        series->near_at = t;
    return (struct change){0};
}

double changepoint_baseline(const struct changepoint *series)
{
    return series->baseline;
}

double changepoint_share(const struct changepoint *series)
{
    return series->baseline > 0 ? series->level / series->baseline : 1;
}

struct level_error changepoint_error(const struct changepoint *series)
{
    if (series->count < FIRST_SAMPLES)
        return (struct level_error){0};
    return (struct level_error){noise_of(series), sqrt(wander_of(series))};
}

double level_error_margin(struct level_error error, double samples)
{
    return MARGIN_SIGMAS * hypot(error.noise / sqrt(samples), error.wander);
}

double changepoint_loss_margin(const struct changepoint *series, double samples)
{
    struct level_error error = changepoint_error(series);
    return hypot(level_error_margin(error, samples),
                 level_error_margin(error, series->early_count));
}

bool changepoint_is_lost(const struct changepoint *series)
{
    return series->is_lost;
}

double changepoint_lost_since(const struct changepoint *series)
{
    return series->lost_since;
}
