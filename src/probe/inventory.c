#include "probe/inventory.h"

#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "probe/nic_counters.h"
#include "probe/nvml.h"

static void read_limits(struct inventory *inventory, const char *root)
{
    // The capability counts only outside user namespaces, where all ids map to themselves.
    char ids[128];
    bool enclosed =
        file_peek(ids, sizeof ids, "%s/proc/self/uid_map", root) && !strstr(ids, " 4294967295");
    bool exempt =
        !enclosed &&
        (file_peek_number(root, "proc/self/status", "CapEff:", 16, 0) >> CAP_IPC_LOCK & 1);
    inventory->memlock =
        exempt ? UNLIMITED
               : file_peek_number(root, "proc/self/limits", "Max locked memory", 10, UNLIMITED);

    struct statvfs space;
    char *path = text_format("%s/dev/shm", root);
    if (statvfs(path, &space) == 0) // a tmpfs without a limit reports no blocks
        inventory->shm = space.f_blocks ? space.f_blocks * space.f_frsize : UNLIMITED;
    free(path);

    cpu_set_t own;
    inventory->cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
    inventory->own_cpus =
        sched_getaffinity(0, sizeof own, &own) == 0 ? CPU_COUNT(&own) : inventory->cpus;
}

// Only NVIDIA's open kernel module exports dma-bufs.
static void read_driver(struct inventory *inventory, const char *root)
{
    static const char *const peer_modules[] = {"nvidia_peermem", "nv_peer_mem", "efa_nv_peermem"};
    char text[256];
    file_peek(inventory->driver, sizeof inventory->driver, "%s/sys/module/nvidia/version", root);
    file_peek(text, sizeof text, "%s/proc/driver/nvidia/version", root);
    const char *way = strstr(text, "Open Kernel Module") ? "dma-buf" : "";
    for (size_t i = 0; i < COUNT_OF(peer_modules); i++)
        if (file_peek(text, sizeof text, "%s/sys/module/%s/initstate", root, peer_modules[i]))
            way = "peermem";
    snprintf(inventory->gpudirect, sizeof inventory->gpudirect, "%s", way);
}

static void examine_nic(struct nic *nic, const char *root)
{
    nic->pcie = probe_pcie_link(root, nic->bus_id);
    if (!nic->active)
        return;
    struct nic_counters counters = counters_open(root, nic, COUNTER_LINK_ERROR | COUNTER_LINK_DOWN);
    struct counter_sum errors = counters_sum(&counters, COUNTER_LINK_ERROR);
    struct counter_sum downs = counters_sum(&counters, COUNTER_LINK_DOWN);
    nic->link_errors = errors.value;
    nic->link_downs = downs.value;
    nic->saturated = errors.state == COUNTER_SATURATED || downs.state == COUNTER_SATURATED;
    counters_close(&counters);
}

static enum nearness nearest_nic(const struct inventory *inventory, const struct locality *locality,
                                 const struct gpu *gpu)
{
    struct fabric_nics fabric = inventory_fabric(inventory);
    enum nearness nearest = fabric.nics ? NEAR_OTHER_NUMA_NODE : NEAR_UNKNOWN;
    for (const struct nic *nic = inventory->nics; nic < inventory->nics + inventory->nic_count;
         nic++) {
        if (!fabric_has(&fabric, nic))
            continue;
        enum nearness nearness = locality_between(locality, gpu->bus_id, nic->bus_id);
        nearest = nearness < nearest ? nearness : nearest;
    }
    return nearest;
}

static void examine(struct inventory *inventory, const char *root)
{
    for (size_t i = 0; i < inventory->nic_count; i++)
        examine_nic(&inventory->nics[i], root);
    struct locality *locality = inventory->gpu_count ? locality_load(root) : NULL;
    struct gpu *gpus = inventory_gpus(inventory);
    for (size_t i = inventory->gpu_count; i-- > 0;) {
        gpus[i].pcie = probe_pcie_link(root, gpus[i].bus_id);
        gpus[i].nearest_nic = nearest_nic(inventory, locality, &gpus[i]);
        if (gpus[i].answered)
            inventory->cpus_to_gpu = locality_between(locality, "", gpus[i].bus_id);
    }
    locality_free(locality);
}

struct inventory *probe_inventory(const char *root, bool thorough)
{
    struct inventory head = {.cpus_to_gpu = NEAR_UNKNOWN};
    struct nic *nics = probe_nics(root, thorough, &head.nic_count);
    struct gpu *gpus = probe_gpus(root, PCI_VENDOR_NVIDIA, &head.gpu_count);
    if (thorough && !*root)
        head.nvml = probe_nvml(NVML_LIBRARY, &gpus, &head.gpu_count);

    struct inventory *inventory = allocate(1, inventory_bytes(&head));
    *inventory = head;
    memcpy(inventory->nics, nics, head.nic_count * sizeof *nics);
    if (gpus)
        memcpy(inventory_gpus(inventory), gpus, head.gpu_count * sizeof *gpus);
    free(gpus);
    free(nics);
    read_limits(inventory, root);
    read_driver(inventory, root);
    if (thorough)
        examine(inventory, root);
    return inventory;
}

size_t inventory_answering_gpus(const struct inventory *inventory)
{
    size_t count = 0;
    for (size_t i = 0; i < inventory->gpu_count; i++)
        count += inventory_gpus(inventory)[i].answered;
    return count;
}

void fabric_add(struct fabric_nics *fabric, bool rdma, double gbps, size_t count)
{
    if (gbps > 0 && (rdma == fabric->rdma ? gbps > fabric->gbps : rdma))
        *fabric = (struct fabric_nics){.rdma = rdma, .gbps = gbps};
    if (gbps > 0 && rdma == fabric->rdma && gbps == fabric->gbps)
        fabric->nics += count;
}

struct fabric_nics inventory_fabric(const struct inventory *inventory)
{
    struct fabric_nics fabric = {0};
    for (size_t i = 0; i < inventory->nic_count; i++)
        fabric_add(&fabric, nic_is_rdma(&inventory->nics[i]), inventory->nics[i].gbps, 1);
    return fabric;
}
