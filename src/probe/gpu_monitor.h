// The monitor's GPUs: those that answer NVML at the start.
#ifndef PROBE_GPU_MONITOR_H
#define PROBE_GPU_MONITOR_H

#include <stddef.h>

#include "probe/health_counters.h"

struct gpu_monitor {
    struct watched_gpu *gpus;
    size_t count;
    void *library;                 // NULL unless NVML started
    struct nvml_event_set *events; // or NULL
};

struct gpu_monitor gpu_monitor_open(const char *library);
// Adds to one `readings` for each GPU.
void gpu_monitor_sample(struct gpu_monitor *monitor, struct readings *readings);
void gpu_monitor_close(struct gpu_monitor *monitor);

#endif
