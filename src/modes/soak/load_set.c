#include "modes/soak/load_set.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"

#define DEFAULT_NAMES "all_reduce,all_gather,reduce_scatter,alltoall"
#define TINY_BYTES ((size_t)8)
#define MAX_HOST_BYTES (32 * MIB)
#define MAX_GPU_BYTES GIB

static struct error *take_sizes(struct load_set *load_set, const struct soak_settings *settings)
{
    int64_t min = settings->min_bytes, max = settings->max_bytes;
    min = min == OPTION_UNSET ? max : min;
    max = max == OPTION_UNSET ? min : max;
    if (min > max)
        return fail(CODE_USAGE, "invalid sizes for 'minbytes' and 'maxbytes': %zu > %zu",
                    (size_t)min, (size_t)max);
    load_set->min_bytes = min == OPTION_UNSET ? 0 : (size_t)min;
    load_set->max_bytes = max == OPTION_UNSET ? 0 : (size_t)max;
    return NULL;
}

struct error *load_set_plan(struct load_set *load_set, const struct options *options,
                            const struct criteria *criteria)
{
    const char *named = options->operands.count ? options->operands.words[0] : NULL;
    *load_set = (struct load_set){0};
    TRY(take_sizes(load_set, &options->soak));
    struct plan *plan = &load_set->plan;
    TRY(plan_make(plan, options, named ? named : DEFAULT_NAMES));
    plan->all_collectives |= !named; // so that what the back end lacks is skipped
    for (int i = 0; i < plan->series_count; i++)
        load_set->chosen[collective_index(plan->series[i].collective)] = true;
    for (size_t i = 0; i < criteria->count; i++)
        if (criteria->each[i].collective)
            plan_add_series(plan, criteria->each[i].collective);
    return NULL;
}

void load_resize(struct load *load, size_t bytes)
{
    load->test.bytes = load->test.span = bytes;
    load->shape = case_shape(&load->test, bytes, load->ranks);
    load->size = shape_size(load->test.collective, &load->shape);
}

static bool is_empty(const struct test_case *test, size_t bytes, int ranks)
{
    struct shape shape = case_shape(test, bytes, ranks);
    return shape.count == 0 || shape_size(test->collective, &shape) == 0;
}

struct load_listing {
    struct load_set *load_set;
    const struct criteria *criteria;
    size_t max_grown;
    int min_ranks, max_ranks;
};

// A size that rounds to nothing would soak nothing.
static void add_load(const struct load_listing *listing, const struct test_case *test, size_t bytes,
                     bool grows)
{
    struct load_set *load_set = listing->load_set;
    if (is_empty(test, bytes, listing->max_ranks) || load_set->count > MAX_LOADS)
        return;
    struct load load = {.test = *test, .grows = grows, .ranks = listing->min_ranks};
    load.test.skips_warm_up = true;
    load_resize(&load, bytes);
    APPEND(load_set->loads, load_set->count, load);
    load_set->plan.max_bytes = max_size(load_set->plan.max_bytes, bytes);
}

static void add_sizes_of(const struct load_listing *listing, const struct test_case *test)
{
    const struct load_set *load_set = listing->load_set;
    size_t factor = (size_t)load_set->plan.options->soak.step_factor, tiny = TINY_BYTES;
    if (load_set->chosen[collective_index(test->collective)] && load_set->max_bytes == 0) {
        while (is_empty(test, tiny, listing->max_ranks))
            tiny *= 2;
        add_load(listing, test, tiny, false);
        add_load(listing, test, listing->max_grown, true);
    } else if (load_set->chosen[collective_index(test->collective)]) {
        for (size_t bytes = load_set->min_bytes; bytes <= load_set->max_bytes;
             bytes = multiply_sizes(bytes, factor))
            add_load(listing, test, bytes, false);
    }
    for (size_t i = 0; i < listing->criteria->count; i++)
        if (listing->criteria->each[i].collective == test->collective)
            add_load(listing, test, listing->criteria->each[i].bytes, false);
}

