// Runs a test case in all threads of all processes, and combines what they saw.
#ifndef HARNESS_MEASURE_MEASURE_H
#define HARNESS_MEASURE_MEASURE_H

#include "harness/buffers.h"
#include "harness/comm.h"

struct measurement {
    // Over all groups, with this group's size: the table's view. All processes have its times.
    struct result overall;
    double issue_time_us;
    uint64_t failed_threads;
    bool moved_data; // from this process to another rank, or at all in a group of one

    struct result *groups; // in process 0
    int group_count;
    struct iteration_stats iteration_stats;
};

// All processes call these. Wrong data is reported as it is found.
void measure(const struct session *session, struct comm *comm, const struct test_case *test,
             struct measurement *measurement);
// Runs the test case's iterations untimed; returns the threads that saw wrong data.
uint64_t warm_up(const struct session *session, struct comm *comm, const struct test_case *test);

struct rank_time {
    double seconds;      // per operation, in the lower quartile of the iterations: noise only slows
    double least, worst; // likewise, in the best and the worst iteration
    double cpu_wait;     // the share of the time for which it waited for a CPU
    bool wrong;
};

// Where every operation is verified: each rank's own time, for process 0 to free; NULL elsewhere.
struct rank_time *measure_ranks(const struct session *session, struct comm *comm,
                                const struct test_case *test);

void measurement_record(const struct session *session, const struct measurement *measurement);
void measurement_free(struct measurement *measurement);

#endif
