// The parts of a comparison.
#ifndef REPORT_COMPARE_SPEEDS_H
#define REPORT_COMPARE_SPEEDS_H

#include "report/compare.h"

struct change_params {
    double tolerance;
    size_t sizes;          // in all curves: each is a chance of a false alarm
    bool several_launches; // are among the repeats
};

// Fills in each size's change, noise and verdict. Returns how many sizes may hide a regression.
size_t judge_changes(struct curve_change *curve, const struct change_params *params);

// Adds findings on the hosts that both sides ran on (compare_hosts.c).
void compare_by_host(struct comparison *comparison, const struct setup *base,
                     const struct setup *new, double tolerance);

// Versions, settings and hosts (compare_settings.c).
void list_differences(struct comparison *comparison);

#endif
