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
struct count {
    uint64_t operations;
    struct rhythm *rhythm; // from the first spike on
};

// A slow stretch, which is a stall unless the trend takes it for a loss.
struct held_stall {
    struct stall stall;
    uint64_t since; // in the trend's samples
};

struct jolts {
    const struct mix *mix;
    struct events *events;
    const struct trend *trend;
    struct delays *delays;   // by load
    struct held_stall *held; // likewise
    struct lap previous;
    bool was_spike;

    struct count all, by_collective[COLLECTIVE_COUNT], *by_load;
    struct count by_time;
    struct told {
        double period;
        int rank;
        double size, t;
    } told; // the last period

    uint64_t stalls, periods;
    double longest_stall, stalled; // seconds
};

struct jolts jolts_new(const struct mix *mix, struct events *events, const struct trend *trend);
void jolts_free(struct jolts *jolts);

// For operations that are not judged.
void jolts_skip(struct jolts *jolts, size_t load, uint64_t operations);
// `t` is when the lap ended. A `cold` one follows other work, and may be slow for that reason.
void jolts_add(struct jolts *jolts, size_t load, const struct lap *lap, double t, bool cold);
// After the trend has seen a window.
void jolts_settle(struct jolts *jolts);
// Ends the stalls that are still open.
void jolts_finish(struct jolts *jolts);

#endif
