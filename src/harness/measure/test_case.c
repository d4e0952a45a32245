#include "harness/measure/test_case.h"

struct result case_result(const struct test_case *test, const struct shape *shape, double time_us)
{
    const struct collective *collective = test->collective;
    size_t size = shape_size(collective, shape);
    return (struct result){.collective = collective->name,
                           .type = vf_type_names[test->type],
                           .op = vf_op_names[test->op],
                           .size = size,
                           .count = shape->count,
                           .root = shape->root,
                           .in_place = test->in_place,
                           .ranks = shape->ranks,
                           .time_us = time_us,
                           .algbw = algorithm_bandwidth(collective, shape->ranks, size, time_us),
                           .busbw = bus_bandwidth(collective, shape->ranks, size, time_us)};
}