static struct error *add_series(const struct load_listing *listing, const struct series *series,
                                const struct backend *backend)
{
    struct load_set *load_set = listing->load_set;
    size_t before = load_set->count;
    bool has_in_place =
        !backend || backend->in_place(series->collective->primitive) != IN_PLACE_UNDEFINED;
    for (struct test_case test = {0};
         series_next(&load_set->plan, series, listing->min_ranks, &test);)
        for (int in_place = 0; in_place <= has_in_place; in_place++) {
            test.in_place = in_place;
            if (plan_has_placement(&load_set->plan, in_place))
                add_sizes_of(listing, &test);
        }
    if (load_set->count > MAX_LOADS)
        return fail(CODE_USAGE, "a soak cycles through at most %d collectives, types and sizes",
                    MAX_LOADS);
    if (load_set->count > before || !load_set->chosen[collective_index(series->collective)])
        return NULL;
    if (!has_in_place && !plan_has_placement(&load_set->plan, false))
        return fail(CODE_UNSUPPORTED, "%s has no result in place, so it cannot be verified",
                    series->collective->name);
    return fail(CODE_USAGE, "every size rounds down to 0 for %s on %d ranks; raise -e",
                series->collective->name, listing->max_ranks);
}

struct error *load_set_list(struct load_set *load_set, const struct criteria *criteria,
                            const struct backend *backend, bool on_gpus, int min_ranks,
                            int max_ranks)
{
    size_t on_host = min_size(max_size(MAX_HOST_BYTES, (size_t)max_ranks * BULK_BYTES), GIB);
    struct load_listing listing = {load_set, criteria, on_gpus ? MAX_GPU_BYTES : on_host, min_ranks,
                                   max_ranks};
    load_set->plan.max_bytes = 0;
    for (int i = 0; i < load_set->plan.series_count; i++)
        TRY(add_series(&listing, &load_set->plan.series[i], backend));
    load_set->plan.min_bytes = load_set->plan.max_bytes;
    return load_set->count ? NULL : fail(CODE_UNSUPPORTED, "nothing is left to soak");
}

static bool same_kind(const struct test_case *a, const struct test_case *b)
{
    return a->collective == b->collective && a->type == b->type && a->op == b->op &&
           a->in_place == b->in_place;
}

void load_set_settle(struct load_set *load_set)
{
    size_t kept = 0, largest = 0;
    for (size_t i = 0; i < load_set->count; i++) {
        struct load load = load_set->loads[i];
        bool is_new = true;
        load.sets_level = true;
        for (struct load *other = load_set->loads; other < load_set->loads + kept; other++) {
            if (!same_kind(&other->test, &load.test))
                continue;
            if (other->size == load.size) {
                op_samples_count_in(&other->trials, &load.trials);
                is_new = false;
            }
            load.sets_level &= other->size < load.size;
            other->sets_level &= other->size >= load.size;
        }
        if (is_new)
            load_set->loads[kept++] = load;
        largest = max_size(largest, load.test.bytes);
    }
    load_set->count = kept;
    for (size_t i = 0; largest >= BULK_BYTES && i < kept; i++)
        load_set->loads[i].sets_level &= load_set->loads[i].test.bytes >= BULK_BYTES;
}

void load_set_free(struct load_set *load_set)
{
    plan_free(&load_set->plan);
    free(load_set->loads);
}

char *load_name(const struct load_set *load_set, const struct load *load)
{
    const struct test_case *test = &load->test;
    const struct options *options = load_set->plan.options;
    char *name = text_format("%s %s", test->collective->name, size_label(load->size).text);
    if (options->type == OPTION_ALL)
        text_append(&name, " %s", vf_type_names[test->type]);
    if (options->op == OPTION_ALL && test->op != VF_COPY)
        text_append(&name, " %s", vf_op_names[test->op]);
    text_append(&name, "%s", test->in_place ? " in place" : "");
    return name;
}

json_t *load_to_json(const struct load *load)
{
    const struct test_case *test = &load->test;
    return json_pack("{ss sI ss ss ss}", "collective", test->collective->name, "size",
                     (json_int_t)load->size, "type", vf_type_names[test->type], "op",
                     vf_op_names[test->op], "placement", test->in_place ? "in" : "out");
}

double load_busbw(const struct load *load, double seconds)
{
    return bus_bandwidth(load->test.collective, load->ranks, load->size, 1e6 * seconds);
}
