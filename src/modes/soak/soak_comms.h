// A soak's groups, communicators and buffers. They are made anew for each draw of the groups, and
// after each diagnosis. All processes call these, and errors are agreed.
#ifndef MODES_SOAK_SOAK_COMMS_H
#define MODES_SOAK_SOAK_COMMS_H

#include "harness/measure/op_samples.h"
#include "modes/soak/load_set.h"

enum { MOST_LAPS = 2048 }; // in one step

struct rig {
    struct session *session;
    struct mix *mix;
    struct team team;
    bool is_open;
    uint64_t draws, steps;
    struct pace *paces; // by load: one collective's says nothing about another's
    struct attendance attendance;
    struct laps laps; // of the last step
};

// Also lists the mix's loads. Call rig_free after an error too.
struct error *rig_start(struct rig *rig, struct session *session, struct mix *mix,
                        const struct criteria *criteria);
void rig_close(struct rig *rig);
struct error *rig_reopen(struct rig *rig, bool new_draw);
void rig_free(struct rig *rig);

// Runs `count` verified operations of a load, into `laps`.
void rig_run(struct rig *rig, size_t load, uint64_t count);

// Gives each of `hosts` a group, so that each group has `size` hosts or more. Free the result.
int *draw_groups(uint64_t seed, int hosts, int size);

#endif
