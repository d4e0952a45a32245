// Tells stalls and spikes from the usual course of one kind of operation.
#ifndef STATS_OUTLIERS_H
#define STATS_OUTLIERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MIN_STALL 0.1    // seconds
#define MIN_SPIKE 100e-6 // likewise

enum { RECENT_COUNT = 31 };

// The median and the scatter of the last few values.
struct running_median {
    double recent[RECENT_COUNT];
    uint64_t seen;
    double median, deviation;
};

struct stall {
    double t, seconds; // its start, and the time that was lost
    int rank;          // or NOBODY
    int operations;
    double longest; // of their shares of `seconds`
};

// Zeroed is new.
struct outliers {
    struct running_median time, cycle;
    struct stall open;             // while slow operations follow each other
    double early_cycle, early_end; // the longest of those that came before anything was usual
};

// It has seen enough to tell what is usual.
bool outliers_are_known(const struct outliers *outliers);

// By how many seconds an operation's `time` stands out; 0 if it does not.
double outliers_spike(struct outliers *outliers, double time);

// The same for its whole `cycle`, against the higher bar of a stall.
double outliers_excess(struct outliers *outliers, double cycle);

// Follows the `excess` of each operation, which ended at `t`, and returns whether a stall has
// ended. `straggler` explains the excess, or is NOBODY.
bool outliers_stall(struct outliers *outliers, double t, double excess, int straggler,
                    struct stall *stall);

// Judges the first operations, once those after them have shown what is usual. It takes the same
// `cycle` and `t`, after outliers_excess.
bool outliers_early_stall(struct outliers *outliers, double t, double cycle, struct stall *stall);

// So many slow operations in a row, of which none stands out, may be a loss of bandwidth instead.
bool stall_is_stretch(const struct stall *stall);

#endif
