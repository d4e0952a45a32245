#include "probe/gpu_monitor.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "probe/gpus.h"
#include "probe/nvml_calls.h"

enum { MAX_EVENTS_AT_ONCE = 256 };

struct watched_gpu {
    struct nvml_device *device;
    struct nvml_bus_id bus_id;
    bool has_events, lost;
    struct {
        bool known;
        unsigned long long count;
    } ecc[2]; // by NVML's error type
};

// Uncorrected memory errors (48, 94, 95, 140), failed row remapping (64), NVLink (74), a GPU off
// the bus (79), and its controllers halting or failing (62, 119, 120, 143). An application can
// cause many of the others, so one that is not listed blames nobody.
static bool is_hardware_xid(unsigned long long xid)
{
    static const unsigned xids[] = {48, 62, 64, 74, 79, 94, 95, 119, 120, 140, 143};
    for (size_t i = 0; i < COUNT_OF(xids); i++)
        if (xids[i] == xid)
            return true;
    return false;
}

static void add_gpu(struct gpu_monitor *monitor, unsigned index)
{
    struct watched_gpu gpu = {0};
    struct nvml_pci pci = {0};
    unsigned long long reasons;
    if (nvml_find_gpu(monitor->library, index, &gpu.device, &pci) != NVML_SUCCESS ||
        nvml_is_lost(NVML_CALL(monitor->library, nvmlDeviceGetCurrentClocksThrottleReasons,
                               gpu.device, &reasons)))
        return;
    gpu.bus_id = nvml_bus_id(&pci);
    gpu.has_events =
        monitor->events && NVML_CALL(monitor->library, nvmlDeviceRegisterEvents, gpu.device,
                                     NVML_EVENT_XID, monitor->events) == NVML_SUCCESS;
    APPEND(monitor->gpus, monitor->count, gpu);
}

struct gpu_monitor gpu_monitor_open(const char *library)
{
    struct gpu_monitor monitor = {.library = nvml_load(library)};
    if (!monitor.library)
        return monitor;
    if (NVML_CALL(monitor.library, nvmlInit_v2, ) != NVML_SUCCESS) {
        dlclose(monitor.library);
        return (struct gpu_monitor){0};
    }
    if (NVML_CALL(monitor.library, nvmlEventSetCreate, &monitor.events) != NVML_SUCCESS)
        monitor.events = NULL;
    unsigned listed = 0;
    if (NVML_CALL(monitor.library, nvmlDeviceGetCount_v2, &listed) == NVML_SUCCESS)
        for (unsigned i = 0; i < listed; i++)
            add_gpu(&monitor, i);
    return monitor;
}

static void read_ecc(void *library, struct watched_gpu *gpu, int type, struct readings *readings)
{
    enum health_counter which =
        type == NVML_CORRECTED ? HEALTH_ECC_CORRECTED : HEALTH_ECC_UNCORRECTED;
    unsigned long long now = 0, before = gpu->ecc[type].count;
    if (NVML_CALL(library, nvmlDeviceGetTotalEccErrors, gpu->device, type, NVML_VOLATILE, &now) !=
        NVML_SUCCESS)
        return;
    bool reset = now < before;
    readings_add(readings, which, !gpu->ecc[type].known ? 0 : reset ? now : now - before);
    if (reset)
        readings->of[which].state = READING_AT_LEAST;
    gpu->ecc[type].known = true;
    gpu->ecc[type].count = now;
}

static void read_gpu(void *library, struct watched_gpu *gpu, struct readings *readings)
{
    unsigned long long reasons = 0;
    unsigned value = 0;
    int status =
        NVML_CALL(library, nvmlDeviceGetCurrentClocksThrottleReasons, gpu->device, &reasons);
    gpu->lost = nvml_is_lost(status);
    readings_add(readings, HEALTH_GPU_LOST, gpu->lost);
    if (gpu->lost)
        return;
    if (status == NVML_SUCCESS) {
        readings_add(readings, HEALTH_GPU_HOT, (reasons & (THROTTLE_WARM | THROTTLE_HOT)) != 0);
        readings_add(readings, HEALTH_GPU_POWER_BRAKE, (reasons & THROTTLE_POWER_BRAKE) != 0);
    }
    if (!(reasons & NVML_REASON_IDLE) && NVML_CALL(library, nvmlDeviceGetClockInfo, gpu->device,
                                                   NVML_CLOCK_SM, &value) == NVML_SUCCESS)
        readings->clock_mhz = value;
    if (NVML_CALL(library, nvmlDeviceGetTemperature, gpu->device, NVML_TEMPERATURE_GPU, &value) ==
        NVML_SUCCESS)
        readings->temperature_c = value;
    read_ecc(library, gpu, NVML_CORRECTED, readings);
    read_ecc(library, gpu, NVML_UNCORRECTED, readings);
}

static void report_xid(unsigned long long xid, struct readings *readings)
{
    bool hardware = is_hardware_xid(xid);
    readings_add(readings, hardware ? HEALTH_XID_HARDWARE : HEALTH_XID_OTHER, 1);
    *(hardware ? &readings->hardware_xid : &readings->other_xid) = (unsigned)xid;
}

static void read_events(struct gpu_monitor *monitor, struct readings *readings)
{
    for (int taken = 0; taken < MAX_EVENTS_AT_ONCE; taken++) {
        struct nvml_event event = {0};
        if (NVML_CALL(monitor->library, nvmlEventSetWait_v2, monitor->events, &event, 0) !=
            NVML_SUCCESS)
            return;
        for (size_t i = 0; i < monitor->count; i++)
            if (monitor->gpus[i].device == event.device && event.type == NVML_EVENT_XID)
                report_xid(event.data, &readings[i]);
    }
}

void gpu_monitor_sample(struct gpu_monitor *monitor, struct readings *readings)
{
    for (size_t i = 0; i < monitor->count; i++) {
        struct watched_gpu *gpu = &monitor->gpus[i];
        snprintf(readings[i].device, sizeof readings[i].device, "GPU %s", gpu->bus_id.text);
        if (!gpu->lost)
            read_gpu(monitor->library, gpu, &readings[i]);
        if (gpu->has_events) {
            readings_add(&readings[i], HEALTH_XID_HARDWARE, 0);
            readings_add(&readings[i], HEALTH_XID_OTHER, 0);
        }
    }
    if (monitor->events && monitor->count > 0)
        read_events(monitor, readings);
}

void gpu_monitor_close(struct gpu_monitor *monitor)
{
    if (!monitor->library)
        return;
    if (monitor->events)
        (void)NVML_CALL(monitor->library, nvmlEventSetFree, monitor->events);
    (void)NVML_CALL(monitor->library, nvmlShutdown, );
    dlclose(monitor->library);
    free(monitor->gpus);
}
