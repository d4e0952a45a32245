// What is wrong with a host whatever the others have.
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "base/units.h"
#include "modes/doctor/checks.h"
#include "modes/doctor/host_comparison_rules.h"

// Totals since boot include the errors of plugging a cable in.
enum { NOTABLE_ERRORS = 100, NOTABLE_DOWNS = 20 };

#define RESEAT "Reseat the card and its riser, and check the slot's BIOS settings (lspci -vv)"

static const struct finding_spec
    narrow_link = {FINDING_PCIE_WIDTH, .remedy = RESEAT},
    slow_link = {FINDING_PCIE_SPEED, .remedy = RESEAT},
    link_errors = {FINDING_COUNTER,
                   .remedy =
                       "These may be old: if they grow under load, clean or replace the cable"},
    no_manager = {FINDING_NO_SUBNET_MANAGER,
                  .remedy = "If this port is meant for use, check sminfo"},
    no_gid = {FINDING_NO_GID,
              .remedy = "If this port is meant for use, give its interface an IP address"},
    no_driver = {FINDING_GPU_UNUSABLE, .remedy = "Load or reinstall the NVIDIA driver"},
    nvml_fails = {FINDING_GPU_UNUSABLE,
                  .remedy = "See nvidia-smi, and Xid lines in dmesg; then reboot"},
    no_nvml = {FINDING_GPU_UNCHECKED,
               .remedy = "Put the driver's libnvidia-ml.so.1 in the library path"},
    hidden_gpus = {FINDING_GPU_UNCHECKED,
                   .remedy = "If the job was given them all, look for NVRM lines in dmesg"},
    nvlink_down = {FINDING_NVLINK_DOWN,
                   .remedy = "See nvidia-smi nvlink -s; then reset or reseat the GPU"},
    far_nic = {FINDING_FAR_NIC,
               .remedy =
                   "Check that the cards are in the slots meant for them (nvidia-smi topo -m)"},
    ecc = {FINDING_GPU_ECC,
           .remedy = "Reset the GPU, and replace it if they return (nvidia-smi -q -d ECC)"},
    throttled = {FINDING_GPU_THROTTLED,
                 .remedy = "Check cooling and power (nvidia-smi -q -d PERFORMANCE)"},
    low_memlock = {FINDING_MEMLOCK,
                   .remedy =
                       "Set `ulimit -l unlimited` for the launcher's daemon or the container"},
    small_shm = {FINDING_SMALL_SHM, .remedy = "Give it 1 GiB or more (docker run --shm-size)"},
    no_gpudirect = {FINDING_NO_GPUDIRECT,
                    .remedy = "Load nvidia_peermem, or use the open kernel module"},
    far_binding = {FINDING_FAR_BINDING,
                   .remedy = "Check the launcher's binding (--bind-to, --cpu-bind)"};

struct checked_host {
    struct host_findings *findings_by_host;
    const char *name;
    const struct inventory *host;
};

#define ADD_FINDING(checked, spec, device, ...)                                                    \
    host_findings_add((checked)->findings_by_host, spec, (checked)->name, device, __VA_ARGS__)

static struct finding_spec fault_if(struct finding_spec spec, bool fault)
{
    spec.severity = fault ? SEVERITY_FAULT : SEVERITY_WARNING;
    return spec;
}

static void check_width(const struct checked_host *checked, const char *device,
                        const struct pcie_link *link, bool matters)
{
    if (link->width > 0 && link->width < link->best_width)
        ADD_FINDING(checked, fault_if(narrow_link, matters), device,
                    "the PCIe path of %s is x%d instead of x%d", device, link->width,
                    link->best_width);
}

// Unlike a GPU, a NIC in use keeps its link's speed. Beside RDMA, Ethernet is for management.
static void check_nic(const struct checked_host *checked, const struct nic *nic,
                      const struct fabric_nics *fabric)
{
    struct nic_name name = nic_name(nic);
    const struct pcie_link *link = &nic->pcie;
    bool matters = nic_is_rdma(nic) || !fabric->rdma;
    if (strcmp(nic->state, "INIT/LinkUp") == 0)
        ADD_FINDING(checked, no_manager, name.text,
                    "%s has a link, but no subnet manager has set it up", name.text);
    if (!nic->active)
        return;
    check_width(checked, name.text, link, matters);
    if (link->speed > 0 && link->speed < link->best_speed)
        ADD_FINDING(checked, fault_if(slow_link, matters), name.text,
                    "the PCIe link of %s runs at %g GT/s instead of %g", name.text, link->speed,
                    link->best_speed);
    if (nic->kind == NIC_ROCE && nic->gid_index < 0 && nic->gbps >= fabric->gbps)
        ADD_FINDING(checked, no_gid, name.text, "%s has no RoCE v2 GID", name.text);
    if (nic->saturated || nic->link_errors >= NOTABLE_ERRORS || nic->link_downs >= NOTABLE_DOWNS)
        ADD_FINDING(checked, link_errors, name.text,
                    "%s has counted %" PRIu64 " link errors and %" PRIu64 " link losses%s",
                    name.text, nic->link_errors, nic->link_downs,
                    nic->saturated ? ", and a counter is saturated, so it hides new ones" : "");
}

