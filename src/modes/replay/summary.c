#include "modes/replay/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/ranges.h"
#include "base/units.h"
#include "stats/quantile.h"

enum { ROWS_LISTED = 10, RANGES_LISTED = 16 };

// The caller frees them.
static int *members_of(const struct grid *grid, enum group_kind kind, int group, size_t *count)
{
    int *ranks = NULL;
    *count = 0;
    for (int rank = 0; rank < grid->ranks; rank++)
        if (grid_group_of(grid, kind, rank) == group)
            APPEND(ranks, *count, rank);
    return ranks;
}

static json_t *groups_to_json(const struct workload *workload)
{
    const struct grid *grid = &workload->grid;
    bool is_used[GROUP_KIND_COUNT] = {0};
    for (size_t i = 0; i < workload->count; i++)
        is_used[workload->actions[i].group] |= workload->actions[i].collective != NULL;
    json_t *groups = json_array();
    for (enum group_kind kind = 0; kind < GROUP_KIND_COUNT; kind++) {
        if (!is_used[kind])
            continue;
        size_t count;
        int *ranks = members_of(grid, kind, 0, &count);
        json_array_append_new(
            groups, json_pack("{ss si sI so}", "group_kind", group_kind_names[kind], "groups",
                              grid_group_count(grid, kind), "ranks", (json_int_t)count, "first",
                              json_taken_text(number_ranges(ranks, count, 4))));
        free(ranks);
    }
    return groups;
}

static json_t *notes_to_json(const struct schedule *schedule)
{
    const struct workload *workload = schedule->workload;
    json_t *notes = json_array();
    for (size_t i = 0; i < workload->note_count; i++)
        json_array_append_new(notes, json_text(workload->notes[i]));
    size_t blocked = 0;
    for (size_t i = 0; i < workload->count; i++)
        blocked += workload->actions[i].overlaps && !schedule->entries[i].overlaps;
    if (schedule->rounded)
        json_array_append_new(notes,
                              json_sprintf("rounded up %zu size%s, to whole elements for each rank",
                                           schedule->rounded, plural(schedule->rounded)));
    if (blocked)
        json_array_append_new(
            notes, json_sprintf("%zu call%s cannot overlap on this back end, and will block",
                                blocked, plural(blocked)));
    if (schedule->cut_overlaps)
        json_array_append_new(
            notes,
            json_sprintf("for lack of memory, the step waits %zu time%s for calls that would "
                         "overlap, so the exposed time is too high",
                         schedule->cut_overlaps, plural(schedule->cut_overlaps)));
    return notes;
}

json_t *summary_plan(const struct schedule *schedule, const char *path, bool computes)
{
    const struct workload *workload = schedule->workload;
    const struct grid *grid = &workload->grid;
    size_t bytes = 0;
    for (size_t i = 0; i < workload->count; i++)
        bytes = add_sizes(bytes, schedule->entries[i].size);
    // clang-format off
    return json_pack("{so ss sI si si si si si so ss sI sI sb so sI sI so so}",
        "file", json_text(path),
        "format", workload->format,
        "rows", (json_int_t)workload->rows,
        "ranks", grid->ranks,
        "tp", grid->tp,
        "ep", grid->ep,
        "dp", grid->dp,
        "pp", grid->pp,
        "stated_ranks", workload->stated_ranks ? json_integer(workload->stated_ranks) : json_null(),
        "type", vf_type_names[schedule->type],
        "bytes", (json_int_t)min_size(bytes, INT64_MAX),
        "skipped", (json_int_t)workload->skipped,
        "computes", computes,
        "compute_us", json_number(1e6 * workload_compute_seconds(workload)),
        "buffer_bytes", (json_int_t)schedule_buffer_bytes(schedule),
        "parts", (json_int_t)schedule->parts,
        "groups", groups_to_json(workload),
        "notes", notes_to_json(schedule));
    // clang-format on
}

static json_t *traffic_to_json(const struct replay_timings *timings, bool has_times)
{
    size_t count;
    struct op_total *totals = timings_fold(timings, by_traffic, &count);
    json_t *traffic = json_array();
    for (const struct op_total *total = totals; total < totals + count; total++)
        // clang-format off
        json_array_append_new(traffic, json_pack("{ss ss sb si sI sI so so}",
            "group_kind", group_kind_names[total->first->group],
            "collective", total->first->collective->name,
            "overlaps", total->entry->overlaps,
            "ranks", total->entry->shape.ranks,
            "calls", (json_int_t)total->calls,
            "bytes", (json_int_t)fmin(total->bytes, 0x1p62),
            "time_us", json_number(has_times ? 1e6 * total->seconds : NAN),
            "busbw", json_number(has_times ? op_total_busbw(total) : NAN)));
    // clang-format on
    free(totals);
    return traffic;
}

