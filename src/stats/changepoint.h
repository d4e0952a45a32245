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

enum { CHANGEPOINT_HISTORY = 256, CHANGEPOINT_EARLY = 128 };

struct changepoint_sample {
    double t, value;
    double smooth; // the level's, once it had taken this sample in
    double offset; // relative to the level of its time
    double bend;   // the level's, at that time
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
    int64_t rise_count;

    double smooth, slow; // running means with a short and a long memory
    double scatter;      // mean relative difference between neighbours
    double bend;         // mean square of the relative second differences of `smooth`
    int64_t bend_count;
    double sway; // mean product of neighbouring offsets: swings too quick for `bend`
    double dips; // a fading count of sudden dips

    bool is_lost;
    double lost_since;
    double held;             // the level last reported, or the baseline unless lost
    double held_at, near_at; // when that was set, and when the series was last close to it
};

// `tolerance` is the least loss that counts, as a share of the baseline.
struct changepoint changepoint_new(double tolerance);

// Takes one sample. Times must increase, and may have gaps.
struct change changepoint_add(struct changepoint *level, double t, double value);

// In the series' units; 0 until learnt.
double changepoint_baseline(const struct changepoint *level);

// The present level over the baseline; 1 until learnt.
double changepoint_share(const struct changepoint *level);

// Whether a step down or a drift is in force, and when it began.
bool changepoint_is_lost(const struct changepoint *level);
double changepoint_lost_since(const struct changepoint *level);

#endif
