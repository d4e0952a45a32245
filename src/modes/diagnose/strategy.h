// Which pairs to measure next. Like blame, it does no measuring itself.
#ifndef MODES_DIAGNOSE_STRATEGY_H
#define MODES_DIAGNOSE_STRATEGY_H

#include "modes/diagnose/evidence.h"
#include "modes/diagnose/lapses.h"

// Up to this many hosts, every pair is measured.
#define ALWAYS_ALL_PAIRS 64

// Measures a round's flows, which come with everything but their results. Returns the seconds that
// it took.
typedef double measurer(void *context, const struct round *round, struct flow *flows, size_t count);

struct trials investigate(const struct cluster *cluster, measurer *measure, void *context);

// Shared by the strategy's files.
struct investigation {
    const struct cluster *cluster;
    measurer *measure;
    void *context;
    struct trials trials;
    int *order;       // the hosts, with those under one switch together
    bool *excused;    // hosts behind a switch that is blamed
    bool *watched;    // hosts that were not known to be bad when the last watch began
    int uplink_pairs; // that a leaf's uplink carries at full speed
    size_t wrong_in_watch;
    struct port_evidence ports; // see current_ports
    bool is_stale;
};

// Read anew only after trials that bear on it. It lasts until the next call.
const struct port_evidence *current_ports(struct investigation *investigation);

enum { MAX_RETESTS = 6, CONTROL_PAIRS = 4 };

// Runs the round unless it is empty, empties it, and returns whether it ran.
bool run_round(struct investigation *investigation, struct round *round);
// Of the flows from `first` on, keeps only those with wrong data.
void drop_watch_flows(struct investigation *investigation, size_t first);
// Round `number` of a tournament in which each of `count` parts meets every other.
void add_tournament_round(struct round *round, const int *parts, int count, int number);

// Round `number` among neighbours. `groups` gives each part's switch, or is NULL.
void add_neighbours(struct round *round, const int *parts, int count, const int *groups,
                    int number);

// Pairs the suspects among `parts` with good ones, a different one each time if there are enough,
// and adds a few good pairs as a control. The search for a partner starts `distance` away.
void add_retests(struct round *round, const int *parts, int count, const enum health *healths,
                 int number, int distance);

void investigate_uplinks(struct investigation *investigation);
// Watches for `period`, and on while something is suspect. Returns whether what it saw puts the
// uplinks' trials in doubt.
bool investigate_unsteadiness(struct investigation *investigation, double period);
// Tries the hosts and devices that a watch suspects afresh, and changes how certain they are.
void confirm_hosts(struct investigation *investigation, const struct lapses *lapses,
                   const bool *skipped_rails, struct lapse_reading *reading);
void investigate_stalled_pairs(struct investigation *investigation);
void investigate_all_pairs(struct investigation *investigation);
// Returns whether any pair is left slow.
bool investigate_links(struct investigation *investigation);

#endif
