// What a command made of one drawn case, and how that is counted.
#ifndef TESTS_SCORECARD_SCORECARD_H
#define TESTS_SCORECARD_SCORECARD_H

#include "modes/diagnose/blame.h"
#include "tests/scorecard/fabric.h"

struct answer {
    bool failed, inconclusive; // neither is a pass
    bool exact;                // it names each planted fault, and nothing else
    bool false_blame;          // it names a healthy part
    bool false_exclusion;      // a healthy host would go into the exclude file
    const char *limit;  // the documented limit under which the case is counted apart; or NULL
    bool must_not_pass; // even under that limit
    double seconds;     // on the fabric's clock
    char *findings;     // for people, or NULL; the caller frees it
};

// Each command gets a healthy fabric, and plants faults in it if `faulty`.
typedef struct answer scorer(struct fabric *fabric, bool faulty);
scorer score_diagnose, score_soak;

// Runs diagnose's strategy and blame from the fabric's present time on.
struct diagnosis diagnose_fabric(struct fabric *fabric);
// Holds a diagnosis against the planted faults.
struct answer answer_of(const struct fabric *fabric, const struct diagnosis *diagnosis);

#endif
