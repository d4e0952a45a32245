// The `run` record: what ran, where, and with which settings (doc/results.md). Unless a comment
// says otherwise, NULL, 0 or "" is unknown, and an empty list that is not NULL is known to be so.
#ifndef RECORDS_RUN_RECORD_H
#define RECORDS_RUN_RECORD_H

#include "records/fields.h"

#define RESULTS_SCHEMA 1

// A rank's line in the header and the run record.
struct rank_info {
    int rank, group, pid, device;
    char host[68];
    char bus_id[16];
    char name[96];
    char uuid[48];
};

// "Best" is what both ends can do, so a card in a narrower slot is at its best.
struct pcie_link {
    int width, best_width;
    double speed, best_speed; // GT/s for each lane
};

// A host's NICs that are alike.
struct nic_group {
    size_t count;
    const char *kind, *state, *firmware;
    bool is_virtual;
    double gbps;
    int lanes, mtu;
    int gid_index; // or NOBODY
    struct pcie_link pcie;
};

struct gpu_group {
    size_t count;
    const char *pci_id, *model, *nearest_nic;
    struct pcie_link pcie;
    int64_t nvlinks_up, ecc_errors; // or NOBODY
};

// Hosts that are alike.
struct host_kind {
    size_t count;
    const char *hosts, *driver, *gpudirect;
    struct nic_group *nics;
    struct gpu_group *gpus;
    size_t nic_groups, gpu_groups;
    int cpus, own_cpus;   // or NOBODY
    int64_t memlock, shm; // bytes, FIELD_UNLIMITED or NOBODY
};

struct host_kinds {
    struct host_kind *each; // commonest first
    size_t count;
};

// A replay's communicators of one kind.
struct replay_groups {
    char *group_kind, *first; // the ranks of the first, as ranges
    int groups, ranks;
};

struct replay_plan {
    char *file, *format, *type;
    int ranks, tp, ep, dp, pp, stated_ranks;
    size_t rows, bytes, skipped, buffer_bytes, parts;
    bool computes;
    double compute_us;
    struct replay_groups *groups;
    char **notes;
    size_t group_count, note_count;
};

struct text_list {
    char **each;
    size_t count;
};

struct text_map {
    struct named_text *each;
    size_t count;
};

struct setting {
    char *name;
    json_t *value; // a text, number or flag, as the option is
};

struct run_record {
    int schema;
    char *source; // the kind of log that it was made from; NULL for our own record
    char *start_time, *command, *backend, *buffers, *launcher;
    int ranks, processes, hosts;
    int64_t seed; // or NOBODY
    bool simulated;
    struct text_list arguments, host_names, host_switches;
    struct text_map versions, environment, environment_files;
    struct setting *settings;
    struct rank_info *devices;
    size_t setting_count, device_count;
    struct host_kinds inventory;
    struct replay_plan *workload;
};

extern const struct record_type run_record_type, host_kinds_type, host_kind_type, nic_group_type,
    gpu_group_type, replay_plan_type;

// With nothing known.
static inline struct run_record run_record_new(void)
{
    return (struct run_record){.schema = RESULTS_SCHEMA, .seed = NOBODY};
}

// NULL if the name has no value.
const char *text_map_get(const struct text_map *map, const char *name);
// Copies both texts.
void text_map_set(struct text_map *map, const char *name, const char *value);
// Takes over `value`.
void run_record_set_option(struct run_record *run, const char *name, json_t *value);

#endif