// Where bridges join only some GPUs, one with no link at all may be meant so.
static void check_nvlinks(const struct checked_host *checked, const struct gpu *gpu)
{
    const struct inventory *host = checked->host;
    int max = max_nvlinks(host);
    size_t linked = 0;
    for (size_t i = 0; i < host->gpu_count; i++)
        linked += inventory_gpus(host)[i].nvlinks_up > 0;
    if (gpu->answered && gpu->nvlinks_up < max &&
        (gpu->nvlinks_up > 0 || 4 * linked >= 3 * inventory_answering_gpus(host)))
        ADD_FINDING(checked, nvlink_down, gpu->bus_id,
                    "GPU %s has %d active NVLinks, where others of its host have %d", gpu->bus_id,
                    gpu->nvlinks_up, max);
}

static void check_gpu(const struct checked_host *checked, const struct gpu *gpu)
{
    check_nvlinks(checked, gpu);
    if (gpu->nearest_nic == NEAR_OTHER_NUMA_NODE &&
        (size_t)inventory_fabric(checked->host).nics >= checked->host->gpu_count)
        ADD_FINDING(checked, far_nic, gpu->bus_id,
                    "the NUMA node of GPU %s has none of the fast NICs", gpu->bus_id);
    check_width(checked, gpu->bus_id, &gpu->pcie, true);
    if (gpu->ecc_errors)
        ADD_FINDING(checked, ecc, gpu->bus_id, "GPU %s has %" PRIu64 " uncorrected ECC error%s",
                    gpu->bus_id, gpu->ecc_errors, plural(gpu->ecc_errors));
    bool severe = gpu->throttle & (THROTTLE_HOT | THROTTLE_POWER_BRAKE);
    if (gpu->throttle)
        ADD_FINDING(checked, fault_if(throttled, severe), gpu->bus_id, "GPU %s is slowed by %s",
                    gpu->bus_id,
                    gpu->throttle & THROTTLE_POWER_BRAKE ? "the power brake"
                    : gpu->throttle & THROTTLE_HOT       ? "overheating"
                    : gpu->throttle & THROTTLE_WARM      ? "warmth"
                                                         : "its hardware");
}

static void check_gpu_software(const struct checked_host *checked, bool has_rdma)
{
    const struct inventory *host = checked->host;
    size_t answered = inventory_answering_gpus(host);
    // A host without GPUs may have the library all the same, which then fails to start.
    if (*host->nvml.failure && (host->gpu_count || *host->driver))
        ADD_FINDING(checked, nvml_fails, NULL, "NVML reports '%s'", host->nvml.failure);
    else if (host->gpu_count && !answered && !*host->driver)
        ADD_FINDING(checked, no_driver, NULL, "no driver runs the GPUs");
    else if (answered < host->gpu_count && !host->nvml.loaded)
        ADD_FINDING(checked, no_nvml, NULL,
                    "NVML cannot be loaded, so ECC, NVLink and throttling went unchecked");
    else if (answered < host->gpu_count)
        ADD_FINDING(checked, hidden_gpus, NULL,
                    "NVML shows %zu of the %zu GPUs, so the rest went unchecked", answered,
                    host->gpu_count);
    if (host->gpu_count && has_rdma && *host->driver && !*host->gpudirect)
        ADD_FINDING(
            checked, no_gpudirect, NULL,
            "without GPUDirect RDMA, traffic between GPUs and NICs passes through host memory");
}

static void check_host(const struct checked_host *checked)
{
    const struct inventory *host = checked->host;
    struct fabric_nics fabric = inventory_fabric(host);
    for (size_t i = 0; i < host->nic_count; i++)
        check_nic(checked, &host->nics[i], &fabric);
    for (size_t i = 0; i < host->gpu_count; i++)
        check_gpu(checked, &inventory_gpus(host)[i]);
    check_gpu_software(checked, fabric.rdma);
    if (fabric.rdma && host->memlock < GIB)
        ADD_FINDING(checked, fault_if(low_memlock, host->memlock < 64 * MIB), NULL,
                    "a process may lock only %s, and RDMA locks its buffers and queues",
                    size_label(host->memlock).text);
    if (host->gpu_count > 1 && host->shm < GIB)
        ADD_FINDING(checked, small_shm, NULL,
                    "/dev/shm holds only %s, and NCCL may need it between a host's GPUs",
                    size_label(host->shm).text);
    if (host->cpus_to_gpu == NEAR_OTHER_NUMA_NODE)
        ADD_FINDING(checked, far_binding, NULL,
                    "the first process is bound to another NUMA node than that of the first GPU");
}

// Three or more hosts do not all break alike: some boards wire fewer lanes than their ports claim.
// And what may be a choice where it is common is an omission where it is rare.
static void weigh_by_spread(struct host_findings *findings_by_host, size_t hosts)
{
    for (size_t i = 0; hosts >= 3 && i < findings_by_host->count; i++) {
        struct host_finding *host_finding = &findings_by_host->each[i];
        enum finding_kind kind = host_finding->spec.kind;
        if (host_finding->host_count == hosts &&
            (kind == narrow_link.kind || kind == slow_link.kind))
            host_finding->spec = (struct finding_spec){
                kind, "All hosts are alike in this: check that it is their design",
                SEVERITY_WARNING};
        if (2 * host_finding->host_count < hosts &&
            (kind == no_gpudirect.kind || kind == no_gid.kind))
            host_finding->spec.severity = SEVERITY_FAULT;
    }
}

void check_each_host(struct host_findings *findings_by_host, const struct inventories *inventories)
{
    for (size_t i = 0; i < inventories->count; i++)
        check_host(
            &(struct checked_host){findings_by_host, inventories->names[i], inventories->hosts[i]});
    weigh_by_spread(findings_by_host, inventories->count);
}
