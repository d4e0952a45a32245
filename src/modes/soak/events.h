// What happens in a soak, as findings. An event waits for the end of its window, so that it can
// list the counters that moved with it. In process 0 only.
#ifndef MODES_SOAK_EVENTS_H
#define MODES_SOAK_EVENTS_H

#include "harness/session.h"
#include "modes/soak/counter_deltas.h"

enum { WINDOWS_KEPT = 16 };

struct events {
    const struct session *session;
    struct finding *waiting;
    size_t waiting_count;

    struct counter_window {
        struct counter_deltas deltas;
        double start, end;
    } recent[WINDOWS_KEPT], older; // a ring, and all that has left it
    uint64_t windows;

    uint64_t stalls_printed;
    double longest_printed;
};

// `finding` has its `t`, an evidence object, and the rank or host where one is known.
void events_add(struct events *events, struct finding finding);
// What the counters did between two times.
void events_note_counters(struct events *events, const struct counter_deltas *deltas, double start,
                          double end);
void events_publish(struct events *events);

#endif
