#include "harness/measure/test_case.h"

struct result step_result(const struct step *step, const struct shape *shape, double time_us)
{
    const struct collective *collective = step->collective;
    size_t size = shape_size(collective, shape);
    return (struct result){.collective = collective->name,
                           .type = vf_type_names[step->type],
                           .op = vf_op_names[step->op],
                           .size = size,
                           .count = shape->count,
                           .root = shape->root,
                           .in_place = step->in_place,
                           .ranks = shape->ranks,
                           .time_us = time_us,
                           .algbw = algorithm_bandwidth(collective, shape->ranks, size, time_us),
                           .busbw = bus_bandwidth(collective, shape->ranks, size, time_us)};
}
