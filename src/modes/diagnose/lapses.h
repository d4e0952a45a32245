// What a watch has seen, and which part explains it. A lapse is a trial in which a flow that can be
// fast was slow, or stalled.
#ifndef MODES_DIAGNOSE_LAPSES_H
#define MODES_DIAGNOSE_LAPSES_H

#include "modes/diagnose/trials.h"

// The watch turns through so many sets of pairs.
enum { PAIRINGS = 7 };

// One rail of one pair in one round, with the worse of its two ways.
struct lapse {
    int turn, round; // a turn is the rounds in a row that have one pairing
    int hosts[2], ports[2], rail;
    bool busy;       // a wait for a CPU could explain it
    bool waited;     // the waits of both ends together could explain much of it
    bool everywhere; // nearly all flows of the round lapsed
    double time, bandwidth, stall;
};

struct lapses {
    const struct cluster *cluster;
    double period;      // the seconds within which a fault is taken to come again
    double *references; // by rail: the GB/s of a good flow
    double least_loss;  // that is a lapse
    double usual_cpu_wait;
    int *partners[PAIRINGS]; // by host, or NOBODY
    bool is_erratic;         // so much so that only severe lapses mean anything
    int watched_hosts, watched_rails;

    struct lapse *each;
    size_t count;
    double time;
    int turn, rounds;
    double flows, pairs;      // trials of them
    bool *was_fast[PAIRINGS]; // by port
    int *last_fast;           // by port: the turn
    struct exposure {
        int flows, pairs;
    } * exposures; // by candidate
    struct disturbances {
        int count;
        double last_time;
    } disturbances; // of the whole job
};

// Set the fields down to `watched_rails` first. lapses_free frees those too.
void lapses_start(struct lapses *lapses);
void lapses_free(struct lapses *lapses);

// `paused` says that the round took far longer than others.
void lapses_add_round(struct lapses *lapses, const struct flow *flows, size_t count, bool paused);
// Whether some flows between leaves have never been fast.
bool lapses_doubt_uplinks(const struct lapses *lapses);

struct lapse_reading {
    struct unsteady_part *parts; // the caller frees them
    size_t count;
    bool has_proof, is_open; // more watching may settle something
};
struct lapse_reading lapses_read(const struct lapses *lapses);

// Shared by the files that record and read lapses. Each part that could be at fault is a
// candidate, and all kinds of them share one range of numbers.
enum { MAX_CANDIDATES_OF_A_FLOW = 8 };
int count_candidates(const struct lapses *lapses);
// Those that the flow passes; returns how many.
int candidates_of(const struct lapses *lapses, const struct lapse *flow, int *candidates);
// With only `kind` and `index` set.
struct unsteady_part candidate_part(const struct lapses *lapses, int candidate);

// A flow that has never been fast beside the same other flows may merely share a cable with them.
bool lapse_is_a_change(const struct lapses *lapses, const struct lapse *lapse);

static inline bool lapse_is_severe(const struct lapses *lapses, const struct lapse *lapse)
{
    return lapse->stall >= STALL_SECONDS ||
           lapse->bandwidth < 0.5 * lapses->references[lapse->rail];
}

#endif
