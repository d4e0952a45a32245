// Where rounds are measured: process 0 says who sends to whom, and all processes do it.
#ifndef MODES_DIAGNOSE_PAIR_RUNNER_H
#define MODES_DIAGNOSE_PAIR_RUNNER_H

#include "harness/measure/measure.h"
#include "modes/diagnose/trials.h"

// The rounds that one row of the output sums up.
struct round_row {
    enum round_kind kind;
    double start, slowest, fastest, *medians;
    size_t rounds, pairs;
};

struct pair_runner {
    struct session *session;
    struct comm pairs; // one group of all, unless the back end divides its channels
    struct comm hosts; // only if some host has several ranks
    bool has_intra_host;
    size_t usual_bytes, max_bytes; // messages grow to the first, and on only if very quick
    size_t buffer_bytes;
    int *partners; // by host: the other one in its communicator, or NOBODY
    int *targets;  // by rank: whom it sends to, or -1
    uint64_t requests, routes;

    // Process 0's.
    const struct cluster *cluster;
    size_t bytes, intra_host_bytes;
    double usual_seconds, latency; // of one transfer, and of a small one
    struct round_row row;
    struct trials calibration;
    int rounds;
    bool wrong_early; // data, before the first round
};

// All processes call these. Errors are agreed. End with comms_close.
struct error *pair_runner_open(struct pair_runner *runner, struct session *session);
void pair_runner_free(struct pair_runner *runner);

// In the other processes: follows requests until process 0 calls pair_runner_stop.
void pair_runner_serve(struct pair_runner *runner);

// In process 0. pair_runner_calibrate picks the message size, and pair_runner_measure is a
// `measurer`.
void pair_runner_calibrate(struct pair_runner *runner, const struct cluster *cluster);
// Whether the size is large enough for the number of hops not to matter.
bool pair_runner_outlasts_latency(const struct pair_runner *runner);
double pair_runner_measure(void *runner, const struct round *round, struct flow *flows,
                           size_t count);
void pair_runner_stop(struct pair_runner *runner);

#endif
