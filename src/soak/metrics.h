// A soak's state, as a textfile for Prometheus' node_exporter. In process 0 only.
#ifndef SOAK_METRICS_H
#define SOAK_METRICS_H

#include "soak/timeline.h"

// Refuses a path that holds anything but such a file, and writes a first one.
struct error *metrics_claim(const char *path);

struct error *metrics_write(const char *path, const struct timeline *timeline, bool is_running,
                            bool has_failed);

#endif
