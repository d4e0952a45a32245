// From what each process says of itself: whether the job hangs, and whom the others wait for.
#ifndef HARNESS_WATCHDOG_HANG_ANALYSIS_H
#define HARNESS_WATCHDOG_HANG_ANALYSIS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum activity {
    ACTIVITY_WORKING,  // on its own: allocating, filling, checking
    ACTIVITY_CALLING,  // in the communication library
    ACTIVITY_DRAINING, // waiting for queued operations to end
    ACTIVITY_BARRIER   // waiting for all processes, in control traffic
};

enum peer_state {
    PEER_UNKNOWN, // no answer, but its host never gave one: a firewall, perhaps
    PEER_ANSWERS,
    PEER_FROZEN,      // its kernel answers, and it does not
    PEER_GONE,        // its kernel says that it has ended
    PEER_UNREACHABLE, // its host answered at the start, and no longer does
    PEER_FINISHED     // ended in the last phase, as it should
};

enum stack {
    STACK_NOT_SEEN,
    STACK_IN_LIBRARY,
    STACK_ELSEWHERE, // never in a communication library
    STACK_BLOCKED    // takes no signal: held in the kernel
};

struct peer_status {
    enum peer_state state;
    int host;
    // The rest is known only of those that answer.
    int group;
    uint64_t phase, advances, iteration; // how far it has come, most significant first
    enum activity activity;
    double time_left; // seconds until it has stalled too long; 0 or less once it has
    double limit;
    bool printing, writing; // to stdout, and to a file
    enum stack stack;
    bool only_through_others; // the process that asks cannot reach it directly
    bool lost_next_host;      // over one of the networks that reached it at the start
};

enum hang_cause {
    HANG_UNCLEAR,
    HANG_GONE,
    HANG_FROZEN,
    HANG_CUT_OFF,
    HANG_SPLIT, // two sides cannot reach each other; the suspects are the far side
    HANG_RING,  // the suspects have lost the next host, in a pattern that singles out none
    HANG_LINK,  // the suspects and the process that asks reach others, but not each other
    HANG_STUCK, // in its own work, in the kernel, or outside the library that it called
    HANG_BEHIND
};

struct hang {
    enum hang_cause cause;
    int *suspects; // ascending processes; with HANG_UNCLEAR, those furthest behind. Free it.
    size_t count;
};

static inline bool hang_names_culprits(const struct hang *hang)
{
    return hang->cause != HANG_UNCLEAR && hang->cause != HANG_SPLIT && hang->cause != HANG_RING &&
           hang->cause != HANG_LINK;
}

// Below 0 if `a` is behind `b`.
int peer_status_compare(const struct peer_status *a, const struct peer_status *b);

// Seconds to wait before asking again, or 0 if the job hangs.
double hang_time_left(const struct peer_status *peers, int count);

// Only those that do not answer; HANG_UNCLEAR with no suspects if they explain nothing.
struct hang hang_judge_silence(const struct peer_status *peers, int count);
struct hang hang_judge(const struct peer_status *peers, int count);

#endif
