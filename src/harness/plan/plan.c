#include "harness/plan/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/numbers.h"
#include "base/units.h"

void plan_add_series(struct plan *plan, const struct collective *collective)
{
    const struct options *options = plan->options;
    for (int i = 0; i < plan->series_count; i++)
        if (plan->series[i].collective == collective)
            return;
    struct series *series = &plan->series[plan->series_count++];
    series->collective = collective;
    bool has_op = collective->reduces || collective->shows_op;
    for (int type = 0; type < VF_TYPE_COUNT; type++) {
        if (options->type != OPTION_ALL && options->type != type)
            continue;
        for (int op = 0; op < VF_COPY; op++)
            series->runs[type][op] = has_op && (options->op == OPTION_ALL || options->op == op);
        series->runs[type][VF_COPY] = !has_op;
    }
}

static struct error *unknown_collective(const char *name, size_t length)
{
    struct error *error =
        fail(CODE_USAGE, "'%.*s' is not a collective; choose from all", (int)length, name);
    for (int i = 0; i < COLLECTIVE_COUNT; i++)
        text_append(&error->message, ", %s", collectives[i]->name);
    return error;
}

struct error *plan_make(struct plan *plan, const struct options *options, const char *names)
{
    *plan = (struct plan){.options = options,
                          .all_collectives = strcasecmp(names, "all") == 0,
                          .traffic.spread = fmin(fmax(options->alltoallv_spread, 0), 1),
                          .min_bytes = (size_t)options->sizes.min_bytes,
                          .max_bytes = (size_t)options->sizes.max_bytes};
    for (int i = 0; plan->all_collectives && i < COLLECTIVE_COUNT; i++)
        plan_add_series(plan, collectives[i]);
    for (const char *name = names; !plan->all_collectives; name++) {
        size_t length = strcspn(name, ",");
        const struct collective *collective = collective_named(name, length);
        if (!collective)
            return unknown_collective(name, length);
        plan_add_series(plan, collective);
        name += length;
        if (!*name)
            break;
    }
    if (options->json_path && plan->series_count > 1)
        return fail(CODE_USAGE, "-J holds one collective; use --results for several");
    return NULL;
}

void plan_free(struct plan *plan)
{
    free(plan->traffic.matrix);
}

bool plan_uses_traffic(const struct plan *plan)
{
    for (int i = 0; i < plan->series_count; i++)
        if (plan->series[i].collective->uses_traffic)
            return true;
    return false;
}

struct error *plan_read_matrix(struct plan *plan)
{
    const char *path = plan->options->matrix_path;
    if (!path || !plan_uses_traffic(plan))
        return NULL;
    if (plan->min_bytes != plan->max_bytes)
        return fail(CODE_USAGE, "a matrix gives one size, so -b and -e must be equal");
    char *text;
    TRY(error_context(file_read_text(path, MATRIX_MAX_FILE, &text), "alltoallv matrix"));
    struct error *error = traffic_parse_matrix(&plan->traffic, text, plan->options->matrix_scale);
    free(text);
    return error_context(error, "alltoallv matrix: %s", path);
}

struct error *plan_check_ranks(const struct plan *plan, int ranks)
{
    int64_t root = plan->options->root;
    for (int i = 0; i < plan->series_count; i++)
        if (plan->series[i].collective->rooted && root >= ranks)
            return fail(CODE_USAGE, "root %d is out of range for a group of %d rank%s", (int)root,
                        ranks, plural((size_t)ranks));
    if (!plan->traffic.matrix)
        return NULL;
    int dimension = plan->traffic.dimension;
    if (dimension < ranks)
        return fail(CODE_USAGE, "the alltoallv matrix is %d x %d, too small for %d ranks",
                    dimension, dimension, ranks);
    size_t busiest = traffic_busiest(&plan->traffic, ranks);
    if (busiest > plan->max_bytes)
        return fail(CODE_USAGE,
                    "the alltoallv matrix has a rank that sends or receives %zu bytes; raise -b "
                    "and -e from %zu to that",
                    busiest, plan->max_bytes);
    return NULL;
}

size_t plan_next_size(const struct plan *plan, size_t bytes)
{
    const struct options *options = plan->options;
    bytes = options->sizes.step_factor > 1
                ? multiply_sizes(bytes, (size_t)options->sizes.step_factor)
                : add_sizes(bytes, (size_t)options->sizes.step_bytes);
    return bytes <= plan->max_bytes ? bytes : 0;
}

size_t plan_size_count(const struct plan *plan)
{
    const struct options *options = plan->options;
    if (options->sizes.step_factor <= 1)
        return (plan->max_bytes - plan->min_bytes) / (size_t)options->sizes.step_bytes + 1;
    size_t count = 0;
    for (size_t bytes = plan->min_bytes; bytes; bytes = plan_next_size(plan, bytes))
        count++;
    return count;
}

bool plan_has_placement(const struct plan *plan, bool in_place)
{
    return plan->options->placement != (in_place ? PLACEMENT_OUT : PLACEMENT_IN);
}

bool series_next(const struct plan *plan, const struct series *series, int ranks,
                 struct test_case *test)
{
    bool each_root = series->collective->rooted && plan->options->root == OPTION_ALL;
    if (test->collective && each_root && ++test->root < ranks)
        return true;
    int next = test->collective ? (int)(test->type * VF_OP_COUNT + test->op) + 1 : 0;
    for (; next < VF_TYPE_COUNT * VF_OP_COUNT; next++) {
        if (!series->runs[next / VF_OP_COUNT][next % VF_OP_COUNT])
            continue;
        *test = (struct test_case){.collective = series->collective,
                                   .traffic = &plan->traffic,
                                   .type = (enum vf_type)(next / VF_OP_COUNT),
                                   .op = (enum vf_op)(next % VF_OP_COUNT),
                                   .root = each_root ? 0 : (int)plan->options->root,
                                   .span = plan->max_bytes,
                                   .iterations = (uint64_t)plan->options->loop.iterations,
                                   .batch = (uint64_t)plan->options->loop.batch};
        return true;
    }
    return false;
}

// Bytes round down least for the smallest type, and being the root takes most.
void series_needs(const struct plan *plan, const struct series *series, size_t max_bytes, int rank,
                  int ranks, const struct buffer_options *buffer_options, size_t needs[ROLE_COUNT])
{
    const struct options *options = plan->options;
    int root = options->root == OPTION_ALL ? rank : (int)options->root;
    struct shape shape =
        shape_for(series->collective, max_bytes, VF_INT8, ranks, root, &plan->traffic);
    struct layout layout;
    layout_build(&layout, series->collective, &shape, VF_INT8, VF_SUM, rank);
    // With every operation verified, none of a batch may overwrite another's output.
    size_t slots = options->verify == VERIFY_ALL ? (size_t)options->loop.batch : 1;
    for (int in_place = 0; in_place < 2; in_place++) {
        struct slot_sizes sizes = slot_sizes_of(&layout, shape_size(series->collective, &shape),
                                                in_place, buffer_options);
        for (int role = 0; role < ROLE_COUNT && plan_has_placement(plan, in_place); role++)
            needs[role] =
                max_size(needs[role], buffer_bytes(sizes.bytes[role], slots, buffer_options));
    }
    layout_free(&layout);
}
