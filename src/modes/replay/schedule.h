// A workload's actions as calls with exact sizes, cut into parts that fit the buffers. It is the
// same on all ranks.
#ifndef MODES_REPLAY_SCHEDULE_H
#define MODES_REPLAY_SCHEDULE_H

#include "harness/measure/sequence.h"
#include "modes/replay/workload/workload.h"

// What becomes of an action.
struct scheduled_op {
    struct shape shape; // its count is 0 without a collective
    size_t size;
    size_t offsets[ROLE_COUNT];
    bool overlaps, ends_part;
};

struct schedule {
    const struct workload *workload;
    enum vf_type type;
    struct scheduled_op *entries; // by action
    size_t rounded;               // calls whose size had to grow

    size_t buffer_bytes[ROLE_COUNT];
    size_t min_bytes;     // that both buffers could be
    size_t library_bytes; // that a library in host memory may take for its own copies
    size_t parts;
    size_t cut_overlaps; // parts that end, for lack of memory, while calls or stages overlap
};

struct schedule schedule_new(const struct workload *workload, enum vf_type type,
                             enum overlap_reach reach);
void schedule_free(struct schedule *schedule);

struct schedule_limits {
    size_t budget;     // for both buffers and the library's own copies
    size_t room;       // for both buffers, unless single calls need more
    size_t preferred;  // likewise, while nothing overlaps
    double size_scale; // that the sizes have already
    bool in_host_memory, symmetric;
};

// Refuses a call that does not fit even alone; `path` names the file.
struct error *schedule_cut(struct schedule *schedule, const struct schedule_limits *limits,
                           const char *path);

// Of both buffers.
size_t schedule_buffer_bytes(const struct schedule *schedule);

// Of the stage that has most.
double workload_compute_seconds(const struct workload *workload);

// "line 12, attention, forward". Free it.
char *action_origin(const struct action *action);

#endif
