// Reads stored runs: our results files, and nccl-tests' and rccl-tests' logs and JSON. All become
// the records of doc/results.md, one at a time, so that memory does not grow with a file.
#ifndef REPORT_IMPORT_IMPORT_H
#define REPORT_IMPORT_IMPORT_H

#include "records/records.h"

// Why a file gave no run.
enum absence {
    ABSENCE_BY_NAME, // it lay in a folder, and its name is no log's
    ABSENCE_NO_RUN,  // it was read, and nothing in it suggests one
    ABSENCE_LOST     // it shows a failure, or may hold a run that cannot be read
};

// Each run is `begin`, any number of `result` and `record`, and `finish`. Runs never overlap.
// What a call is given lasts only until it returns; keep it with record_copy or json_deep_copy.
struct sink {
    void *context;

    // `record` is the stored one, with any further fields; NULL for a log, whose run has `source`.
    void (*begin)(void *context, const char *path, const struct run_record *run, json_t *record);

    // What is not known is NULL (names), NaN (times and rates), NOBODY (root) or 0 (ranks).
    // `record` is the stored one, with any further fields; NULL for a log's row.
    void (*result)(void *context, const struct result *result, json_t *record);

    // Any other kind, `end` too if the run has one. `fields` is the struct of that `type`, with
    // what is mistyped as null. Both are NULL for a kind of a later release.
    void (*record)(void *context, const struct record_type *type, const void *fields,
                   json_t *record);

    void (*finish)(void *context);

    void (*empty)(void *context, const char *path, const char *reason, enum absence absence);
};

// A file, a pipe, "-" for standard input, or a folder with all below it in the order of their
// names.
struct error *import_path(const char *path, const struct sink *sink);
// Takes over `descriptor`, which `path` only names.
struct error *import_descriptor(int descriptor, const char *path, const struct sink *sink);

#endif
