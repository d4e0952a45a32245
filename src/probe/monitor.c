#include "probe/monitor.h"

#include <stdlib.h>

#include "base/alloc.h"

struct monitor monitor_open(const char *root, const char *nvml, bool alone)
{
    struct monitor monitor = {.gpus = gpu_monitor_open(nvml)};
    monitor.links = link_monitor_open(root, alone);
    monitor.count = monitor.links.count + monitor.gpus.count;
    monitor.devices = NEW(struct readings, monitor.count);
    monitor_sample(&monitor);
    return monitor;
}

void monitor_sample(struct monitor *monitor)
{
    if (monitor->count == 0)
        return;
    for (size_t i = 0; i < monitor->count; i++)
        readings_clear(&monitor->devices[i]);
    link_monitor_sample(&monitor->links, monitor->devices);
    gpu_monitor_sample(&monitor->gpus, monitor->devices + monitor->links.count);
}

void monitor_close(struct monitor *monitor)
{
    link_monitor_close(&monitor->links);
    gpu_monitor_close(&monitor->gpus);
    free(monitor->devices);
}
