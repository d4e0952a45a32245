#include "modes/soak/load_set.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"

#define DEFAULT_NAMES "all_reduce,all_gather,reduce_scatter,alltoall"
#define TINY_BYTES ((size_t)8)
#define MOST_HOST_BYTES (32 * MIB)
#define MOST_GPU_BYTES GIB

static struct error *take_sizes(struct mix *mix, const struct soak_settings *settings)
{
    int64_t least = settings->min_bytes, most = settings->max_bytes;
    least = least == OPTION_UNSET ? most : least;
    most = most == OPTION_UNSET ? least : most;
    if (least > most)
        return fail(CODE_USAGE, "invalid sizes for 'minbytes' and 'maxbytes': %zu > %zu",
                    (size_t)least, (size_t)most);
    mix->min_bytes = least == OPTION_UNSET ? 0 : (size_t)least;
    mix->max_bytes = most == OPTION_UNSET ? 0 : (size_t)most;
    return NULL;
}

struct error *mix_plan(struct mix *mix, const struct options *options,
                       const struct criteria *criteria)
{
    const char *named = options->operands.count ? options->operands.words[0] : NULL;
    *mix = (struct mix){0};
    TRY(take_sizes(mix, &options->soak));
    struct plan *plan = &mix->plan;
    TRY(plan_make(plan, options, named ? named : DEFAULT_NAMES));
    plan->all_collectives |= !named; // so that what the back end lacks is skipped
    for (int i = 0; i < plan->series_count; i++)
        mix->chosen[collective_index(plan->series[i].collective)] = true;
    for (size_t i = 0; i < criteria->count; i++)
        if (criteria->each[i].collective)
            plan_add_series(plan, criteria->each[i].collective);
    return NULL;
}

void load_resize(struct load *load, size_t bytes)
{
    load->step.bytes = load->step.span = bytes;
    load->shape = step_shape(&load->step, bytes, load->ranks);
    load->size = shape_size(load->step.collective, &load->shape);
}

static bool is_empty(const struct step *step, size_t bytes, int ranks)
{
    struct shape shape = step_shape(step, bytes, ranks);
    return shape.count == 0 || shape_size(step->collective, &shape) == 0;
}

struct listing {
    struct mix *mix;
    const struct criteria *criteria;
    size_t most_grown;
    int least_ranks, most_ranks;
};

// A size that rounds to nothing would soak nothing.
static void add_load(const struct listing *listing, const struct step *step, size_t bytes,
                     bool grows)
{
    struct mix *mix = listing->mix;
    if (is_empty(step, bytes, listing->most_ranks) || mix->count > MOST_LOADS)
        return;
    struct load load = {.step = *step, .grows = grows, .ranks = listing->least_ranks};
    load.step.skips_warm_up = true;
    load_resize(&load, bytes);
    APPEND(mix->loads, mix->count, load);
    mix->plan.max_bytes = max_size(mix->plan.max_bytes, bytes);
}

static void add_sizes_of(const struct listing *listing, const struct step *step)
{
    const struct mix *mix = listing->mix;
    size_t factor = (size_t)mix->plan.options->soak.step_factor, tiny = TINY_BYTES;
    if (mix->chosen[collective_index(step->collective)] && mix->max_bytes == 0) {
        while (is_empty(step, tiny, listing->most_ranks))
            tiny *= 2;
        add_load(listing, step, tiny, false);
        add_load(listing, step, listing->most_grown, true);
    } else if (mix->chosen[collective_index(step->collective)]) {
        for (size_t bytes = mix->min_bytes; bytes <= mix->max_bytes;
             bytes = multiply_sizes(bytes, factor))
            add_load(listing, step, bytes, false);
    }
    for (size_t i = 0; i < listing->criteria->count; i++)
        if (listing->criteria->each[i].collective == step->collective)
            add_load(listing, step, listing->criteria->each[i].bytes, false);
}

