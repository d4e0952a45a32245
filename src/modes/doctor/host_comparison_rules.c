#include "modes/doctor/host_comparison_rules.h"

#include <string.h>

#include "base/alloc.h"

static double port_rate(const struct inventory *host, const struct nic *nic)
{
    (void)host;
    return nic_is_rdma(nic) && nic->active ? nic->gbps : NO_PART;
}

static double interface_rate(const struct inventory *host, const struct nic *nic)
{
    (void)host;
    return !nic_is_rdma(nic) && nic->gbps > 0 ? nic->gbps : NO_PART;
}

static double if_known(double figure)
{
    return figure > 0 ? figure : NO_PART;
}

static bool in_fabric(const struct inventory *host, const struct nic *nic)
{
    struct fabric_nics fabric = inventory_fabric(host);
    return fabric_has(&fabric, nic);
}

static double nic_mtu(const struct inventory *host, const struct nic *nic)
{
    return if_known(in_fabric(host, nic) ? nic->mtu : 0);
}

// A link below its own best has a finding already.
static int lanes(const struct pcie_link *link)
{
    return link->best_width ? link->best_width : link->width;
}

static double nic_lanes(const struct inventory *host, const struct nic *nic)
{
    return if_known(in_fabric(host, nic) ? lanes(&nic->pcie) : 0);
}

static double nic_speed(const struct inventory *host, const struct nic *nic)
{
    const struct pcie_link *link = &nic->pcie;
    double speed = link->best_speed > 0 ? link->best_speed : link->speed;
    return if_known(in_fabric(host, nic) ? speed : 0);
}

static double gpu_lanes(const struct inventory *host, const struct gpu *gpu)
{
    (void)host;
    return if_known(lanes(&gpu->pcie));
}

static double gpu_speed(const struct inventory *host, const struct gpu *gpu)
{
    (void)host;
    return if_known(gpu->pcie.best_speed);
}

// Where NVML shows no GPU at all, the bus is all that we know.
static double gpu_presence(const struct inventory *host, const struct gpu *gpu)
{
    return gpu->answered || inventory_answering_gpus(host) == 0 ? 1 : NO_PART;
}

int max_nvlinks(const struct inventory *host)
{
    int max = 0;
    for (size_t i = 0; i < host->gpu_count; i++)
        if (inventory_gpus(host)[i].nvlinks_up > max)
            max = inventory_gpus(host)[i].nvlinks_up;
    return max;
}

// A GPU below the others of its host has a finding already.
static double gpu_nvlinks(const struct inventory *host, const struct gpu *gpu)
{
    return gpu->answered ? max_nvlinks(host) : NO_PART;
}

static char *gpu_model(const struct inventory *host)
{
    return host->gpu_count ? text_format("%s", inventory_gpus(host)->pci_id) : NULL;
}

static char *driver(const struct inventory *host)
{
    return *host->driver ? text_format("%s", host->driver) : NULL;
}

// The distinct versions, in order.
static char *firmware(const struct inventory *host)
{
    char *text = NULL;
    for (const char *last = "", *next;; last = next) {
        next = NULL;
        for (const struct nic *nic = host->nics; nic < host->nics + host->nic_count; nic++)
            if (in_fabric(host, nic) && strcmp(nic->firmware, last) > 0 &&
                (!next || strcmp(nic->firmware, next) < 0))
                next = nic->firmware;
        if (!next)
            return text;
        text_append(&text, "%s%s", text ? " and " : "", next);
    }
}

#define CABLE "Check the cable, its transceivers and the switch port"
#define CARD "Check that the card is seated and has a driver (lspci, dmesg)"
#define SLOT "Compare the slot and its BIOS settings with the other hosts' (lspci -vv)"
#define LINK_FINDINGS                                                                              \
    .lower = {FINDING_SLOW_PORT, .remedy = CABLE}, .fewer = {FINDING_MISSING_NIC, .remedy = CARD}, \
    .down = {FINDING_PORT_DOWN, .remedy = CABLE}

const struct host_attribute host_attributes[] = {
    {"active RDMA ports", " Gb/s", .of_nic = port_rate, LINK_FINDINGS},
    {"Ethernet links", " Gb/s", .of_nic = interface_rate, LINK_FINDINGS, .minor_beside_rdma = true},
    {"MTU", "", .of_nic = nic_mtu,
     .lower = {FINDING_MIXED_MTU, .remedy = "Give all hosts and switch ports the same MTU"}},
    {"NIC PCIe width", " lanes", .of_nic = nic_lanes,
     .lower = {FINDING_PCIE_WIDTH, .remedy = SLOT}},
    {"NIC PCIe speed", " GT/s", .of_nic = nic_speed, .lower = {FINDING_PCIE_SPEED, .remedy = SLOT}},
    {"GPUs", .of_gpu = gpu_presence,
     .fewer = {FINDING_MISSING_GPU,
               .remedy = "See nvidia-smi, Xid lines in dmesg, and what the job was given"}},
    {"GPU PCIe width", " lanes", .of_gpu = gpu_lanes,
     .lower = {FINDING_PCIE_WIDTH, .remedy = SLOT}},
    {"best GPU PCIe speed", " GT/s", .of_gpu = gpu_speed,
     .lower = {FINDING_PCIE_SPEED, .remedy = SLOT}},
    {"active NVLinks per GPU", "", .of_gpu = gpu_nvlinks,
     .lower = {FINDING_NVLINK_DOWN,
               .remedy = "See nvidia-smi nvlink -s, and the fabric manager's log"}},
    {"GPU model (PCI id)", .of_host = gpu_model,
     .lower = {FINDING_MIXED_GPUS, .remedy = "The slowest model sets the pace of a collective"}},
    {"NVIDIA driver", .of_host = driver,
     .lower = {FINDING_MIXED_DRIVERS, .remedy = "Install one version everywhere"}},
    {"NIC firmware", .of_host = firmware,
     .lower = {FINDING_MIXED_FIRMWARE, .remedy = "Install one version everywhere"}},
};

const size_t host_attribute_count = COUNT_OF(host_attributes);
