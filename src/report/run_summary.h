// Turns one run's records into a `struct run`, and judges it.
#ifndef REPORT_RUN_SUMMARY_H
#define REPORT_RUN_SUMMARY_H

#include "report/coverage.h"

struct run_summary {
    struct run *run;
    const struct criteria *criteria;
    struct result *worst; // by criterion: of those that match it; size 0 while none has
    bool *unnamed;        // by criterion: a result of its size names no collective
    size_t curve_hint;
    struct verdict verdict; // of its results and findings
    bool has_ended;
};

struct run_summary run_summary_begin(const char *path, const struct criteria *criteria);
// Copies the run record, but for the fields that it can share with `earlier`, which may be NULL.
void run_keep_header(struct run *run, const struct run_record *header, const struct run *earlier);
void run_summary_result(struct run_summary *summary, const struct result *result);
void run_summary_record(struct run_summary *summary, const struct record_type *type,
                        const void *fields);
// Tells `coverage` which thresholds this run has a measurement for.
struct run *run_summary_finish(struct run_summary *summary, struct coverage *coverage);

// Takes the kinds of record that hold figures, and ignores others (run_measurements.c).
void run_add_measurement(struct run *run, const struct record_type *type, const void *fields);

// Adds a check for each criterion that the run can be held to (run_criteria.c).
void run_summary_apply_criteria(const struct run_summary *summary, struct coverage *coverage);
// Keeps only the few gravest checks of a run that has its verdict.
void run_drop_checks(struct run *run);

void run_free(struct run *run);

#endif
