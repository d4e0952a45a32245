// A soak's state, as a textfile for Prometheus' node_exporter. In process 0 only.
#ifndef MODES_SOAK_PROMETHEUS_H
#define MODES_SOAK_PROMETHEUS_H

#include "modes/soak/timeline.h"

// Refuses a path that holds anything but such a file, and writes a first one.
struct error *prometheus_claim(const char *path);

struct error *prometheus_write(const char *path, const struct timeline *timeline, bool is_running,
                               enum status status);

#endif
