// The parts of a comparison.
#ifndef REPORT_COMPARE_SPEEDS_H
#define REPORT_COMPARE_SPEEDS_H

#include "report/compare.h"

struct change_params {
    double tolerance;
    size_t sizes;          // in all curves: each is a chance of a false alarm
    bool several_launches; // are among the repeats
};

// Counts of the sizes that may hide a regression.
struct doubts {
    size_t slower; // without proof
    size_t noisy;  // the rest
};

// Fills in each size's change, noise and verdict, and adds to `doubts`.
void judge_changes(struct curve_change *curve, const struct change_params *params,
                   struct doubts *doubts);

// Adds findings on the hosts that both sides ran on (compare_hosts.c).
void compare_by_host(struct comparison *comparison, const struct setup *base,
                     const struct setup *new, double tolerance);

// Versions, settings and hosts (compare_settings.c).
void list_differences(struct comparison *comparison);

#endif
