// All that process 0 knows of a soak, in memory that does not grow with its length.
#ifndef MODES_SOAK_TIMELINE_H
#define MODES_SOAK_TIMELINE_H

#include "harness/measure/op_samples.h"
#include "modes/soak/bandwidth_trend.h"
#include "modes/soak/counter_monitor.h"
#include "modes/soak/lossy_spell.h"
#include "modes/soak/stalls.h"
#include "stats/histogram.h"

// One load's figures. An operation's time is that of its slowest rank.
struct load_figures {
    struct histogram all, window;
    double mean_sum, fastest_sum;  // over all timed operations
    double last_time;              // of the newest operation
    double last_cycle, last_count; // the mean and the operations of the newest step
    uint64_t ops, verified, wrong;
    double lowest_busbw; // of any window

    // The rank that was last for most of the window's time, if any was.
    int last_rank;
    double lead;

    struct {
        double busbw, p50, p99, max;
    } latest; // window
};

// What a soak is judged with. Of the session it needs only the options, the recorder and the names
// of the job's hosts, so a model can stand in for the job and for the clock.
struct soak_setup {
    const struct session *session;
    const struct load_set *load_set;
    const struct criteria *criteria;
    bool can_diagnose;
    double (*clock)(const void *context); // seconds, as in the findings
    const void *clock_context;
};

struct timeline {
    double (*clock)(const void *context);
    const void *clock_context;
    const struct criteria *criteria;
    const struct session *session;
    const struct load_set *load_set;
    struct load_figures *figures;
    struct events events;
    struct stall_detector stall_detector;
    struct trend trend;
    struct goodput goodput;
    struct lossy_spell spell;
    struct counter_deltas deltas, unwritten; // since the start, and since the last window
    struct counter_totals totals; // a copy, since the monitor changes its own at any time
    double started, window_start, counted_until; // by the clock
    double paused;                               // seconds of diagnoses and new groups
    uint64_t ops, verified, wrong, diagnoses, diagnosed_faults;
    bool was_cleared; // by a diagnosis that measured no shortfall
    double busy;      // seconds inside collectives
};

struct timeline *timeline_new(const struct soak_setup *setup);
void timeline_free(struct timeline *timeline);

// For operations that warm up, and whose times do not count.
void timeline_count(struct timeline *timeline, size_t load, const struct op_samples *samples);
// `overhead` is the part of the first operation that went into the soak's own reading and writing.
void timeline_add(struct timeline *timeline, size_t load, struct op_samples *samples,
                  double overhead);

void timeline_add_counters(struct timeline *timeline, const struct counter_deltas *deltas,
                           struct counter_totals totals);
// Writes the window's records, and its events.
void timeline_close_window(struct timeline *timeline);

void timeline_add_diagnosis(struct timeline *timeline, const struct diagnosis *diagnosis);
void timeline_new_draw(struct timeline *timeline, bool is_first);

// The next window starts now, after a pause of `seconds`.
void timeline_resume(struct timeline *timeline, double seconds);

double timeline_elapsed(const struct timeline *timeline);
// A loss is in force, and it is too early to say whether it lasts.
bool timeline_is_undecided(const struct timeline *timeline);
// A share of the baseline; NaN until there were windows enough.
double timeline_goodput(const struct timeline *timeline);
// For people. Free it. A brief one fits in 80 columns: a line that wraps cannot be redrawn.
char *timeline_status(const struct timeline *timeline, bool is_brief);

#endif
