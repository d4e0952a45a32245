// The watch's findings: which changes deserve one, and their words.
#ifndef MODES_SOAK_COUNTER_EVENTS_H
#define MODES_SOAK_COUNTER_EVENTS_H

#include "probe/health_counters.h"
#include "records/records.h"

// Plain data, so that it can travel between processes.
struct news {
    int process;
    char device[44];
    enum sign sign;
    uint64_t total; // since the start
    bool at_least;
    unsigned xid, clock_mhz, temperature_c; // or 0
};

// Zeroed at the start.
struct device_past {
    uint64_t total[SIGN_COUNT], told[SIGN_COUNT];
    bool at_least[SIGN_COUNT];
};

// Appends news when a sign first moves, and again at each tenfold total.
void news_collect(struct news **news, size_t *count, struct device_past *past,
                  const struct readings *readings, int process);

// It points into `news` and `host`.
struct finding news_finding(const struct news *news, const char *host);

#endif
