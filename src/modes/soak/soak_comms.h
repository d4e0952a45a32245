// A soak's groups, communicators and buffers. They are made anew for each draw of the groups, and
// after each diagnosis. All processes call these, and errors are agreed.
#ifndef MODES_SOAK_SOAK_COMMS_H
#define MODES_SOAK_SOAK_COMMS_H

#include "harness/measure/op_samples.h"
#include "modes/soak/load_set.h"

enum { MAX_OP_SAMPLES = 2048 }; // in one step

struct soak_comms {
    struct session *session;
    struct load_set *load_set;
    struct comm comm;
    uint64_t draw, steps;
    struct rate_estimate *rates; // by load: one collective's says nothing about another's
    struct sched_stats sched_stats;
    struct op_samples samples; // of the last step
};

// Also lists the load set's loads. Call soak_comms_free after an error too.
struct error *soak_comms_start(struct soak_comms *comms, struct session *session,
                               struct load_set *load_set, const struct criteria *criteria);
// After comms_close, with the groups of `draw`.
struct error *soak_comms_reopen(struct soak_comms *comms);
void soak_comms_free(struct soak_comms *comms);

// Runs `count` verified operations of a load, into `samples`.
void soak_comms_run(struct soak_comms *comms, size_t load, uint64_t count);

// Each host's group in the present draw. Free it.
int *soak_comms_groups(const struct soak_comms *comms);

// Gives each of `hosts` a group, so that each group has `size` hosts or more. Free the result.
int *draw_groups(uint64_t seed, int hosts, int size);

#endif
