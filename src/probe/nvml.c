// What NVML knows about the GPUs.
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "probe/gpus.h"
#include "probe/nvml_calls.h"

enum { MAX_NVLINKS = 64 };

// Never unloaded, since NCCL uses it too and it may leave threads behind.
void *nvml_load(const char *name)
{
    return dlopen(name, RTLD_NOW | RTLD_NODELETE);
}

int nvml_find_gpu(void *library, unsigned index, struct nvml_device **device, struct nvml_pci *pci)
{
    int status = NVML_CALL(library, nvmlDeviceGetHandleByIndex_v2, index, device);
    return status ? status : NVML_CALL(library, nvmlDeviceGetPciInfo_v3, *device, pci);
}

struct nvml_bus_id nvml_bus_id(const struct nvml_pci *pci)
{
    struct nvml_bus_id id;
    snprintf(id.text, sizeof id.text, "%04x:%02x:%02x.0", pci->domain & 0xfffff, pci->bus & 0xff,
             pci->device & 0xff);
    return id;
}

static struct gpu *gpu_at(const struct nvml_pci *pci, struct gpu **gpus, size_t *count)
{
    struct gpu gpu = {.nearest_nic = NEAR_UNKNOWN};
    snprintf(gpu.bus_id, sizeof gpu.bus_id, "%s", nvml_bus_id(pci).text);
    for (size_t i = 0; i < *count; i++)
        if (strcmp((*gpus)[i].bus_id, gpu.bus_id) == 0)
            return &(*gpus)[i];
    snprintf(gpu.pci_id, sizeof gpu.pci_id, "0x%04x", pci->device_id >> 16);
    APPEND(*gpus, *count, gpu);
    return &(*gpus)[*count - 1];
}

// Many GPUs lack one of these figures, which is no failure.
static int unless_unsupported(int status)
{
    return nvml_is_lost(status) ? status : NVML_SUCCESS;
}

static int read_health(void *library, struct nvml_device *device, struct gpu *gpu)
{
    unsigned long long errors = 0, reasons = 0;
    int status = unless_unsupported(NVML_CALL(library, nvmlDeviceGetTotalEccErrors, device,
                                              NVML_UNCORRECTED, NVML_VOLATILE, &errors));
    if (status == NVML_SUCCESS)
        status = unless_unsupported(
            NVML_CALL(library, nvmlDeviceGetCurrentClocksThrottleReasons, device, &reasons));
    gpu->ecc_errors = errors;
    gpu->throttle =
        reasons & (THROTTLE_HARDWARE | THROTTLE_WARM | THROTTLE_HOT | THROTTLE_POWER_BRAKE);
    for (unsigned link = 0; link < MAX_NVLINKS; link++) {
        int active = 0;
        gpu->nvlinks_up +=
            NVML_CALL(library, nvmlDeviceGetNvLinkState, device, link, &active) == NVML_SUCCESS &&
            active;
    }
    return status;
}

static int read_gpu(void *library, unsigned index, struct gpu **gpus, size_t *count)
{
    struct nvml_device *device = NULL;
    struct nvml_pci pci = {0};
    int status = nvml_find_gpu(library, index, &device, &pci);
    if (status != NVML_SUCCESS)
        return status == NVML_NO_PERMISSION ? NVML_SUCCESS : status; // another job's GPU
    struct gpu *gpu = gpu_at(&pci, gpus, count);
    if (NVML_CALL(library, nvmlDeviceGetName, device, gpu->model, sizeof gpu->model) !=
        NVML_SUCCESS)
        gpu->model[0] = '\0';
    status = read_health(library, device, gpu);
    gpu->answered = status == NVML_SUCCESS;
    return status;
}

static const char *reason(void *library, int status)
{
    return NVML_FIND(library, nvmlErrorString) ? NVML_FIND(library, nvmlErrorString)(status)
                                               : "an error";
}

struct nvml_status probe_nvml(const char *name, struct gpu **gpus, size_t *count)
{
    void *library = nvml_load(name);
    struct nvml_status result = {.loaded = library != NULL};
    if (!library)
        return result;
    unsigned listed = 0;
    int started = NVML_CALL(library, nvmlInit_v2, );
    int status = started ? started : NVML_CALL(library, nvmlDeviceGetCount_v2, &listed);
    if (status != NVML_SUCCESS)
        snprintf(result.failure, sizeof result.failure, "%s", reason(library, status));
    for (unsigned i = 0; i < listed; i++) {
        status = read_gpu(library, i, gpus, count);
        if (status != NVML_SUCCESS)
            snprintf(result.failure, sizeof result.failure, "GPU %u: %s", i,
                     reason(library, status));
    }
    if (started == NVML_SUCCESS)
        (void)NVML_CALL(library, nvmlShutdown, );
    dlclose(library);
    return result;
}
