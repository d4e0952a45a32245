#include "probe/gpus.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "probe/directory.h"

// Class 03 is a display controller; NVIDIA also makes bridges and switches.
static bool is_gpu(const char *root, const char *bus_id, const char *vendor)
{
    char text[16];
    return file_peek(text, sizeof text, "%s/sys/bus/pci/devices/%s/vendor", root, bus_id) &&
           strcmp(text, vendor) == 0 &&
           file_peek(text, sizeof text, "%s/sys/bus/pci/devices/%s/class", root, bus_id) &&
           strncmp(text, "0x03", 4) == 0;
}

static int compare_names(const void *left, const void *right)
{
    const struct dirent *const *a = left, *const *b = right;
    return strcmp((*a)->d_name, (*b)->d_name);
}

struct gpu *probe_gpus(const char *root, const char *vendor, size_t *count)
{
    struct gpu *gpus = NULL;
    struct directory devices = directory_read(root, "sys/bus/pci/devices");
    // Natural order would put bus 9a before bus 18.
    if (devices.count > 0)
        qsort(devices.entries, (size_t)devices.count, sizeof *devices.entries, compare_names);
    *count = 0;
    for (int i = 0; i < devices.count; i++) {
        const char *bus_id = devices.entries[i]->d_name;
        if (!is_gpu(root, bus_id, vendor))
            continue;
        struct gpu gpu = {.nearest_nic = NEAR_UNKNOWN};
        snprintf(gpu.bus_id, sizeof gpu.bus_id, "%.15s", bus_id);
        file_peek(gpu.pci_id, sizeof gpu.pci_id, "%s/sys/bus/pci/devices/%s/device", root, bus_id);
        APPEND(gpus, *count, gpu);
    }
    directory_free(&devices);
    return gpus;
}