static int compare_rows(const void *left, const void *right)
{
    const struct action *a = ((const struct op_total *)left)->first,
                        *b = ((const struct op_total *)right)->first;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->phase, b->phase);
    order = order ? order : strcmp(a->collective->name, b->collective->name);
    order = order ? order : (int)a->group - (int)b->group;
    return order ? order : (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static int compare_costs(const void *left, const void *right)
{
    const struct op_total *a = left, *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

// A file repeats a row for each layer and microbatch, and those count as one.
static json_t *costliest_to_json(const struct replay_timings *timings)
{
    size_t count;
    struct op_total *rows = timings_fold(timings, compare_rows, &count);
    qsort(rows, count, sizeof *rows, compare_costs);
    json_t *list = json_array();
    for (const struct op_total *row = rows; row < rows + min_size(count, ROWS_LISTED); row++)
        // clang-format off
        json_array_append_new(list, json_pack("{si so ss ss ss sb sI sI so}",
            "line", row->first->line,
            "name", json_text(row->first->name),
            "phase", row->first->phase,
            "group_kind", group_kind_names[row->first->group],
            "collective", row->first->collective->name,
            "overlaps", row->entry->overlaps,
            "size", (json_int_t)row->entry->size,
            "calls", (json_int_t)row->calls,
            "time_us", json_number(1e6 * row->seconds)));
    // clang-format on
    free(rows);
    return list;
}

static json_t *slowest_to_json(const struct replay_timings *timings, const struct job *job)
{
    const struct grid *grid = &timings->schedule->workload->grid;
    json_t *list = json_array();
    for (enum group_kind kind = 0; kind < GROUP_KIND_COUNT; kind++) {
        const struct ranking *ranking = &timings->rankings[kind];
        if (ranking->slowest == NOBODY)
            continue;
        size_t count;
        int *ranks = members_of(grid, kind, ranking->slowest, &count);
        const char **hosts = NEW(const char *, count);
        for (size_t i = 0; i < count; i++)
            hosts[i] = job_host_of_rank(job, ranks[i]);
        // clang-format off
        json_array_append_new(list, json_pack("{ss si si so so so so}",
            "group_kind", group_kind_names[kind],
            "group", ranking->slowest,
            "groups", ranking->groups,
            "ranks", json_taken_text(number_ranges(ranks, count, RANGES_LISTED)),
            "hosts", json_taken_text(host_ranges(hosts, count, 0)),
            "time_us", json_number(1e6 * ranking->slowest_seconds),
            "median_us", json_number(1e6 * ranking->median_seconds)));
        // clang-format on
        free(hosts);
        free(ranks);
    }
    return list;
}

json_t *summary_outcome(const struct replay_timings *timings, const struct job *job)
{
    json_t *record =
        json_pack("{ss so}", "record", "replay", "traffic", traffic_to_json(timings, job != NULL));
    if (!job)
        return record;
    double *steps = timings->steps;
    sort_numbers(steps, timings->step_count);
    double median = (steps[(timings->step_count - 1) / 2] + steps[timings->step_count / 2]) / 2;
    // clang-format off
    json_object_update_new(record, json_pack("{sI so so so so so so so}",
        "steps", (json_int_t)timings->step_count,
        "step_us", json_number(1e6 * median),
        "step_min_us", json_number(1e6 * steps[0]),
        "step_max_us", json_number(1e6 * steps[timings->step_count - 1]),
        "compute_us", json_number(1e6 * timings->compute_seconds),
        "exposed_us", json_number(1e6 * fmax(median - timings->compute_seconds, 0)),
        "costliest", costliest_to_json(timings),
        "slowest", slowest_to_json(timings, job)));
    // clang-format on
    return record;
}

void summary_write_results(const struct replay_timings *timings, struct recorder *recorder)
{
    size_t count;
    struct op_total *totals = timings_fold(timings, by_traffic_and_size, &count);
    for (const struct op_total *total = totals; total < totals + count; total++) {
        const struct collective *collective = total->first->collective;
        struct test_case step = {.collective = collective,
                                 .type = timings->schedule->type,
                                 .op = collective->reduces ? VF_SUM : VF_COPY};
        struct result result =
            case_result(&step, &total->entry->shape, 1e6 * total->seconds / (double)total->calls);
        result.time_min_us = result.time_mean_us = result.time_max_us = NAN;
        result.ops = result.verified_ops = total->calls * timings->verified_steps;
        result.timed_ops = total->calls * timings->step_count;
        result.wrong = total->wrong;
        json_t *record = result_to_json(&result);
        json_object_update_new(record, json_pack("{ss sb}", "group_kind",
                                                 group_kind_names[total->first->group], "overlaps",
                                                 total->entry->overlaps));
        recorder_write(recorder, record);
    }
    free(totals);
}