static struct error *add_series(const struct listing *listing, const struct series *series,
                                const struct backend *backend)
{
    struct mix *mix = listing->mix;
    size_t before = mix->count;
    bool has_in_place =
        !backend || backend->in_place(series->collective->primitive) != IN_PLACE_UNDEFINED;
    for (struct step step = {0}; series_next(&mix->plan, series, listing->least_ranks, &step);)
        for (int in_place = 0; in_place <= has_in_place; in_place++) {
            step.in_place = in_place;
            if (plan_has_placement(&mix->plan, in_place))
                add_sizes_of(listing, &step);
        }
    if (mix->count > MOST_LOADS)
        return fail(CODE_USAGE, "a soak cycles through at most %d collectives, types and sizes",
                    MOST_LOADS);
    if (mix->count > before || !mix->chosen[collective_index(series->collective)])
        return NULL;
    if (!has_in_place && !plan_has_placement(&mix->plan, false))
        return fail(CODE_UNSUPPORTED, "%s has no result in place, so it cannot be verified",
                    series->collective->name);
    return fail(CODE_USAGE, "every size rounds down to 0 for %s on %d ranks; raise -e",
                series->collective->name, listing->most_ranks);
}

struct error *mix_list(struct mix *mix, const struct criteria *criteria,
                       const struct backend *backend, bool on_gpus, int least_ranks, int most_ranks)
{
    size_t on_host = min_size(max_size(MOST_HOST_BYTES, (size_t)most_ranks * BULK_BYTES), GIB);
    struct listing listing = {mix, criteria, on_gpus ? MOST_GPU_BYTES : on_host, least_ranks,
                              most_ranks};
    mix->plan.max_bytes = 0;
    for (int i = 0; i < mix->plan.series_count; i++)
        TRY(add_series(&listing, &mix->plan.series[i], backend));
    mix->plan.min_bytes = mix->plan.max_bytes;
    return mix->count ? NULL : fail(CODE_UNSUPPORTED, "nothing is left to soak");
}

static bool same_kind(const struct step *a, const struct step *b)
{
    return a->collective == b->collective && a->type == b->type && a->op == b->op &&
           a->in_place == b->in_place;
}

void mix_settle(struct mix *mix)
{
    size_t kept = 0, largest = 0;
    for (size_t i = 0; i < mix->count; i++) {
        struct load load = mix->loads[i];
        bool is_new = true;
        load.sets_level = true;
        for (struct load *other = mix->loads; other < mix->loads + kept; other++) {
            if (!same_kind(&other->step, &load.step))
                continue;
            if (other->size == load.size) {
                laps_count_in(&other->trials, &load.trials);
                is_new = false;
            }
            load.sets_level &= other->size < load.size;
            other->sets_level &= other->size >= load.size;
        }
        if (is_new)
            mix->loads[kept++] = load;
        largest = max_size(largest, load.step.bytes);
    }
    mix->count = kept;
    for (size_t i = 0; largest >= BULK_BYTES && i < kept; i++)
        mix->loads[i].sets_level &= mix->loads[i].step.bytes >= BULK_BYTES;
}

void mix_free(struct mix *mix)
{
    plan_free(&mix->plan);
    free(mix->loads);
}

char *load_name(const struct mix *mix, const struct load *load)
{
    const struct step *step = &load->step;
    const struct options *options = mix->plan.options;
    char *name = text_format("%s %s", step->collective->name, size_label(load->size).text);
    if (options->type == OPTION_ALL)
        text_append(&name, " %s", vf_type_names[step->type]);
    if (options->op == OPTION_ALL && step->op != VF_COPY)
        text_append(&name, " %s", vf_op_names[step->op]);
    text_append(&name, "%s", step->in_place ? " in place" : "");
    return name;
}

json_t *load_to_json(const struct load *load)
{
    const struct step *step = &load->step;
    return json_pack("{ss sI ss ss ss}", "collective", step->collective->name, "size",
                     (json_int_t)load->size, "type", vf_type_names[step->type], "op",
                     vf_op_names[step->op], "placement", step->in_place ? "in" : "out");
}

double load_busbw(const struct load *load, double seconds)
{
    return bus_bandwidth(load->step.collective, load->ranks, load->size, 1e6 * seconds);
}
