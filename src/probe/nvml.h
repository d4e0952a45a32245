// The part of NVIDIA's management library that we call, as its API reference gives it. The library
// comes with the driver, so it is loaded at run time.
#ifndef PROBE_NVML_H
#define PROBE_NVML_H

#define NVML_LIBRARY "libnvidia-ml.so.1"

enum {
    NVML_SUCCESS = 0,
    NVML_NO_PERMISSION = 4,
    NVML_MISSING_FUNCTION = 13,
    NVML_GPU_IS_LOST = 15,
    NVML_RESET_REQUIRED = 16
};
enum { NVML_CORRECTED = 0, NVML_UNCORRECTED = 1, NVML_VOLATILE = 0 };
enum { NVML_CLOCK_SM = 1, NVML_TEMPERATURE_GPU = 0, NVML_REASON_IDLE = 1, NVML_EVENT_XID = 8 };

struct nvml_device;
struct nvml_event_set;

struct nvml_event {
    struct nvml_device *device;
    unsigned long long type, data;
    unsigned gpu_instance, compute_instance;
};

struct nvml_pci {
    char legacy_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

const char *nvmlErrorString(int status);
int nvmlInit_v2(void);
int nvmlShutdown(void);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvml_device **device);
int nvmlDeviceGetPciInfo_v3(struct nvml_device *device, struct nvml_pci *pci);
int nvmlDeviceGetName(struct nvml_device *device, char *name, unsigned size);
int nvmlDeviceGetNvLinkState(struct nvml_device *device, unsigned link, int *active);
int nvmlDeviceGetTotalEccErrors(struct nvml_device *device, int error_type, int counter_type,
                                unsigned long long *count);
int nvmlDeviceGetCurrentClocksThrottleReasons(struct nvml_device *device,
                                              unsigned long long *reasons);
int nvmlDeviceGetClockInfo(struct nvml_device *device, int clock, unsigned *mhz);
int nvmlDeviceGetTemperature(struct nvml_device *device, int sensor, unsigned *celsius);
int nvmlEventSetCreate(struct nvml_event_set **set);
int nvmlDeviceRegisterEvents(struct nvml_device *device, unsigned long long types,
                             struct nvml_event_set *set);
int nvmlEventSetWait_v2(struct nvml_event_set *set, struct nvml_event *event, unsigned wait_ms);
int nvmlEventSetFree(struct nvml_event_set *set);

#endif
