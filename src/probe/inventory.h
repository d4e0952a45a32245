// All that one host has.
#ifndef PROBE_INVENTORY_H
#define PROBE_INVENTORY_H

#include "probe/gpus.h"
#include "probe/nics.h"

#define UNLIMITED UINT64_MAX

// One allocation without pointers, so that it can travel between processes: the GPUs follow the
// NICs.
struct inventory {
    char driver[32];    // NVIDIA's; empty if none is loaded
    char gpudirect[16]; // how NICs can reach GPU memory: peermem, dma-buf, or empty
    uint64_t memlock;   // bytes that the probing process may lock, or UNLIMITED
    uint64_t shm;       // the size of /dev/shm; 0 if there is none
    int cpus, own_cpus; // online, and open to the probing process

    // Only in a thorough inventory.
    struct nvml_status nvml;
    enum nearness cpus_to_gpu; // from the probing process to its first GPU

    size_t nic_count, gpu_count;
    struct nic nics[];
};

// `root` goes before /sys, /proc and /dev, and is "" for this host, the only one that NVML is asked
// about. Only `thorough` reads what is slow: NVML, libibverbs, hwloc, PCIe links and error
// counters. The caller frees the result.
struct inventory *probe_inventory(const char *root, bool thorough);

static inline struct gpu *inventory_gpus(const struct inventory *inventory)
{
    return (struct gpu *)(inventory->nics + inventory->nic_count);
}

static inline size_t inventory_bytes(const struct inventory *inventory)
{
    return sizeof *inventory + inventory->nic_count * sizeof(struct nic) +
           inventory->gpu_count * sizeof(struct gpu);
}

size_t inventory_answering_gpus(const struct inventory *inventory);

// The NICs that collectives would use: the fastest active RDMA ports or, without any, the fastest
// interfaces. Slower ones are taken to serve storage or management. None if no rate is known.
struct fabric_nics {
    bool rdma;
    double gbps;
    size_t nics;
};

struct fabric_nics inventory_fabric(const struct inventory *inventory);

// Takes `count` like NICs into account; start from all 0.
void fabric_add(struct fabric_nics *fabric, bool rdma, double gbps, size_t count);

static inline bool fabric_has(const struct fabric_nics *fabric, const struct nic *nic)
{
    return nic->gbps > 0 && nic->gbps == fabric->gbps && nic_is_rdma(nic) == fabric->rdma;
}

#endif
