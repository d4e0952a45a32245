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

static void add_groups(struct replay_plan *plan, const struct workload *workload)
{
    const struct grid *grid = &workload->grid;
    bool is_used[GROUP_KIND_COUNT] = {0};
    for (size_t i = 0; i < workload->count; i++)
        is_used[workload->actions[i].group] |= workload->actions[i].collective != NULL;
    for (enum group_kind kind = 0; kind < GROUP_KIND_COUNT; kind++) {
        if (!is_used[kind])
            continue;
        size_t count;
        int *ranks = members_of(grid, kind, 0, &count);
        APPEND(plan->groups, plan->group_count,
               (struct replay_groups){text_copy(group_kind_names[kind]),
                                      number_ranges(ranks, count, 4), grid_group_count(grid, kind),
                                      (int)count});
        free(ranks);
    }
}

static void add_note(struct replay_plan *plan, char *note)
{
    APPEND(plan->notes, plan->note_count, note);
}

static void add_notes(struct replay_plan *plan, const struct schedule *schedule)
{
    const struct workload *workload = schedule->workload;
    for (size_t i = 0; i < workload->note_count; i++)
        add_note(plan, text_copy(workload->notes[i]));
    size_t blocked = 0;
    for (size_t i = 0; i < workload->count; i++)
        blocked += workload->actions[i].overlaps && !schedule->entries[i].overlaps;
    if (schedule->rounded)
        add_note(plan, text_format("rounded up %zu size%s, to whole elements for each rank",
                                   schedule->rounded, plural(schedule->rounded)));
    if (blocked)
        add_note(plan, text_format("%zu call%s cannot overlap on this back end, and will block",
                                   blocked, plural(blocked)));
    if (schedule->cut_overlaps)
        add_note(plan, text_format("for lack of memory, the step waits %zu time%s for calls that "
                                   "would overlap, so the exposed time is too high",
                                   schedule->cut_overlaps, plural(schedule->cut_overlaps)));
}

struct replay_plan summary_plan(const struct schedule *schedule, const char *path, bool computes)
{
    const struct workload *workload = schedule->workload;
    const struct grid *grid = &workload->grid;
    size_t bytes = 0;
    for (size_t i = 0; i < workload->count; i++)
        bytes = add_sizes(bytes, schedule->entries[i].size);
    struct replay_plan plan = {.file = text_copy(path),
                               .format = text_copy(workload->format),
                               .rows = workload->rows,
                               .ranks = grid->ranks,
                               .tp = grid->tp,
                               .ep = grid->ep,
                               .dp = grid->dp,
                               .pp = grid->pp,
                               .stated_ranks = workload->stated_ranks,
                               .type = text_copy(vf_type_names[schedule->type]),
                               .bytes = min_size(bytes, INT64_MAX),
                               .skipped = workload->skipped,
                               .computes = computes,
                               .compute_us = 1e6 * workload_compute_seconds(workload),
                               .buffer_bytes = schedule_buffer_bytes(schedule),
                               .parts = schedule->parts};
    add_groups(&plan, workload);
    add_notes(&plan, schedule);
    return plan;
}

static struct replay_calls calls_of(const struct op_total *total)
{
    return (struct replay_calls){.group_kind = text_copy(group_kind_names[total->first->group]),
                                 .collective = text_copy(total->first->collective->name),
                                 .overlaps = total->entry->overlaps,
                                 .calls = total->calls,
                                 .time_us = 1e6 * total->seconds};
}

static void add_traffic(struct replay_record *replay, const struct replay_timings *timings,
                        bool has_times)
{
    struct op_total *totals = timings_fold(timings, by_traffic, &replay->traffic_count);
    replay->traffic = NEW(struct replay_calls, replay->traffic_count);
    for (size_t i = 0; i < replay->traffic_count; i++) {
        struct replay_calls *row = &replay->traffic[i];
        *row = calls_of(&totals[i]);
        row->ranks = totals[i].entry->shape.ranks;
        row->bytes = (size_t)fmin(totals[i].bytes, 0x1p62);
        row->time_us = has_times ? row->time_us : NAN;
        row->busbw = has_times ? op_total_busbw(&totals[i]) : NAN;
    }
    free(totals);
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
static void add_costliest(struct replay_record *replay, const struct replay_timings *timings)
{
    size_t count;
    struct op_total *rows = timings_fold(timings, compare_rows, &count);
    qsort(rows, count, sizeof *rows, compare_costs);
    for (size_t i = 0; i < min_size(count, ROWS_LISTED); i++) {
        struct replay_calls row = calls_of(&rows[i]);
        row.line = rows[i].first->line;
        row.name = text_copy(rows[i].first->name);
        row.phase = text_copy(rows[i].first->phase);
        row.size = rows[i].entry->size;
        APPEND(replay->costliest, replay->costliest_count, row);
    }
    free(rows);
}

static void add_slowest(struct replay_record *replay, const struct replay_timings *timings,
                        const struct job *job)
{
    const struct grid *grid = &timings->schedule->workload->grid;
    for (enum group_kind kind = 0; kind < GROUP_KIND_COUNT; kind++) {
        const struct ranking *ranking = &timings->rankings[kind];
        if (ranking->slowest == NOBODY)
            continue;
        size_t count;
        int *ranks = members_of(grid, kind, ranking->slowest, &count);
        const char **hosts = NEW(const char *, count);
        for (size_t i = 0; i < count; i++)
            hosts[i] = job_host_of_rank(job, ranks[i]);
        APPEND(replay->slowest, replay->slowest_count,
               (struct slowest_group){.group_kind = text_copy(group_kind_names[kind]),
                                      .group = ranking->slowest,
                                      .groups = ranking->groups,
                                      .ranks = number_ranges(ranks, count, RANGES_LISTED),
                                      .hosts = host_ranges(hosts, count, 0),
                                      .time_us = 1e6 * ranking->slowest_seconds,
                                      .median_us = 1e6 * ranking->median_seconds});
        free(hosts);
        free(ranks);
    }
}

struct replay_record summary_outcome(const struct replay_timings *timings, const struct job *job)
{
    struct replay_record replay = {.steps = timings->step_count};
    add_traffic(&replay, timings, job != NULL);
    if (!job)
        return replay;
    double *steps = timings->steps;
    sort_numbers(steps, timings->step_count);
    double median = (steps[(timings->step_count - 1) / 2] + steps[timings->step_count / 2]) / 2;
    replay.step_us = 1e6 * median;
    replay.step_min_us = 1e6 * steps[0];
    replay.step_max_us = 1e6 * steps[timings->step_count - 1];
    replay.compute_us = 1e6 * timings->compute_seconds;
    replay.exposed_us = 1e6 * fmax(median - timings->compute_seconds, 0);
    add_costliest(&replay, timings);
    add_slowest(&replay, timings, job);
    return replay;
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
        result.group_kind = group_kind_names[total->first->group];
        result.overlaps = total->entry->overlaps;
        recorder_write(recorder, record_to_json(&result_type, &result));
    }
    free(totals);
}
