// How a round's flows are timed: which messages are sent, and what is kept of their times.
#ifndef MODES_DIAGNOSE_TRIAL_TIMER_H
#define MODES_DIAGNOSE_TRIAL_TIMER_H

#include <math.h>
#include <stdint.h>

#include "modes/diagnose/trials.h"

#define SMALL_BYTES ((size_t)8)

// The flows of one rail or of all (-1), in one direction or in both (-1).
struct flow_selection {
    struct flow *flows;
    size_t count;
    int rail, way;
};

static inline bool is_chosen(const struct flow_selection *selection, size_t index)
{
    return (selection->rail < 0 || selection->flows[index].rail == selection->rail) &&
           (selection->way < 0 || (int)(index % 2) == selection->way);
}

// `iterations` are timed one by one, and each is `batch` messages.
struct messages {
    size_t bytes;
    uint64_t iterations, batch;
    bool is_warm; // the flows have their connections
};

// Seconds for each message.
struct flow_time {
    double usual, least; // the receiver's lower quartile and best
    double worst;        // at either end
    double cpu_waits[2]; // the share of the time that the sender, and the receiver, lacked a CPU
    bool wrong;
};

// The best message's time without its waits for a CPU. For a small message, that is the hops and
// the skew of the barrier.
static inline double flow_time_unhindered(const struct flow_time *time)
{
    return time->least * fmax(1 - time->cpu_waits[0] - time->cpu_waits[1], 0);
}

// Sends on all chosen flows at once, and fills in their entries of `times`.
typedef void message_sender(void *context, const struct flow_selection *selection,
                            struct messages messages, struct flow_time *times);

struct trial_timer {
    message_sender *send;
    void *context;
    size_t bytes;
    double usual_seconds; // of one such message
    uint64_t repeats;
};

// For any round between hosts.
void time_round(const struct trial_timer *timer, const struct round *round, struct flow *flows,
                size_t count);

#endif
