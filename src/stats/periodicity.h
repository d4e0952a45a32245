// Finds periods among spikes, whose positions are operation indices or seconds.
#ifndef STATS_PERIODICITY_H
#define STATS_PERIODICITY_H

#include <stdbool.h>
#include <stdint.h>

struct periodic_spike {
    double period;
    double size; // the median of the spikes on the beat
    int spikes;  // that support it
    int rank;    // that most of those were tagged with, or -1
};

// Spikes are kept in subsets: one for all, and others by size and by rank, where a dense background
// neither hides nor evicts the few that are alike.
enum {
    PERIODICITY_SIZE_SUBSETS = 12,
    PERIODICITY_RANK_SUBSETS = 7,
    PERIODICITY_SUBSETS = 1 + PERIODICITY_SIZE_SUBSETS + PERIODICITY_RANK_SUBSETS,
    PERIODICITY_MAIN_ONSETS = 1024,
    PERIODICITY_SIDE_ONSETS = 128,
    PERIODICITY_PERIODS = 16
};

// The first spike of a burst.
struct periodicity_onset {
    double position, size;
    int rank;
    uint32_t ordinal; // among all of its subset's spikes; wraps
};

struct periodicity_subset {
    uint64_t onsets;
    uint32_t spikes;
    double last;
};

// The fields are private.
struct periodicity {
    double jitter;
    double trials; // periods tried so far
    struct periodicity_subset subsets[PERIODICITY_SUBSETS];
    struct periodicity_onset
        onsets[PERIODICITY_MAIN_ONSETS + (PERIODICITY_SUBSETS - 1) * PERIODICITY_SIDE_ONSETS];
    double periods[PERIODICITY_PERIODS];
    int period_count;
};

// `jitter` is how far a spike may lie from its beat: 0 for indices.
struct periodicity periodicity_new(double jitter);

// Takes one spike, with -1 for no rank. Positions must increase. True once for each new period,
// up to PERIODICITY_PERIODS of them.
bool periodicity_add(struct periodicity *periodicity, double position, double size, int rank,
                     struct periodic_spike *found);

#endif
