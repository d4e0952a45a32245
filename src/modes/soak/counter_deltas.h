// What moved on all hosts over some stretch of time, and what that suggests. Pure functions.
#ifndef MODES_SOAK_COUNTER_DELTAS_H
#define MODES_SOAK_COUNTER_DELTAS_H

#include "job/job.h"
#include "probe/health_counters.h"
#include "records/soak.h"

struct counter_delta {
    double change; // on all hosts
    double lead;   // at least this much of it was on the host of `process`
    int process;
    enum reading_state state;
};

struct extreme {
    double value; // 0 if unknown
    int process;
};

// Plain data of fixed size; zeroed is empty.
struct counter_deltas {
    struct counter_delta of[HEALTH_COUNT];
    struct extreme min_clock_mhz, max_temperature_c;
};

void counter_deltas_add(struct counter_deltas *sum, const struct counter_deltas *more);

// The counters that moved, and the GPUs' extremes. Free only `each`.
struct counter_records counter_deltas_list(const struct counter_deltas *deltas,
                                           const struct job *job);
// The same as a finding's evidence.
json_t *counter_deltas_to_json(const struct counter_deltas *deltas, const struct job *job);

// Lines, without a last newline, on the counters that moved clearly faster `during` than `before`
// and on what that suggests; NULL if none did. `*suspect_host` is NULL unless the evidence points
// to one host's own link or GPU. With no time before, it leaves out congestion and loss.
char *counter_deltas_explain(const struct counter_deltas *during, double during_seconds,
                             const struct counter_deltas *before, double before_seconds,
                             const struct job *job, const char **suspect_host);

// Visits the counters that the hosts have, also those that stayed 0, and then the gauges.
void counter_deltas_each(const struct counter_deltas *counter_deltas,
                         void (*visit)(void *context, const char *name, const char *class_name,
                                       double value, bool is_gauge),
                         void *context);

#endif
