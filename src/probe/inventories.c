#include "probe/inventories.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/ranges.h"

static const char *const nic_kinds[] = {"InfiniBand", "RoCE", "Ethernet"};
static const char *const nearnesses[] = {"same switch", "same NUMA node", NULL, "other NUMA node"};

void inventories_free(struct inventories *inventories)
{
    free(inventories->names);
    free(inventories->hosts);
    free(inventories->storage);
}

static const char *known(const char *text)
{
    return *text ? text : NULL;
}

static int64_t limit(uint64_t bytes)
{
    return bytes >= FIELD_UNLIMITED ? FIELD_UNLIMITED : (int64_t)bytes;
}

// An idle device's speed varies from moment to moment, and would set like hosts apart.
static struct pcie_link steady_link(struct pcie_link link, bool is_active)
{
    link.speed = is_active ? link.speed : 0;
    return link.width ? link : (struct pcie_link){0};
}

static struct nic_group nic_group_of(const struct nic *nic)
{
    return (struct nic_group){.kind = nic_kinds[nic->kind],
                              .state = nic->state,
                              .is_virtual = !*nic->bus_id,
                              .gbps = nic->gbps,
                              .lanes = nic->lanes,
                              .mtu = nic->mtu,
                              .firmware = known(nic->firmware),
                              .gid_index = nic->gid_index,
                              .pcie = steady_link(nic->pcie, nic->active)};
}

static struct gpu_group gpu_group_of(const struct gpu *gpu)
{
    return (struct gpu_group){.pci_id = known(gpu->pci_id),
                              .model = known(gpu->model),
                              .pcie = steady_link(gpu->pcie, false),
                              .nvlinks_up = gpu->answered ? gpu->nvlinks_up : NOBODY,
                              .ecc_errors = gpu->answered ? (int64_t)gpu->ecc_errors : NOBODY,
                              .nearest_nic = nearnesses[gpu->nearest_nic]};
}

// Distinct items, each of which has its count as its first member and its first field.
struct groups {
    const struct record_type *type;
    void *items;
    size_t count;
};

static size_t *group_at(const struct groups *groups, size_t index)
{
    return (size_t *)((char *)groups->items + index * groups->type->size);
}

// Counts `item` into its group, which may be a new copy of it, and returns the group's index.
static size_t groups_add(struct groups *groups, const void *item)
{
    const struct record_type *type = groups->type;
    struct record_type uncounted = {NULL, type->size, type->fields + 1, type->count - 1};
    size_t i = 0;
    while (i < groups->count && !record_equal(&uncounted, group_at(groups, i), item))
        i++;
    if (i == groups->count) {
        groups->items = grow(groups->items, groups->count++, type->size);
        record_copy(type, group_at(groups, i), item);
    }
    ++*group_at(groups, i);
    return i;
}

// Groups of equal size keep their order.
static void *commonest_first(struct groups *groups)
{
    size_t size = groups->type->size, *moved = allocate(1, size);
    for (size_t i = 1; i < groups->count; i++) {
        memcpy(moved, group_at(groups, i), size);
        size_t at = i;
        for (; at > 0 && *group_at(groups, at - 1) < *moved; at--)
            memcpy(group_at(groups, at), group_at(groups, at - 1), size);
        memcpy(group_at(groups, at), moved, size);
    }
    free(moved);
    return groups->items ? groups->items : allocate(0, size);
}

// Without names and addresses, which differ between like hosts in a cloud.
static struct host_kind host_kind_of(const struct inventory *host)
{
    struct groups nics = {.type = &nic_group_type}, gpus = {.type = &gpu_group_type};
    for (size_t i = 0; i < host->nic_count; i++)
        groups_add(&nics, (struct nic_group[]){nic_group_of(&host->nics[i])});
    for (size_t i = 0; i < host->gpu_count; i++)
        groups_add(&gpus, (struct gpu_group[]){gpu_group_of(&inventory_gpus(host)[i])});
    // By default /dev/shm is half the memory, which differs by a few pages between like hosts.
    uint64_t shm = host->shm > GIB && host->shm != UNLIMITED ? host->shm / GIB * GIB : host->shm;
    return (struct host_kind){.nics = commonest_first(&nics),
                              .nic_groups = nics.count,
                              .gpus = commonest_first(&gpus),
                              .gpu_groups = gpus.count,
                              .driver = text_copy(known(host->driver)),
                              .gpudirect = text_copy(known(host->gpudirect)),
                              .cpus = host->cpus,
                              .own_cpus = host->own_cpus,
                              .memlock = limit(host->memlock),
                              .shm = limit(shm)};
}

struct host_kinds inventories_by_kind(const struct inventories *inventories)
{
    struct groups kinds = {.type = &host_kind_type};
    size_t *kind_of = NEW(size_t, inventories->count);
    for (size_t i = 0; i < inventories->count; i++) {
        struct host_kind kind = host_kind_of(inventories->hosts[i]);
        kind_of[i] = groups_add(&kinds, &kind);
        record_free(&host_kind_type, &kind);
    }
    const char **names = NEW(const char *, inventories->count);
    for (size_t kind = 0; kind < kinds.count; kind++) {
        size_t count = 0;
        for (size_t i = 0; i < inventories->count; i++)
            if (kind_of[i] == kind)
                names[count++] = inventories->names[i];
        ((struct host_kind *)kinds.items)[kind].hosts = host_ranges(names, count, 0);
    }
    free(names);
    free(kind_of);
    return (struct host_kinds){commonest_first(&kinds), kinds.count};
}
