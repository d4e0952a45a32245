// Looks at each operation for stalls and periodic spikes. In process 0 only.
#ifndef MODES_SOAK_STALLS_H
#define MODES_SOAK_STALLS_H

#include "harness/measure/op_sample.h"
#include "modes/soak/bandwidth_trend.h"
#include "modes/soak/events.h"
#include "modes/soak/load_set.h"
#include "stats/outliers.h"
#include "stats/periodicity.h"

// A way to count operations, in which a spike may have a period.
struct op_counter {
    uint64_t operations;
    struct periodicity *periodicity; // from the first spike on
};

// A slow stretch, which is a stall unless the trend takes it for a loss.
struct held_stall {
    struct stall stall;
    uint64_t since; // in the trend's samples
};

struct stall_detector {
    const struct load_set *load_set;
    struct events *events;
    const struct trend *trend;
    struct outliers *outliers; // by load
    struct held_stall *held;   // likewise
    struct op_sample previous;
    bool was_spike;

    struct op_counter all, by_collective[COLLECTIVE_COUNT], *by_load;
    struct op_counter by_time;
    struct reported_period {
        double period;
        int rank;
        double size, t;
    } reported; // the last period

    uint64_t stalls, periods;
    double longest_stall, stalled; // seconds
};

struct stall_detector stall_detector_new(const struct load_set *load_set, struct events *events,
                                         const struct trend *trend);
void stall_detector_free(struct stall_detector *stall_detector);

// For operations that are not judged.
void stall_detector_skip(struct stall_detector *stall_detector, size_t load, uint64_t operations);
// `t` is when the operation ended. A `cold` one follows other work, and may be slow for that
// reason.
void stall_detector_add(struct stall_detector *stall_detector, size_t load,
                        const struct op_sample *sample, double t, bool cold);
// After the trend has seen a window.
void stall_detector_settle(struct stall_detector *stall_detector);
// An outage counts even if it began at `t` or later, while the soak paused for a diagnosis.
void stall_detector_add_diagnosis(struct stall_detector *stall_detector,
                                  const struct diagnosis *diagnosis, double t);
// Other groups have other usual times.
void stall_detector_new_draw(struct stall_detector *stall_detector);
// Ends the stalls that are still open.
void stall_detector_finish(struct stall_detector *stall_detector);

#endif
