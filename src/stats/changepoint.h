// Follows a series in which higher is better, and tells steps, recoveries and drift from noise.
#ifndef STATS_CHANGEPOINT_H
#define STATS_CHANGEPOINT_H

#include <stdbool.h>
#include <stdint.h>

enum change_kind { CHANGE_NONE, CHANGE_STEP_DOWN, CHANGE_RECOVERED, CHANGE_DRIFT };

struct change {
    enum change_kind kind;
    double t;        // of the first sample at the new level; for drift, its estimated start
    double from, to; // shares of the baseline
    bool is_partial; // recovered, but still lost
};

enum {
    CHANGEPOINT_HISTORY = 256, // samples that give the noise, and within which a step is placed
    CHANGEPOINT_EARLY = 128,   // samples that give the baseline, at most
};

struct changepoint_sample {
    double t, value;
    double wander; // as estimated before this sample
};

struct cusum {
    double sum;
    double from, sigma, dips; // the level, its scatter and its dips, when the sum left 0
    int length;               // samples since then
};

// The fields are private. Levels are in the series' units.
struct changepoint {
    double tolerance;
    struct changepoint_sample history[CHANGEPOINT_HISTORY];
    int64_t count, age; // samples in all, and since the last step

    double baseline, first_baseline, early[CHANGEPOINT_EARLY], started;
    int early_count;
    bool is_baseline_final;
    double rise_since, rise_least; // the present spell above the baseline

    double level;         // a running mean
    double noise, wander; // a standard deviation and a variance, relative to the level
    double dips;          // a fading count of samples far below the limit
    struct cusum down, up;

    bool is_lost;
    double lost_since;
    double held;             // the level last reported, or the baseline unless lost
    int held_count;          // samples that have refined it
    double held_at, near_at; // when that was set, and when the level was last close to it
};

// `tolerance` is the least loss that counts, as a share of the baseline.
struct changepoint changepoint_new(double tolerance);

// Takes one sample. Times must increase, and may have gaps.
struct change changepoint_add(struct changepoint *series, double t, double value);

// In the series' units; 0 until learnt.
double changepoint_baseline(const struct changepoint *series);

// The present level over the baseline; 1 until learnt.
double changepoint_share(const struct changepoint *series);

// How a healthy level scatters, as standard deviations relative to it.
struct level_error {
    double noise, wander;
};
struct level_error changepoint_error(const struct changepoint *series);

// How far the mean of so many samples may lie from the true level, as a share of it.
double level_error_margin(struct level_error error, double samples);

// The same for its distance from the baseline, which has errors of its own.
double changepoint_loss_margin(const struct changepoint *series, double samples);

// Whether a step down or a drift is in force, and when it began.
bool changepoint_is_lost(const struct changepoint *series);
double changepoint_lost_since(const struct changepoint *series);

#endif
