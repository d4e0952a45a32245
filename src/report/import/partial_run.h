// A run that is pieced together from a log or from another program's JSON, and how it ended.
#ifndef REPORT_IMPORT_PARTIAL_RUN_H
#define REPORT_IMPORT_PARTIAL_RUN_H

#include "report/import/formats.h"

struct partial_run {
    const struct reader *reader;
    const struct sink *sink;
    struct run_record run; // goes to the sink before the first result
    json_t *hosts;         // the set of run.host_names, to find one among thousands
    json_t *findings;      // go to the sink at the end
    bool begun;
    bool devices_missing;

    const char *collective;
    int group, ranks;  // of the first rank's group, which is the one that rows are about
    size_t measured;   // results with a time or a rate
    size_t impossible; // results with a time of 0, inf or nan
    size_t wrong_results, first_wrong_size;
    bool doubted; // cannot pass
    bool has_ended;
    enum status ending; // the gravest that the file states
};

struct partial_run partial_run_new(const struct reader *reader, const struct sink *sink,
                                   const char *source);
void partial_run_free(struct partial_run *partial);

// Replaces a text of the run record with a copy of `text`, which may be NULL or not be UTF-8.
void set_imported_text(char **member, const char *text);

// From a name such as all_reduce_perf_mpi or AllReduce; NULL if it is not a collective's.
const char *collective_of_program(const char *program);
void partial_run_set_program(struct partial_run *partial, const char *program);
void partial_run_set_version(struct partial_run *partial, const char *library, const char *version);
// From NCCL's number for it, such as 22809.
void partial_run_set_version_code(struct partial_run *partial, const char *library, int64_t code);
// "NAME=value"; dropped unless it is public.
void partial_run_add_variable(struct partial_run *partial, char *entry);
// A `group` of NOBODY is unknown. The `pid` is left out.
void partial_run_add_device(struct partial_run *partial, const struct rank_info *rank_info);

// Fills in the collective, the group and its ranks, where `result` has none.
void partial_run_add_result(struct partial_run *partial, struct result *result);
void partial_run_add_wrong(struct partial_run *partial, size_t size);

// These take over `finding`.
void partial_run_add_finding(struct partial_run *partial, struct finding finding);
void partial_run_fail(struct partial_run *partial, struct finding finding);

void partial_run_end(struct partial_run *partial, enum status ending);
// What the two lines of a footer say, where they say FAILED.
void partial_run_out_of_bounds(struct partial_run *partial);
void partial_run_below_minimum(struct partial_run *partial);

// Sends all that is left to the sink.
void partial_run_finish(struct partial_run *partial);

#endif
