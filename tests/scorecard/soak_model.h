// A soak's operations on a drawn fabric, with what only a long run meets. It stands in for the
// ranks, and decides nothing.
#ifndef TESTS_SCORECARD_SOAK_MODEL_H
#define TESTS_SCORECARD_SOAK_MODEL_H

#include "modes/soak/load_set.h"
#include "tests/scorecard/fabric.h"

enum { MODEL_LOADS = 8 };

enum soak_fault {
    SOAK_HEALTHY,
    SOAK_PARTS,     // the fabric's planted faults
    SOAK_DELAYS,    // one rank sleeps in a minority of the operations
    SOAK_OUTAGE,    // one host is gone, once
    SOAK_SLOW_DOWN, // of all hosts, at once or gradually
};

struct soak_model {
    struct fabric *fabric;
    struct options options;
    struct load loads[MODEL_LOADS];
    struct load_set load_set;
    struct transfer *transfers[2];       // to the next host of the group, and to the one opposite
    double bytes[MODEL_LOADS];           // of each transfer
    double healthy_seconds[MODEL_LOADS]; // the median, once a fault is planted
    double gap_share;                    // of an operation's time, for barriers and verification

    // All ranks feel these alike. They are relative deviations.
    double op_noise, second_noise, wander, wander_seconds;
    double second, second_draw, wander_draw;

    enum soak_fault fault;
    double start, loss, ramp; // of delays, or of a slow-down
    int late_rank, every, late_ops[MODEL_LOADS];
    bool sleeps_between; // operations, and not inside them
};

// A healthy soak, in its first groups. The model cannot be moved.
void soak_model_draw(struct soak_model *model, struct fabric *fabric);
// Each fault alone costs the soak 20% or more once it has begun, or is an outage of over 10 s.
void soak_model_plant(struct soak_model *model);
void soak_model_form_groups(struct soak_model *model, uint64_t draw);
// Advances the fabric's clock.
struct op_sample soak_model_run(struct soak_model *model, size_t load);
// One line. Free it.
char *soak_model_describe(const struct soak_model *model);
void soak_model_free(struct soak_model *model);

#endif
