// Which pairs to measure next. Like blame, it does no measuring itself.
#ifndef MODES_DIAGNOSE_STRATEGY_H
#define MODES_DIAGNOSE_STRATEGY_H

#include "modes/diagnose/evidence.h"

// Up to this many hosts, the full matrix costs few more rounds than a sample of it.
#define ALWAYS_ALL_PAIRS 16

// Measures a round's flows, which come with everything but their results.
typedef void measurer(void *context, const struct round *round, struct flow *flows, size_t count);

// The caller frees the flows.
struct trials investigate(const struct cluster *cluster, measurer *measure, void *context);

// Shared by the strategy's files.
struct investigation {
    const struct cluster *cluster;
    measurer *measure;
    void *context;
    struct trials trials;
    int *order;    // the hosts, with those under one switch together
    bool *excused; // hosts behind a switch that is blamed
};

enum { MAX_RETESTS = 6, CONTROL_PAIRS = 4 };

// Runs the round unless it is empty, empties it, and returns whether it ran.
bool run_round(struct investigation *investigation, struct round *round);
// Round `number` of a tournament in which each of `count` parts meets every other.
void add_tournament_round(struct round *round, const int *parts, int count, int number);

// Pairs the suspects among `parts` with good ones, a different one each time if there are enough,
// and adds a few good pairs as a control. The search for a partner starts `distance` away.
void add_retests(struct round *round, const int *parts, int count, const enum health *healths,
                 int number, int distance);

void investigate_uplinks(struct investigation *investigation);
void investigate_links(struct investigation *investigation);

#endif
