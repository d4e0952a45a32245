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
    bool is_reported, has_lasted;
    int alone; // samples in which only this load was lost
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

    struct changepoint draws; // the baselines of the groups' draws
    double best_draw;
    bool is_draw_judged;

    bool wants_diagnosis;
    uint64_t steps_down, lasting_losses;
    double lowest_lasting; // share
    uint64_t samples;
};

struct trend trend_new(const struct load_set *load_set, struct events *events, double tolerance,
                       double lasting);
void trend_free(struct trend *trend);

// For each load that ran in a window; then trend_close_window, with the window's ends.
void trend_add(struct trend *trend, size_t load, double median_seconds);
void trend_close_window(struct trend *trend, double start, double end);

// Other groups have other levels.
void trend_new_draw(struct trend *trend);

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
