// The monitor's findings: which changes deserve one, and their words.
#ifndef MODES_SOAK_COUNTER_EVENTS_H
#define MODES_SOAK_COUNTER_EVENTS_H

#include "probe/health_counters.h"
#include "records/records.h"

// Plain data, so that it can travel between processes.
struct counter_event {
    int process;
    char device[44];
    enum health_counter which;
    uint64_t total; // since the start
    bool at_least;
    unsigned xid, clock_mhz, temperature_c; // or 0
};

// Zeroed at the start.
struct device_totals {
    uint64_t total[HEALTH_COUNT], reported[HEALTH_COUNT];
    bool at_least[HEALTH_COUNT];
};

// Appends events when a health counter first moves, and again at each tenfold total.
void counter_events_collect(struct counter_event **counter_events, size_t *count,
                            struct device_totals *past, const struct readings *readings,
                            int process);

// It points into `counter_events` and `host`.
struct finding counter_events_finding(const struct counter_event *counter_events, const char *host);

#endif
