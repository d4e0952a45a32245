// Looks at each operation for stalls and periodic spikes. In process 0 only.
#ifndef SOAK_JOLTS_H
#define SOAK_JOLTS_H

#include "analysis/delays.h"
#include "analysis/lap.h"
#include "analysis/rhythm.h"
#include "soak/events.h"
#include "soak/mix.h"

// A way to count operations, in which a spike may have a period.
struct count {
    uint64_t operations;
    struct rhythm *rhythm; // from the first spike on
};

struct jolts {
    const struct mix *mix;
    struct events *events;
    struct delays *delays; // by load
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

struct jolts jolts_new(const struct mix *mix, struct events *events);
void jolts_free(struct jolts *jolts);

// For operations that are not judged.
void jolts_skip(struct jolts *jolts, size_t load, uint64_t operations);
// `t` is when the lap ended. A `cold` one follows other work, and may be slow for that reason.
void jolts_add(struct jolts *jolts, size_t load, const struct lap *lap, double t, bool cold);
// Ends the stalls that are still open.
void jolts_finish(struct jolts *jolts);

#endif
