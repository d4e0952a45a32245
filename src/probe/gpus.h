// A host's NVIDIA GPUs. `root` goes before /sys and /proc, and is "" for this host.
#ifndef PROBE_GPUS_H
#define PROBE_GPUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "probe/locality.h"
#include "probe/pcie.h"

// NVML's reasons for low clocks, less those of a healthy GPU (idle, power cap, settings).
enum throttle {
    THROTTLE_HARDWARE = 0x08, // also shows for a moment while clocks change
    THROTTLE_WARM = 0x20,
    THROTTLE_HOT = 0x40,
    THROTTLE_POWER_BRAKE = 0x80
};

// Plain data, so that it can travel between processes.
struct gpu {
    char bus_id[16];
    char pci_id[8]; // 0x2330: tells models apart without a driver

    // Only in a thorough inventory.
    struct pcie_link pcie;
    enum nearness nearest_nic;
    bool answered; // to NVML, which shows only the GPUs that this job may use
    char model[96];
    int nvlinks_up;
    uint64_t ecc_errors; // uncorrected, since the driver was loaded
    unsigned throttle;
};

struct nvml_status {
    bool loaded;
    char failure[96]; // of the library as a whole, or of a GPU that it lists; or empty
};

#define PCI_VENDOR_NVIDIA "0x10de" // as sysfs writes it

// Those on the PCI bus, by bus id, whether or not a driver runs them. The caller frees them.
struct gpu *probe_gpus(const char *root, const char *vendor, size_t *count);

// Loads the library `name`, and adds what it knows, also GPUs that a container hides from the bus.
// It can take seconds.
struct nvml_status probe_nvml(const char *name, struct gpu **gpus, size_t *count);

#endif
