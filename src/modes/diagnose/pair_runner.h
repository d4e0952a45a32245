// Where rounds are measured: process 0 says who sends to whom, and all processes do it.
#ifndef MODES_DIAGNOSE_PAIR_RUNNER_H
#define MODES_DIAGNOSE_PAIR_RUNNER_H

#include "harness/measure/measure.h"
#include "modes/diagnose/trials.h"

struct range {
    struct session *session;
    struct team pairs; // one group of all, unless the back end divides its channels
    struct team hosts; // only if some host has several ranks
    bool has_insides;
    size_t usual_bytes, most_bytes; // messages grow to the first, and on only if very quick
    size_t buffer_bytes;
    int *colours; // by process: its group among the pairs
    int *targets; // by rank: whom it sends to, or -1
    uint64_t orders, routes;

    // Process 0's.
    const struct cluster *cluster;
    size_t bytes, inside_bytes;
    double usual_seconds; // of one transfer
    int rounds;
    bool wrong_early; // data, before the first round
};

// All processes call these. Errors are agreed.
struct error *range_open(struct range *range, struct session *session);
void range_close(struct range *range);

// In the other processes: follows orders until process 0 calls range_dismiss.
void range_serve(struct range *range);

// In process 0. range_calibrate picks the message size, and range_measure is a `measurer`.
void range_calibrate(struct range *range, const struct cluster *cluster);
void range_measure(void *range, const struct round *round, struct flow *flows, size_t count);
void range_dismiss(struct range *range);

#endif
