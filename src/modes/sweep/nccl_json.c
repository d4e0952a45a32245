#include "modes/sweep/nccl_json.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"

#define OPEN_RESULTS "]}"

// This format has strings where JSON has booleans.
static const char *word(bool value)
{
    return value ? "true" : "false";
}

// The members of `object`, without its braces, between two texts.
static char *members(const char *before, json_t *object, const char *after)
{
    char *inner =
        json_dumps(object, JSON_COMPACT | JSON_EMBED | JSON_ESCAPE_SLASH | JSON_REAL_PRECISION(12));
    char *text = text_format("%s%s%s", before, inner, after);
    free(inner);
    json_decref(object);
    return text;
}

static json_t *texts(const char *const *words)
{
    json_t *array = json_array();
    for (; *words; words++)
        json_array_append_new(array, json_text(*words));
    return array;
}

// One for each process, for its first device.
static json_t *devices(const struct nccl_json_head *head)
{
    json_t *array = json_array();
    size_t step = (size_t)(head->options->threads * head->options->gpus);
    for (size_t i = 0; i < head->rank_info_count; i += step) {
        const struct rank_info *rank_info = &head->rank_infos[i];
        json_array_append_new(array, json_pack("{si si si so si ss so}", "rank", rank_info->rank,
                                               "group", rank_info->group, "pid", rank_info->pid,
                                               "hostname", json_text(rank_info->host), "device",
                                               rank_info->device, "device_hex", rank_info->bus_id,
                                               "device_info", json_text(rank_info->name)));
    }
    return array;
}

static json_t *config(const struct nccl_json_head *head)
{
    const struct options *options = head->options;
    bool factor = options->sizes.step_factor > 1;
    // clang-format off
    return json_pack("{sI sI sI sI sI sI sI sI sI sI ss ss sI ss so}",
        "nthreads", (json_int_t)options->threads,
        "ngpus", (json_int_t)options->gpus,
        "minimum_bytes", (json_int_t)options->sizes.min_bytes,
        "maximum_bytes", (json_int_t)options->sizes.max_bytes,
        factor ? "step_factor" : "step_bytes", (json_int_t)(factor ? options->sizes.step_factor : options->sizes.step_bytes),
        "warmup_iters", (json_int_t)options->loop.warm_ups,
        "iterations", (json_int_t)options->loop.iterations,
        "aggregated_iterations", (json_int_t)options->loop.batch,
        "validation", (json_int_t)options->loop.checks,
        "graph", (json_int_t)options->loop.graph_launches,
        "blocking_collectives", word(options->loop.blocking),
        "per_iter_timing", word(options->loop.per_iteration),
        "per_iter_skip", (json_int_t)options->loop.skipped_iterations,
        "parallel_init", word(options->parallel_init),
        "devices", devices(head));
    // clang-format on
}

void nccl_json_begin(struct recorder *recorder, const struct nccl_json_head *head)
{
    json_t *object =
        json_pack("{si ss so so si so}", "version", 3, "start_time", date_local().text, "args",
                  texts((const char *const *)head->arguments), "env", texts(head->variables),
                  "nccl_version", head->library_version, "config", config(head));
    recorder_write_json(recorder, members("{", object, ",\"results\":["), OPEN_RESULTS);
}

static json_t *numbers(const double *values, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_number(values[i]));
    return array;
}

static json_t *per_iteration(const struct cell *cell)
{
    const struct iteration_stats *iteration_stats =
        cell->result ? cell->result->iteration_stats : NULL;
    if (!iteration_stats)
        return NULL;
    json_t *per_process = iteration_stats->processes > 1 ? json_array() : NULL;
    for (size_t i = 0; per_process && i < (size_t)iteration_stats->processes; i++)
        json_array_append_new(per_process,
                              numbers(iteration_stats->process_times + i * iteration_stats->count,
                                      iteration_stats->count));
    // clang-format off
    return json_pack("{sI so so so so so so so so so so*}",
        "skipped_iterations", (json_int_t)iteration_stats->skipped,
        "min_us", json_number(iteration_stats->min),
        "max_us", json_number(iteration_stats->max),
        "avg_us", json_number(iteration_stats->mean),
        "p50_us", json_number(iteration_stats->p50),
        "p95_us", json_number(iteration_stats->p95),
        "p99_us", json_number(iteration_stats->p99),
        "stdev_us", json_number(iteration_stats->deviation),
        "cv_pct", json_number(iteration_stats->variation_percent),
        "times_us", numbers(iteration_stats->times, iteration_stats->count),
        "per_process_max_times_us", per_process);
    // clang-format on
}

static json_t *placement(const struct options *options, const struct cell *cell)
{
    const struct result *result = cell->result;
    if (!result)
        return json_null();
    return json_pack("{so so so so}", options->show_cpu_time ? "cpu_time" : "time",
                     json_number(options->show_cpu_time ? cell->cpu_time_us : result->time_us),
                     "alg_bw", json_number(result->algbw), "bus_bw", json_number(result->busbw),
                     "nwrong",
                     result_is_judged(result) ? json_real((double)result->wrong) : json_null());
}

void nccl_json_row(struct recorder *recorder, const struct options *options, const struct row *row,
                   bool first)
{
    const struct result *result = row_result(row);
    char root[16];
    snprintf(root, sizeof root, "%6d", result->root);
    // clang-format off
    json_t *object = json_pack("{sI sI ss ss ss so so* so so* sI ss}",
        "size", (json_int_t)result->size,
        "count", (json_int_t)result->count,
        "type", result->type,
        "redop", result->op,
        "root", root,
        "out_of_place", placement(options, &row->cells[0]),
        "out_of_place_per_iter", per_iteration(&row->cells[0]),
        "in_place", placement(options, &row->cells[1]),
        "in_place_per_iter", per_iteration(&row->cells[1]),
        "actual_iterations", (json_int_t)options->loop.iterations,
        "experiment_name", "");
    // clang-format on
    recorder_write_json(recorder, members(first ? "{" : ",{", object, "}"), OPEN_RESULTS);
}

void nccl_json_end(struct recorder *recorder, const struct footer *footer, const char *last_error)
{
    // clang-format off
    json_t *object = json_pack("{s{sI ss} s{so ss} s[o] ss}",
        "out_of_bounds",
            "count", (json_int_t)footer->failed_cells,
            "okay", word(footer->failed_cells == 0),
        "average_bus_bandwidth",
            "bandwidth", json_number(footer->average_busbw),
            "okay", footer->has_minimum ? word(!footer->below_minimum) : "unchecked",
        "errors", json_text(last_error),
        "end_time", date_local().text);
    // clang-format on
    recorder_write_json(recorder, members("],", object, "}"), "");
}
