#include "probe/inventories.h"

#include <stdlib.h>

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

static json_t *known_text(const char *text)
{
    return json_text(*text ? text : NULL);
}

static json_t *known_integer(int value)
{
    return value > 0 ? json_integer(value) : json_null();
}

static json_t *known_real(double value)
{
    return value > 0 ? json_real(value) : json_null();
}

static json_t *limit(uint64_t bytes)
{
    return bytes == UNLIMITED ? json_string("unlimited") : json_integer((json_int_t)bytes);
}

// An idle GPU's speed varies from moment to moment, and would set like hosts apart.
static json_t *pcie_to_json(const struct pcie_link *link, bool with_speed)
{
    if (link->width == 0)
        return json_null();
    return json_pack("{si so so so}", "width", link->width, "best_width",
                     known_integer(link->best_width), "speed",
                     known_real(with_speed ? link->speed : 0), "best_speed",
                     known_real(link->best_speed));
}

static json_t *nic_to_json(const struct nic *nic)
{
    // clang-format off
    return json_pack("{ss so sb so so so so so so}",
        "kind", nic_kinds[nic->kind],
        "state", json_text(nic->state),
        "virtual", !*nic->bus_id,
        "gbps", known_real(nic->gbps),
        "lanes", known_integer(nic->lanes),
        "mtu", known_integer(nic->mtu),
        "firmware", known_text(nic->firmware),
        "gid_index", nic->gid_index < 0 ? json_null() : json_integer(nic->gid_index),
        "pcie", pcie_to_json(&nic->pcie, nic->active));
    // clang-format on
}

static json_t *gpu_to_json(const struct gpu *gpu)
{
    // clang-format off
    return json_pack("{so so so so so so}",
        "pci_id", known_text(gpu->pci_id),
        "model", known_text(gpu->model),
        "pcie", pcie_to_json(&gpu->pcie, false),
        "nvlinks_up", gpu->answered ? json_integer(gpu->nvlinks_up) : json_null(),
        "ecc_errors", gpu->answered ? json_integer((json_int_t)gpu->ecc_errors) : json_null(),
        "nearest_nic", json_text(nearnesses[gpu->nearest_nic]));
    // clang-format on
}

// A tally maps each distinct object, as text, to [the object, [the names of those like it]].
static json_t *tally_entry(json_t *tally, json_t *object)
{
    char *key = json_dumps(object, JSON_COMPACT);
    if (!json_object_get(tally, key))
        json_object_set_new(tally, key, json_pack("[O[]]", object));
    json_t *entry = json_object_get(tally, key);
    json_decref(object);
    free(key);
    return entry;
}

static void tally_name(json_t *entry, const char *name)
{
    json_array_append_new(json_array_get(entry, 1), json_text(name));
}

static json_t *name_ranges(const json_t *names)
{
    size_t count = json_array_size(names);
    const char **texts = NEW(const char *, count);
    for (size_t i = 0; i < count; i++)
        texts[i] = json_string_value(json_array_get(names, i));
    json_t *json = json_taken_text(host_ranges(texts, count, 0));
    free(texts);
    return json;
}

static json_int_t count_of(const json_t *object)
{
    return json_integer_in(object, "count");
}

// Frees the tally, and returns its objects with their counts, commonest first. With a `label`, each
// also lists its names.
static json_t *tally_finish(json_t *tally, const char *label)
{
    json_t *list = json_array(), *entry;
    const char *key;
    json_object_foreach (tally, key, entry) {
        const json_t *names = json_array_get(entry, 1);
        json_t *object = json_pack("{sI}", "count", (json_int_t)json_array_size(names));
        if (label)
            json_object_set_new(object, label, name_ranges(names));
        json_object_update(object, json_array_get(entry, 0));
        size_t at = json_array_size(list);
        while (at > 0 && count_of(json_array_get(list, at - 1)) < count_of(object))
            at--;
        json_array_insert_new(list, at, object);
    }
    json_decref(tally);
    return list;
}

// Without names and addresses, which differ between like hosts in a cloud.
static json_t *host_to_json(const struct inventory *host)
{
    json_t *nics = json_object(), *gpus = json_object();
    for (size_t i = 0; i < host->nic_count; i++)
        tally_name(tally_entry(nics, nic_to_json(&host->nics[i])), "");
    for (size_t i = 0; i < host->gpu_count; i++)
        tally_name(tally_entry(gpus, gpu_to_json(&inventory_gpus(host)[i])), "");
    // By default /dev/shm is half the memory, which differs by a few pages between like hosts.
    uint64_t gib = UINT64_C(1) << 30;
    uint64_t shm = host->shm > gib && host->shm != UNLIMITED ? host->shm / gib * gib : host->shm;
    // clang-format off
    return json_pack("{so so so so si si so so}",
        "nics", tally_finish(nics, NULL),
        "gpus", tally_finish(gpus, NULL),
        "driver", known_text(host->driver),
        "gpudirect", known_text(host->gpudirect),
        "cpus", host->cpus,
        "own_cpus", host->own_cpus,
        "memlock", limit(host->memlock),
        "shm", limit(shm));
    // clang-format on
}

json_t *inventories_to_json(const struct inventories *inventories)
{
    json_t *kinds = json_object(), **entries = NEW(json_t *, inventories->count);
    for (size_t i = 0; i < inventories->count; i++) {
        size_t twin = 0;
        while (inventories->hosts[twin] != inventories->hosts[i])
            twin++;
        entries[i] =
            twin < i ? entries[twin] : tally_entry(kinds, host_to_json(inventories->hosts[i]));
        tally_name(entries[i], inventories->names[i]);
    }
    free(entries);
    return tally_finish(kinds, "hosts");
}
