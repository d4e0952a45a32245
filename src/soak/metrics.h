// A soak's state, as a textfile for Prometheus' node_exporter. In process 0 only.
#ifndef SOAK_METRICS_H
#define SOAK_METRICS_H

#include "soak/timeline.h"

// A soak that a signal ends may have neither failed nor passed.
struct soak_state {
    bool is_running, has_failed, has_passed;
};

// Refuses a path that holds anything but such a file, and writes a first one.
struct error *metrics_claim(const char *path);

struct error *metrics_write(const char *path, const struct timeline *timeline,
                            struct soak_state state);

#endif
