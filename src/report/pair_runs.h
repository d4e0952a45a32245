// Shared by the files that judge stored runs of two hosts each; see doc/pairs.md.
#ifndef REPORT_PAIR_RUNS_H
#define REPORT_PAIR_RUNS_H

#include "report/report.h"

#define MIN_LOSS 0.1 // twice diagnose's, which can retest
enum { FEWEST_PAIRS = 6 };

// What one end of a run used. A device is a host's GPUs in that run, and a slot their bus ids
// alone.
enum part_kind { PART_HOST, PART_DEVICE, PART_SLOT, PART_KINDS };

struct pair_part {
    const char *host, *bus_id; // either may be NULL
};

// All like runs between the same two devices. They may share a cause, so they count as one
// observation.
struct pairing {
    int ends[PART_KINDS][2];
    struct run **runs;
    size_t run_count;
    bool broken; // a run failed or did not finish

    int judged, slow; // curves
    bool repeated;    // it was slow in several runs
    struct shortfall {
        const struct run *run;
        const struct curve *curve;
        size_t size;
        double seen, expected; // busbw
        double share;          // the one of the other
    } worst;
    bool uncleared; // one of its hosts was fast in no pairing
    bool explained; // by a finding about a part
    bool proven;    // and that finding is a fault
};

// Pairings whose runs have the same setup.
struct pair_set {
    struct pairing *pairings;
    size_t count;
};

#define EACH_PAIRING(pairing, pair_set)                                                            \
    for (struct pairing * (pairing) = (pair_set)->pairings;                                        \
         (pairing) && (pairing) < (pair_set)->pairings + (pair_set)->count; (pairing)++)

struct pair_study {
    struct report *report;
    struct pair_part *parts[PART_KINDS];
    int counts[PART_KINDS];
};

static inline bool pairing_has(const struct pairing *pairing, enum part_kind kind, int part)
{
    return pairing->ends[kind][0] == part || pairing->ends[kind][1] == part;
}

// Holds each curve against its like, fills in the pairings' speeds, and adds the matrices.
void pairs_compare(const struct pair_study *study, const struct pair_set *pair_set);
// Names the slow groups, hosts, devices and pairs.
void pairs_blame(const struct pair_study *study, const struct pair_set *pair_set);

// Names parts that the pairings with a symptom share beyond chance.
enum symptom { SYMPTOM_SLOW, SYMPTOM_BROKEN };
void pairs_find_shared(const struct pair_study *study, const struct pair_set *pair_set,
                       enum symptom symptom);

// A finding whose message starts with the part's name.
struct finding about_part(enum finding_kind kind, const struct pair_part *part);
// The chosen hosts as ranges. Free it.
char *pairs_name_hosts(const struct pair_study *study, const bool *chosen);

#endif
