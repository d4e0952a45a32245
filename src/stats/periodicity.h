// Finds periods among spikes, whose positions are operation indices or seconds.
#ifndef STATS_PERIODICITY_H
#define STATS_PERIODICITY_H

#include <stdbool.h>
#include <stdint.h>

struct beat {
    double period;
    double size; // the median of the spikes on the beat
    int spikes;  // that support it
    int rank;    // that most of those were tagged with, or -1
};

// Spikes are kept in lanes: one for all, and others by size and by rank, where a dense background
// neither hides nor evicts the few that are alike.
enum {
    RHYTHM_SIZE_LANES = 12,
    RHYTHM_RANK_LANES = 7,
    RHYTHM_LANES = 1 + RHYTHM_SIZE_LANES + RHYTHM_RANK_LANES,
    RHYTHM_MAIN_MARKS = 1024,
    RHYTHM_SIDE_MARKS = 128,
    RHYTHM_PERIODS = 16
};

// The first spike of a burst.
struct rhythm_mark {
    double position, size;
    int rank;
    uint32_t ordinal; // among all of its lane's spikes; wraps
};

struct rhythm_lane {
    uint64_t marks;
    uint32_t spikes;
    double last;
};

// The fields are private.
struct rhythm {
    double jitter;
    double trials; // periods tried so far
    struct rhythm_lane lanes[RHYTHM_LANES];
    struct rhythm_mark marks[RHYTHM_MAIN_MARKS + (RHYTHM_LANES - 1) * RHYTHM_SIDE_MARKS];
    double periods[RHYTHM_PERIODS];
    int period_count;
};

// `jitter` is how far a spike may lie from its beat: 0 for indices.
struct rhythm rhythm_new(double jitter);

// Takes one spike, with -1 for no rank. Positions must increase. True once for each new period,
// up to RHYTHM_PERIODS of them.
bool rhythm_add(struct rhythm *rhythm, double position, double size, int rank, struct beat *found);

#endif
