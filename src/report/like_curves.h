// The curves of several runs, sorted into those that measure the same.
#ifndef REPORT_LIKE_CURVES_H
#define REPORT_LIKE_CURVES_H

#include "report/run.h"

struct like_curves {
    struct run_curve {
        size_t run; // its index
        const struct curve *curve;
    } * each;
    size_t count;
};

struct curve_sets {
    struct curve *kinds; // without points
    struct like_curves *sets;
    size_t count;
};

struct curve_sets curve_sets_of(struct run *const *runs, size_t count);
// Only the curves of whole jobs, which may differ in their ranks.
struct curve_sets curve_sets_across_ranks(struct run *const *runs, size_t count);
void curve_sets_free(struct curve_sets *sets);

// The slowest, the median and the fastest of like curves, by their plateaus.
struct curve_spread {
    struct ranked_curve {
        size_t run;
        struct curve_summary summary;
    } slowest, median, fastest;
};

struct curve_spread curve_spread_of(const struct like_curves *like);

#endif
