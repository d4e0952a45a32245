#include "records/run_record.h"

#include <stdlib.h>

#define COMPARED .compared = true
#define OR_NULL .zero_is_null = true
#define OR_ABSENT .zero_is_null = true, .optional = true

static bool nic_has_link(const void *nic)
{
    return ((const struct nic_group *)nic)->pcie.width > 0;
}

static bool gpu_has_link(const void *gpu)
{
    return ((const struct gpu_group *)gpu)->pcie.width > 0;
}

static bool has_gpu(const void *rank)
{
    return *((const struct rank_info *)rank)->bus_id;
}

static bool has_pid(const void *rank)
{
    return ((const struct rank_info *)rank)->pid > 0;
}

// A log has no such fields.
static bool is_own(const void *run)
{
    return !((const struct run_record *)run)->source;
}

static bool states_simulation(const void *run)
{
    return is_own(run) || ((const struct run_record *)run)->simulated;
}

// clang-format off
#define RECORD struct pcie_link
static RECORD_TYPE(pcie_link_type, NULL,
    {FIELD(width), OR_NULL}, {FIELD(best_width), OR_NULL},
    {FIELD(speed), OR_NULL}, {FIELD(best_speed), OR_NULL});
#undef RECORD

#define RECORD struct nic_group
RECORD_TYPE(nic_group_type, NULL,
    {FIELD(count)}, {FIELD(kind)}, {FIELD(state)}, {FIELD_AS("virtual", is_virtual)},
    {FIELD(gbps), OR_NULL}, {FIELD(lanes), OR_NULL}, {FIELD(mtu), OR_NULL},
    {FIELD(firmware)}, {FIELD(gid_index)},
    {STRUCT_FIELD(pcie, pcie_link_type), .is_known = nic_has_link});
#undef RECORD

#define RECORD struct gpu_group
RECORD_TYPE(gpu_group_type, NULL,
    {FIELD(count)}, {FIELD(pci_id)}, {FIELD(model)},
    {STRUCT_FIELD(pcie, pcie_link_type), .is_known = gpu_has_link},
    {FIELD(nvlinks_up)}, {FIELD(ecc_errors)}, {FIELD(nearest_nic)});
#undef RECORD

#define RECORD struct host_kind
RECORD_TYPE(host_kind_type, NULL,
    {FIELD(count)}, {FIELD(hosts)},
    {LIST_FIELD("nics", nics, nic_groups, nic_group_type), OR_NULL, COMPARED},
    {LIST_FIELD("gpus", gpus, gpu_groups, gpu_group_type), OR_NULL, COMPARED},
    {FIELD(driver), COMPARED}, {FIELD(gpudirect), COMPARED},
    {FIELD(cpus), COMPARED}, {FIELD(own_cpus), COMPARED},
    {FIELD(memlock), .is_limit = true, COMPARED}, {FIELD(shm), .is_limit = true, COMPARED});
#undef RECORD

#define RECORD struct host_kinds
RECORD_TYPE(host_kinds_type, NULL, {LIST_FIELD(NULL, each, count, host_kind_type), OR_NULL});
#undef RECORD

#define RECORD struct replay_groups
static RECORD_TYPE(replay_groups_type, NULL,
    {FIELD(group_kind)}, {FIELD(groups)}, {FIELD(ranks)}, {FIELD(first)});
#undef RECORD

#define RECORD struct replay_plan
RECORD_TYPE(replay_plan_type, NULL,
    {FIELD(file), COMPARED}, {FIELD(format)}, {FIELD(rows), COMPARED}, {FIELD(ranks)},
    {FIELD(tp), COMPARED}, {FIELD(ep), COMPARED}, {FIELD(dp), COMPARED}, {FIELD(pp), COMPARED},
    {FIELD(stated_ranks), OR_NULL}, {FIELD(type)}, {FIELD(bytes)}, {FIELD(skipped)},
    {FIELD(computes)}, {FIELD(compute_us), COMPARED}, {FIELD(buffer_bytes)}, {FIELD(parts)},
    {LIST_FIELD("groups", groups, group_count, replay_groups_type)},
    {LIST_FIELD("notes", notes, note_count, text_type)});
#undef RECORD

#define RECORD struct rank_info
static RECORD_TYPE(rank_info_type, NULL,
    {FIELD(rank)}, {FIELD(group)}, {FIELD(host)}, {FIELD(pid), OR_ABSENT},
    {FIELD(device), .is_known = has_gpu}, {FIELD(bus_id), OR_NULL},
    {FIELD(uuid), .is_known = has_gpu, .is_written = has_pid}, {FIELD(name), OR_NULL});
#undef RECORD

#define RECORD struct setting
static RECORD_TYPE(setting_type, NULL, {FIELD(name)}, {FIELD_AS(NULL, value)});
#undef RECORD

#define RECORD struct run_record
// NOLINTBEGIN(bugprone-macro-parentheses): offsetof takes none
#define TEXT_LIST(member) LIST_FIELD(#member, member.each, member.count, text_type)
#define TEXT_MAP(member) MAP_FIELD(#member, member.each, member.count, named_text_type)
// NOLINTEND(bugprone-macro-parentheses)
RECORD_TYPE(run_record_type, "run",
    {FIELD(schema)}, {FIELD(source), OR_ABSENT}, {FIELD(start_time)},
    {FIELD(command), COMPARED}, {TEXT_LIST(arguments), OR_ABSENT},
    {FIELD(backend), COMPARED}, {FIELD(buffers), OR_ABSENT, COMPARED},
    {FIELD(ranks), OR_NULL, COMPARED}, {FIELD(processes), OR_ABSENT},
    {FIELD(hosts), OR_NULL, COMPARED}, {TEXT_LIST(host_names), OR_NULL},
    {FIELD(seed), .is_written = is_own},
    {FIELD(launcher), .is_written = is_own, COMPARED},
    {TEXT_MAP(versions), OR_NULL},
    {MAP_FIELD("settings", settings, setting_count, setting_type), OR_NULL},
    {TEXT_MAP(environment), OR_NULL}, {TEXT_MAP(environment_files), OR_ABSENT},
    {LIST_FIELD("devices", devices, device_count, rank_info_type), OR_NULL},
    {FIELD(simulated), .is_written = states_simulation},
    {STRUCT_FIELD(inventory, host_kinds_type), OR_ABSENT},
    {TEXT_LIST(host_switches), OR_ABSENT}, {POINTER_FIELD(workload, replay_plan_type), OR_ABSENT});
// clang-format on

static struct named_text *find(const struct text_map *map, const char *name)
{
    for (size_t i = 0; i < map->count; i++)
        if (same_text(map->each[i].name, name))
            return &map->each[i];
    return NULL;
}

const char *text_map_get(const struct text_map *map, const char *name)
{
    const struct named_text *entry = find(map, name);
    return entry ? entry->value : NULL;
}

void text_map_set(struct text_map *map, const char *name, const char *value)
{
    struct named_text *entry = find(map, name);
    if (entry) {
        free(entry->value);
        entry->value = text_copy(value);
    } else {
        APPEND(map->each, map->count, (struct named_text){text_copy(name), text_copy(value)});
    }
}

void run_record_set_option(struct run_record *run, const char *name, json_t *value)
{
    for (size_t i = 0; i < run->setting_count; i++)
        if (same_text(run->settings[i].name, name)) {
            json_decref(run->settings[i].value);
            run->settings[i].value = value;
            return;
        }
    APPEND(run->settings, run->setting_count, (struct setting){text_copy(name), value});
}
