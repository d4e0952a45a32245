// NVML as NCCL's topology search needs it: the CUDA stand-in's GPUs, each with 18 NVLinks to a
// switch. The layouts are those of NCCL's src/include/nvmlwrap.h.
#include "probe/nvml.h"
#include "tests/standin/standin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_GPUS = 32, NVLINKS = 18, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6 };
enum { FIELD_NVLINK_STATE = 165, P2P_OK = 0 };

struct nvml_device {
    char unused;
};

struct nvml_field {
    unsigned id, scope;
    long long timestamp, latency;
    int type, status;
    unsigned long long value;
};

static struct nvml_device devices[MAX_GPUS];

static unsigned gpu_count(void)
{
    long count = standin_setting("STANDIN_GPUS", 4);
    return count < MAX_GPUS ? (unsigned)count : MAX_GPUS;
}

static unsigned bus_of(const struct nvml_device *device)
{
    return (unsigned)standin_pci_bus((int)(device - devices));
}

const char *nvmlErrorString(int status)
{
    return status == NOT_FOUND ? "Not Found" : "Unknown Error";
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
    *count = gpu_count();
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvml_device **device)
{
    if (index >= gpu_count())
        return INVALID_ARGUMENT;
    *device = &devices[index];
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByIndex(unsigned index, struct nvml_device **device)
{
    return nvmlDeviceGetHandleByIndex_v2(index, device);
}

int nvmlDeviceGetHandleByPciBusId(const char *bus_id, struct nvml_device **device)
{
    const char *bus = strchr(bus_id, ':');
    for (*device = devices; bus && *device < devices + gpu_count(); ++*device)
        if (bus_of(*device) == strtoul(bus + 1, NULL, 16))
            return NVML_SUCCESS;
    return NOT_FOUND;
}

int nvmlDeviceGetIndex(struct nvml_device *device, unsigned *index)
{
    *index = (unsigned)(device - devices);
    return NVML_SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(struct nvml_device *device, struct nvml_pci *pci)
{
    *pci = (struct nvml_pci){.domain = (unsigned)standin_setting("STANDIN_HOST", 0),
                             .bus = bus_of(device),
                             .device_id = 0x233010de};
    return NVML_SUCCESS;
}

int nvmlDeviceGetName(struct nvml_device *device, char *name, unsigned size)
{
    (void)device;
    snprintf(name, size, "Stand-in GPU");
    return NVML_SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(struct nvml_device *device, int *major, int *minor)
{
    (void)device;
    *major = standin_capability() / 10;
    *minor = standin_capability() % 10;
    return NVML_SUCCESS;
}

int nvmlDeviceGetP2PStatus(struct nvml_device *one, struct nvml_device *other, int kind,
                           int *status)
{
    (void)one;
    (void)other;
    (void)kind;
    *status = P2P_OK;
    return NVML_SUCCESS;
}

int nvmlDeviceGetNvLinkState(struct nvml_device *device, unsigned link, int *active)
{
    (void)device;
    *active = link < NVLINKS;
    return *active ? NVML_SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetNvLinkCapability(struct nvml_device *device, unsigned link, int kind, int *has)
{
    (void)kind;
    return nvmlDeviceGetNvLinkState(device, link, has);
}

// The first version of the struct, which starts with the bus id. NCCL takes this one for a switch.
int nvmlDeviceGetNvLinkRemotePciInfo(struct nvml_device *device, unsigned link,
                                     struct nvml_pci *pci)
{
    (void)device;
    (void)link;
    snprintf(pci->legacy_bus_id, sizeof pci->legacy_bus_id, "fffffff:ffff:ff");
    return NVML_SUCCESS;
}

int nvmlDeviceGetFieldValues(struct nvml_device *device, int count, struct nvml_field *fields)
{
    (void)device;
    for (struct nvml_field *field = fields; field < fields + count; field++) {
        field->status = field->id == FIELD_NVLINK_STATE ? NVML_SUCCESS : NOT_SUPPORTED;
        field->value = field->scope < NVLINKS;
    }
    return NVML_SUCCESS;
}
