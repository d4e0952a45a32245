// The work that a soak has done, over what its baseline would have done in that time. A stall is
// time without work, and the rest counts by the speed of the loads that set the level.
#ifndef MODES_SOAK_GOODPUT_H
#define MODES_SOAK_GOODPUT_H

#include "harness/measure/op_sample.h"
#include "modes/soak/load_set.h"
#include "stats/changepoint.h"
#include "stats/outliers.h"

// In seconds.
struct work {
    double seconds, done;
    double margin; // the loss that an error of the baseline could explain
    int straggler; // by a majority vote over the delays
    double lead;   // that it has caused at least
};

void work_add(struct work *sum, const struct work *more);
// The rank that the others waited for in most of the lost time; or NOBODY.
int work_straggler(const struct work *work);

struct goodput {
    const struct load_set *load_set;
    double tolerance;
    struct draw_work *first, *later, *present; // the last is one of the two
    struct work closed;                        // the later draws that have ended, and all delays
    struct work window;
    double window_stalled;
};

struct goodput goodput_new(const struct load_set *load_set, double tolerance);
void goodput_free(struct goodput *goodput);

// `usual` has seen the load's operations before this one.
void goodput_add(struct goodput *goodput, size_t load, const struct op_sample *sample,
                 const struct outliers *usual);
// Returns the window's work. `level` tells how well a baseline is known.
struct work goodput_close_window(struct goodput *goodput, const struct changepoint *level);
// Each draw has its own baseline, and the first keeps its own for when it returns.
void goodput_new_draw(struct goodput *goodput, bool is_first);

// Of all windows.
struct work goodput_total(const struct goodput *goodput);

struct baseline_time {
    double seconds; // of the median operation; 0 if there was none
    double margin;  // as a share
};
// Of the first draw.
struct baseline_time goodput_first_time(const struct goodput *goodput, size_t load);

#endif
