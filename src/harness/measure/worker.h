// One thread's share of a test case. Internal to the harness.
#ifndef HARNESS_MEASURE_WORKER_H
#define HARNESS_MEASURE_WORKER_H

#include "harness/buffers.h"
#include "harness/comm.h"
#include "harness/measure/sched_stats.h"

enum case_part { PART_WARM_UP, PART_TIMED, PART_CHECK };
extern const char *const part_names[];

// The first wrong element that a rank saw in a test case.
struct fault {
    int rank;   // in the job
    int sender; // in the job; NOBODY for a reduction, an input or a guard
    int owner;  // whose block holds the bits that came, if anybody's does
    enum tally tally;
    enum case_part part;
    enum { LOOKS_RANDOM, LOOKS_UNWRITTEN, LOOKS_STALE } look;
    uint64_t iteration; // from 1; 0 where only the loop's last outputs were seen
    uint64_t wrong;     // elements in the whole test case
    int64_t offset;     // from the start of the rank's data; negative in the first guard
    uint64_t expected, actual;
    size_t size;     // the row's, in the rank's group
    char known[192]; // the library's fault that explains it, or ""
};

// One rank's share.
struct rank_state {
    struct rank *rank;
    struct layout layout;
    const struct call *call;
    struct area areas[ROLE_COUNT];
    struct fault fault;
    bool is_filled; // with the next loop's input, by the last check
};

struct worker {
    const struct session *session;
    const struct comm *comm;
    const struct test_case *test;
    int thread;
    struct heartbeat *heartbeat;
    struct endpoints endpoints;
    struct rank_state *states; // one for each of the thread's endpoints
    size_t size;               // the row's
    size_t slots;              // that fit the test case's span
    uint64_t seed;
    struct rate_estimate rate;
    bool is_first_use; // of the test case's kind of call
    bool may_connect;  // in the calls that are being made

    double seconds, issue_seconds; // of all timed operations
    uint64_t ops, timed_ops, verified_ops;
    double *loop_seconds;            // if wanted: per operation, in each timed loop
    bool watches_cpu;                // whether to find the next
    double cpu_wait;                 // the share of the timed part for which it waited for a CPU
    struct sched_stats *sched_stats; // for measure_op_samples, in the main thread
    struct sched_times *sched_times; // from it, for each timed loop
    double *samples;                 // with -I: seconds per operation, for each iteration
};

// Operations issued in one go.
struct op_loop {
    enum case_part part;
    uint64_t first; // the number of iterations of this part that went before
    uint64_t iterations, batch;
    size_t slots;
    uint64_t graph_launches; // 0 for no graph
    uint64_t data;           // slot s holds the data of operation `data` + s
    bool has_next;           // that is alike, and whose data follows on
};

// The measuring loop (timing_loop.c).
struct error *loop_capture(struct worker *worker, const struct op_loop *loop);
struct error *loop_run(struct worker *worker, const struct op_loop *loop);
void loop_release(struct worker *worker, const struct op_loop *loop);
// How many of the timed loop's calls the library gets as one.
uint64_t worker_fused_calls(const struct worker *worker);
// Until the endpoints' queue, if it has one, is empty.
struct error *endpoints_wait(const struct backend *backend, const struct endpoints *endpoints);
struct error *worker_synchronize(struct worker *worker);

// Verification (verify.c).
struct error *verify_fill(struct worker *worker, const struct op_loop *loop);
struct error *verify_poison(struct worker *worker, const struct op_loop *loop);
struct error *verify_check(struct worker *worker, const struct op_loop *loop, bool guards_only);

// What a thread does in a test case, and in a warm-up (run_order.c).
struct error *worker_measure(struct worker *worker);
struct error *worker_warm_up(struct worker *worker);

struct checked_case {
    const struct test_case *test;
    const struct rank_state *states; // of this process's ranks
    uint64_t wrong;                  // elements, over all ranks; 0 until they are gathered
};

// All processes call it, and process 0 reports the faults (wrong_data.c).
void gather_wrong_data(const struct session *session, struct checked_case *cases, size_t count);
// Free it (repeat_command.c).
char *repeat_command(const struct session *session, const struct test_case *test,
                     const struct fault *fault);

#endif
