// A replay's `step` and `replay` records.
#ifndef RECORDS_REPLAY_H
#define RECORDS_REPLAY_H

#include "records/fields.h"

struct step_record {
    size_t step;
    double time_us, exposed_us;
};

// Calls of a step that count as one.
struct replay_calls {
    char *group_kind, *collective;
    bool overlaps;
    size_t calls;
    double time_us;
    int ranks; // these three for `traffic`
    size_t bytes;
    double busbw;
    int line; // and these for `costliest`
    char *name, *phase;
    size_t size;
};

struct slowest_group {
    char *group_kind, *ranks, *hosts;
    int group, groups;
    double time_us, median_us;
};

// That of a dry run has only `traffic`, without times.
struct replay_record {
    size_t steps;
    double step_us, step_min_us, step_max_us, compute_us, exposed_us;
    struct replay_calls *traffic, *costliest;
    struct slowest_group *slowest;
    size_t traffic_count, costliest_count, slowest_count;
};

extern const struct record_type step_type, replay_type;

#endif
