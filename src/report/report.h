// Stored runs, and the verdict over them.
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "criteria/criteria.h"
#include "report/import/import.h"
#include "report/setups.h"

// A file that held no run.
struct side_file {
    char *path, *reason;
    enum absence absence;
};

struct report {
    struct run **runs;
    size_t count;
    struct setups setups;
    struct side_file *side_files; // that were read and skipped
    size_t side_file_count;
    size_t skipped_by_name;

    // About the runs together: missing runs, and which are slower than like ones.
    struct findings findings;
    struct matrix **matrices; // of pair runs: one for each collective
    size_t matrix_count;

    enum status status;
};

// Zeroed asks for nothing more.
struct report_params {
    struct criteria criteria;
    const struct collective *collective; // of results that name none
    const struct sink *copy;             // also gets all that is read
};

// Call report_free after an error too.
struct error *report_read(struct report *report, const char *const *paths, size_t path_count,
                          const struct report_params *params);
void report_free(struct report *report);

// Takes over the finding, and lowers the verdict by its severity.
void report_add_finding(struct report *report, struct finding finding);

// If many runs are of two hosts each: blames what they show to be slow, and fills `matrices`.
void report_judge_pairs(struct report *report);

// Names the runs that are slower than like ones, unless they were judged as pairs.
void report_judge_like_runs(struct report *report);

// "130 passed, 5 incomplete, 1 failed". Free it.
char *report_tally(const struct report *report);

#endif
