// Follows a spell in which time is lost faster than the limit allows: to falls that are too short
// to last, or to stalls and delays that the level's median hides. In process 0 only.
#ifndef MODES_SOAK_LOSSY_SPELL_H
#define MODES_SOAK_LOSSY_SPELL_H

#include "modes/soak/bandwidth_trend.h"
#include "modes/soak/goodput.h"

// Zeroed is none. Times are in seconds.
struct lossy_spell {
    double since;
    struct work all, fresh;    // the second from when it was --lasting old
    double worst, worst_fresh; // window's loss
    double excess;             // lost beyond the limit; the spell ends when it is made up
    uint64_t earlier_losses;   // the trend's lasting ones
    uint64_t windows;
    int diagnoses;     // that it has asked for
    bool is_explained; // by one of them
    bool is_reported;
};

// After the trend has seen the same window, which began at `start`. It adds its events, its wish
// for a diagnosis and its lasting loss to the trend's.
void spell_add(struct lossy_spell *spell, struct trend *trend, double limit,
               const struct work *window, double start);

// It was diagnosed and still loses time, but has not lasted yet.
bool spell_is_undecided(const struct lossy_spell *spell, const struct trend *trend, double limit);

#endif
