// Follows a soak's bandwidth, as a share of what it began with, and says when a loss has lasted.
// In process 0 only.
#ifndef MODES_SOAK_BANDWIDTH_TREND_H
#define MODES_SOAK_BANDWIDTH_TREND_H

#include "modes/diagnose/blame.h"
#include "modes/soak/events.h"
#include "modes/soak/load_set.h"
#include "stats/changepoint.h"

struct load_trend {
    const struct load *load; // NULL for all together
    struct changepoint level;
    double first, latest; // a load's median times; 0 until there is one

    // The loss that is in force, if it has been told.
    bool is_reported;
    bool is_old;                    // enough to be diagnosed
    bool has_lasted;                // and the samples since its report confirm it
    double fresh_mean, fresh_count; // of those
    int alone;                      // samples in which only this load was lost
    double since;
    const char *host; // or NULL
    int rank;         // or NOBODY
};

struct trend {
    const struct load_set *load_set;
    struct events *events;
    double tolerance, lasting;
    struct load_trend whole, *load_trends; // the second by load
    double fresh_from; // the start of the windows that the next sample is made of

    struct load_trend *first_draw; // the loads' and then the whole, while other groups run
    bool is_first_draw, is_draw_judged;
    bool wants_first_draw; // to tell a slow draw from a slow cluster
    double best_draw;
    double draw_sum, draw_samples; // of the level, since these groups were formed

    bool wants_diagnosis;
    uint64_t steps_down, lasting_losses;
    bool is_in_doubt;      // a loss grew old, and noise could explain it
    double lowest_lasting; // share
    uint64_t samples;
};

struct trend trend_new(const struct load_set *load_set, struct events *events, double tolerance,
                       double lasting);
void trend_free(struct trend *trend);

// For each load that ran in a window; then trend_close_window, with the window's ends.
void trend_add(struct trend *trend, size_t load, double median_seconds);
void trend_close_window(struct trend *trend, double start, double end);

// Other groups have other levels. The first groups go on from theirs when they return.
void trend_new_draw(struct trend *trend, bool is_first);
// The first groups have returned, and are as fast as they were.
bool trend_draw_is_unchanged(const struct trend *trend);

// Names the suspect of the losses in force, if the diagnosis has one.
void trend_explain(struct trend *trend, const struct diagnosis *diagnosis);

// There were samples enough for a baseline, and for a fall from it.
bool trend_was_judged(const struct trend *trend);
bool trend_is_lost(const struct trend *trend);
// A loss is in force, and it is too early to say whether it lasts.
bool trend_is_undecided(const struct trend *trend);
// NaN until it is known.
double trend_share(const struct trend *trend);

#endif
