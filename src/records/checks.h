// The named checks behind a verdict.
#ifndef RECORDS_CHECKS_H
#define RECORDS_CHECKS_H

#include <stddef.h>

#include "records/finding.h"

struct recorder;

enum outcome {
    OUTCOME_PASS,
    OUTCOME_SKIPPED, // does not apply to this run, and leaves the verdict alone
    OUTCOME_INCONCLUSIVE,
    OUTCOME_FAIL,
    OUTCOME_ERROR // the run broke off
};

extern const char *const outcome_names[OUTCOME_ERROR + 1];

struct check {
    char *name, *detail; // the detail has a line for each reason
    enum outcome outcome;
    enum finding_kind kind; // of the finding that is still to be made of it; or 0
};

extern const struct record_type check_type;

struct checks {
    struct check *each;
    size_t count;
};

// The result is valid until the next call.
struct check *checks_add(struct checks *checks, const char *name, enum outcome outcome,
                         const char *format, ...) PRINTF_LIKE(4);
size_t checks_count(const struct checks *checks, enum outcome outcome);
void checks_free(struct checks *checks);

// Writes a `check` record for each, and the findings that are still to be made.
void checks_record(const struct checks *checks, struct recorder *recorder);

// Comment lines on the checks that did not pass, worst first and cut short. Free them.
char *checks_summary(const struct checks *checks);

#endif
