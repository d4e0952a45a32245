// The one rule of blame, for ports, hosts and switches alike. A fault can only slow a transfer, so
// a part that was fast twice is good. One that never was is blamed when it has been slow with good
// partners, while others were fast, more often than noise explains.
#ifndef MODES_DIAGNOSE_SCOREBOARD_H
#define MODES_DIAGNOSE_SCOREBOARD_H

#include <stdbool.h>
#include <stddef.h>

#define FALSE_BLAME 2e-4 // the chance that we allow, over all parts that one rule judges

// More is better. `from` equals `to` for a part that was measured by itself.
struct observation {
    int from, to;
    int class; // only observations of one class are compared
    int round;
    bool quiet; // no congestion was to be expected
    double value;
};

struct observations {
    struct observation *items;
    size_t count;
};

// For one figure that both ways went into. `items` must have room for two more.
void scoreboard_observe_both(struct observations *observations, int a, int b, double value);

enum way { WAY_OUT, WAY_IN, WAY_COUNT };

struct part_score {
    int seen, fast;
    int outstanding;         // quiet observations far above the baseline
    int fast_partner;        // the last one
    int slow, partners;      // slow with good partners; and how many those were, counted up to 2
    int slow_partner;        // the first one
    float best_share;        // of its baseline, in the least slow of those
    double median, expected; // of those values, and their baseline
};

enum { LOSS_STEPS = 20 };

struct scoreboard {
    struct part_score (*scores)[WAY_COUNT]; // by part
    int parts;
    double *baselines; // by class: what good parts reach
    bool given_baseline;
    double noise;          // the relative deviation of one observation
    double tolerance;      // as asked for, or wider for the noise
    double slow_share;     // the share of quiet observations between good parts that were slow
    double max_slow_share; // and the share that so few observations leave plausible
    // The same for the observations below each twentieth of the baseline.
    double max_shares_below[LOSS_STEPS + 1];
};

// With `baseline` 0, each class's comes from its own best quarter.
struct scoreboard scoreboard_build(const struct observations *observations, int parts, int classes,
                                   double tolerance, double baseline);
void scoreboard_free(struct scoreboard *scoreboard);

// Parts that again and again do far better than the baseline, and so call it into question.
int scoreboard_outstanding(const struct scoreboard *scoreboard);

// Too noisy to see the loss that was asked for.
static inline bool scoreboard_is_too_noisy(const struct scoreboard *scoreboard, double tolerance)
{
    return scoreboard->tolerance > 1.5 * tolerance;
}

// How many slow observations in a row noise does not explain, among `parts` candidates.
int scoreboard_trials_to_prove(const struct scoreboard *scoreboard, double parts);

// The share of slow observations that `slow` of `all` leave plausible.
double highest_plausible_share(double slow, double all);

// Takes the part for good, where something else explains its slow observations.
void scoreboard_clear(struct scoreboard *scoreboard, int part);

bool scoreboard_is_fast(const struct scoreboard *scoreboard, int class, double value);

enum health { HEALTH_UNSEEN, HEALTH_GOOD, HEALTH_DOUBTFUL, HEALTH_SLOW };
enum health scoreboard_way(const struct scoreboard *scoreboard, int part, enum way way);
// The worse of its two ways.
enum health scoreboard_health(const struct scoreboard *scoreboard, int part);

#endif
