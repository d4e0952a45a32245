// Calls into an NVML that was loaded at run time.
#ifndef PROBE_NVML_CALLS_H
#define PROBE_NVML_CALLS_H

#include <dlfcn.h>
#include <stdbool.h>

#include "probe/nvml.h"

#define NVML_FIND(library, function) ((__typeof__(function) *)dlsym((library), #function))
#define NVML_CALL(library, function, ...)                                                          \
    (NVML_FIND(library, function) ? NVML_FIND(library, function)(__VA_ARGS__)                      \
                                  : NVML_MISSING_FUNCTION)

struct nvml_bus_id {
    char text[16];
};

// For dlclose; NULL if there is no such library.
void *nvml_load(const char *name);
int nvml_find_gpu(void *library, unsigned index, struct nvml_device **device, struct nvml_pci *pci);
// As sysfs writes it.
struct nvml_bus_id nvml_bus_id(const struct nvml_pci *pci);

static inline bool nvml_is_lost(int status)
{
    return status == NVML_GPU_IS_LOST || status == NVML_RESET_REQUIRED;
}

#endif
