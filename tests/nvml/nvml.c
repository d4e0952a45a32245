// A stand-in for NVML, with four GPUs, of which the first is idle. NVML_FAULT gives the last one a
// fault: ecc, corrected, hot, brake, nvlink or lost; or it is foreign, for another job's GPU.
// NVML_XID makes it report that Xid once, at the second look for events.
#include "probe/nvml.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GPUS = 4, NVLINKS = 18, INVALID_ARGUMENT = 2, TIMEOUT = 10 };
enum { REASON_POWER_CAP = 0x04, REASON_HOT = 0x48, REASON_BRAKE = 0x88 };

struct nvml_device {
    unsigned index;
};

struct nvml_event_set {
    struct nvml_device *last;
    unsigned looks;
};

static const struct nvml_device devices[GPUS] = {{0}, {1}, {2}, {3}};

static bool has(const struct nvml_device *device, const char *fault)
{
    const char *wanted = getenv("NVML_FAULT");
    return device->index == GPUS - 1 && wanted && strcmp(wanted, fault) == 0;
}

const char *nvmlErrorString(int status)
{
    return status == NVML_GPU_IS_LOST ? "GPU is lost" : "Unknown Error";
}

int nvmlInit_v2(void)
{
    return NVML_SUCCESS;
}

int nvmlShutdown(void)
{
    return NVML_SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = GPUS;
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvml_device **device)
{
    if (index >= GPUS)
        return INVALID_ARGUMENT;
    *device = (struct nvml_device *)&devices[index];
    if (has(*device, "foreign"))
        return NVML_NO_PERMISSION;
    return has(*device, "lost") ? NVML_GPU_IS_LOST : NVML_SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(struct nvml_device *device, struct nvml_pci *pci)
{
    *pci = (struct nvml_pci){.domain = 0xf, .bus = 0xa0 + device->index, .device_id = 0x233010de};
    return NVML_SUCCESS;
}

int nvmlDeviceGetName(struct nvml_device *device, char *name, unsigned size)
{
    (void)device;
    snprintf(name, size, "Stand-in GPU");
    return NVML_SUCCESS;
}

int nvmlDeviceGetNvLinkState(struct nvml_device *device, unsigned link, int *active)
{
    if (link >= NVLINKS)
        return INVALID_ARGUMENT;
    *active = link > 0 || !has(device, "nvlink");
    return NVML_SUCCESS;
}

// Corrected errors, and those of earlier boots, are there to be ignored.
int nvmlDeviceGetTotalEccErrors(struct nvml_device *device, int error_type, int counter_type,
                                unsigned long long *count)
{
    *count = error_type != NVML_UNCORRECTED || counter_type != NVML_VOLATILE || has(device, "ecc");
    *count += error_type == NVML_CORRECTED && has(device, "corrected");
    return NVML_SUCCESS;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(struct nvml_device *device,
                                              unsigned long long *reasons)
{
    *reasons = device->index == 0 ? NVML_REASON_IDLE : REASON_POWER_CAP;
    *reasons |= has(device, "hot") ? REASON_HOT : has(device, "brake") ? REASON_BRAKE : 0;
    return has(device, "lost") ? NVML_GPU_IS_LOST : NVML_SUCCESS;
}

int nvmlDeviceGetClockInfo(struct nvml_device *device, int clock, unsigned *mhz)
{
    *mhz = device->index == 0 ? 345 : has(device, "hot") ? 900 : 1980;
    return clock == NVML_CLOCK_SM ? NVML_SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetTemperature(struct nvml_device *device, int sensor, unsigned *celsius)
{
    *celsius = has(device, "hot") ? 92 : 55;
    return sensor == NVML_TEMPERATURE_GPU ? NVML_SUCCESS : INVALID_ARGUMENT;
}

int nvmlEventSetCreate(struct nvml_event_set **set)
{
    *set = calloc(1, sizeof **set);
    return NVML_SUCCESS;
}

int nvmlDeviceRegisterEvents(struct nvml_device *device, unsigned long long types,
                             struct nvml_event_set *set)
{
    if (types & NVML_EVENT_XID)
        set->last = device;
    return NVML_SUCCESS;
}

int nvmlEventSetWait_v2(struct nvml_event_set *set, struct nvml_event *event, unsigned wait_ms)
{
    (void)wait_ms;
    const char *xid = getenv("NVML_XID");
    if (++set->looks != 2 || !xid)
        return TIMEOUT;
    *event = (struct nvml_event){
        .device = set->last, .type = NVML_EVENT_XID, .data = strtoull(xid, NULL, 10)};
    return NVML_SUCCESS;
}

int nvmlEventSetFree(struct nvml_event_set *set)
{
    free(set);
    return NVML_SUCCESS;
}
