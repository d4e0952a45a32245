// A run that is pieced together from a log or from another program's JSON, and how it ended.
#ifndef REPORT_IMPORT_PARTIAL_RUN_H
#define REPORT_IMPORT_PARTIAL_RUN_H

#include "report/import/formats.h"

// What a file says about the end, in rising order of gravity.
enum ending { ENDING_NONE, ENDING_PASS, ENDING_INCONCLUSIVE, ENDING_INTERRUPTED, ENDING_FAIL };

// The runs of a file mostly have the same devices, and making their JSON is most of the work.
struct known_devices {
    struct seat *seats;
    json_t *objects; // NULL until there is one
    size_t count;
};

struct draft {
    const struct reader *reader;
    const struct sink *sink;
    json_t *run;                 // goes to the sink before the first result
    json_t *devices;             // in the order of their lines
    struct known_devices *known; // or NULL
    json_t *hosts;               // an object with their names as keys
    json_t *findings;            // go to the sink at the end
    bool begun;
    bool devices_missing;

    const char *collective;
    int group, ranks; // of the first rank's group, which is the one that rows are about
    size_t measured;  // results with a time or a rate
    size_t wrong_results, first_wrong_size;
    bool doubted; // cannot pass
    enum ending ending;
};

struct draft draft_new(const struct reader *reader, const struct sink *sink, const char *source);
void draft_free(struct draft *draft);

void known_devices_free(struct known_devices *known);

// These take over `value`.
void draft_set(struct draft *draft, const char *key, json_t *value);
void draft_set_in(struct draft *draft, const char *object, const char *key, json_t *value);

// From a name such as all_reduce_perf_mpi or AllReduce; NULL if it is not a collective's.
const char *collective_of_program(const char *program);
void draft_set_program(struct draft *draft, const char *program);
// From NCCL's number for it, such as 22809.
void draft_set_version(struct draft *draft, const char *library, int64_t code);
// "NAME=value"; dropped unless it is public.
void draft_add_variable(struct draft *draft, char *entry);
// A `group` of NOBODY is unknown. The `pid` is left out.
void draft_add_device(struct draft *draft, const struct seat *seat);

// Fills in the collective, the group and its ranks, where `result` has none.
void draft_add_result(struct draft *draft, struct result *result);
void draft_add_wrong(struct draft *draft, size_t size);

// These take over `finding`.
void draft_add_finding(struct draft *draft, struct finding finding);
void draft_fail(struct draft *draft, struct finding finding);
// Says why the run cannot pass.
void draft_doubt(struct draft *draft, struct finding finding);

void draft_end(struct draft *draft, enum ending ending);
// What the two lines of a footer say, where they say FAILED.
void draft_out_of_bounds(struct draft *draft);
void draft_below_minimum(struct draft *draft);

// Sends all that is left to the sink.
void draft_finish(struct draft *draft);

#endif
