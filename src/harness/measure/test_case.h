// The unit of measuring: one collective at one size and in one placement.
#ifndef HARNESS_MEASURE_TEST_CASE_H
#define HARNESS_MEASURE_TEST_CASE_H

#include "collectives/collective.h"
#include "records/records.h"

struct test_case {
    const struct collective *collective;
    const struct traffic *traffic;
    uint64_t route; // differs where the traffic goes to other peers
    enum vf_type type;
    enum vf_op op;
    int root;
    size_t bytes; // as asked for; the shape rounds it down
    size_t span;  // successive operations rotate through this many bytes, as in nccl-tests
    bool in_place;
    uint64_t iterations, batch; // a batch is the operations of one iteration
    // Where every operation is verified. The caller then discards the time of a first use.
    bool skips_warm_up;
    bool idle;          // this process keeps step with the others, and neither sends nor checks
    uint64_t cycle;     // test cases that are otherwise alike get fresh data from this
    const char *origin; // for findings: where in a file it stands; or NULL
    uint64_t earlier;   // like operations of earlier test cases, from which findings count on
};

static inline struct shape case_shape(const struct test_case *test, size_t bytes, int ranks)
{
    return shape_for(test->collective, bytes, test->type, ranks, test->root, test->traffic);
}

// A result with all that follows from these, and 0 elsewhere.
struct result case_result(const struct test_case *test, const struct shape *shape, double time_us);

#endif
