#include "modes/replay/timings.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "stats/quantile.h"

struct replay_timings timings_new(const struct schedule *schedule)
{
    return (struct replay_timings){.schedule = schedule,
                                   .seconds = NEW(double, schedule->workload->count),
                                   .wrong = NEW(uint64_t, schedule->workload->count)};
}

void timings_free(struct replay_timings *timings)
{
    free(timings->steps);
    free(timings->seconds);
    free(timings->wrong);
}

// What the members of a group keep the greatest of.
struct group_extremes {
    double minus_seconds, seconds, began, ended;
};

// The member that comes last waits for nobody, so the least time is the call's own, free of what
// held up the others before it. Where a sender can leave early, it runs from the last start to the
// last end. Those are by clocks that agree only roughly, but it never exceeds a member's own time.
static double call_seconds(const struct sequence_item *item, const struct group_extremes *max)
{
    if (!item->test.collective->rooted && item->test.collective != &stage_transfer)
        return -max->minus_seconds;
    return item->overlaps ? max->seconds : max->ended - max->began;
}

static void add_group_times(struct replay_timings *timings, const struct replay_comms *replay_comms,
                            const struct comm *comm, struct group_extremes *times)
{
    size_t count = 0, actions = timings->schedule->workload->count;
    for (const struct sequence_item *item = replay_comms->items;
         item < replay_comms->items + actions; item++)
        if (item->comm == comm)
            times[count++] = (struct group_extremes){-item->seconds, item->seconds, item->began,
                                                     item->began + item->seconds};
    group_combine(&comm->group, COMBINE_MAX, (double *)times,
                  count * sizeof *times / sizeof(double));
    for (size_t i = 0, next = 0; i < actions; i++)
        if (replay_comms->items[i].comm == comm)
            timings->seconds[i] += call_seconds(&replay_comms->items[i], &times[next++]);
}

void timings_add_step(struct replay_timings *timings, const struct replay_comms *replay_comms,
                      double seconds)
{
    struct group_extremes *times = NEW(struct group_extremes, timings->schedule->workload->count);
    session_enter(replay_comms->session, "collecting the results");
    for (int i = 0; i < 2 * GROUP_KIND_COUNT; i++)
        if (replay_comms->comms[i / 2][i % 2].ranks)
            add_group_times(timings, replay_comms, &replay_comms->comms[i / 2][i % 2], times);
    APPEND(timings->steps, timings->step_count, seconds);
    free(times);
}

// `all` has a time for each rank and kind. `stage` may be EVERY_STAGE.
static struct ranking rank_groups(const struct grid *grid, enum group_kind kind, int stage,
                                  const double *all)
{
    double *groups = NEW(double, grid_group_count(grid, kind));
    struct ranking ranking = {.slowest = NOBODY};
    for (int rank = 0, next = 0; rank < grid->ranks; rank++) {
        double seconds = all[(size_t)rank * GROUP_KIND_COUNT + kind];
        if (grid_group_of(grid, kind, rank) != next)
            continue;
        int group = next++;
        if (seconds <= 0 || (stage != EVERY_STAGE && stage != grid_stage_of(grid, rank)))
            continue;
        groups[ranking.groups++] = seconds;
        if (seconds > ranking.slowest_seconds) {
            ranking.slowest = group;
            ranking.slowest_seconds = seconds;
        }
    }
    ranking.median_seconds = quantile(groups, (size_t)ranking.groups, 0.499);
    free(groups);
    return ranking;
}

static bool differs_by_stage(const struct workload *workload, enum group_kind kind)
{
    for (const struct action *action = workload->actions;
         action < workload->actions + workload->count; action++)
        if (action->collective && action->group == kind && action->stage != EVERY_STAGE)
            return kind != GROUP_PP;
    return false;
}

static double lag_of(const struct ranking *ranking)
{
    return ranking->slowest == NOBODY ? 0 : ranking->slowest_seconds / ranking->median_seconds;
}

// A stage with more to do is not slow, so its groups are compared only with each other.
static struct ranking rank_kind(const struct workload *workload, enum group_kind kind,
                                const double *all)
{
    if (!differs_by_stage(workload, kind))
        return rank_groups(&workload->grid, kind, EVERY_STAGE, all);
    struct ranking worst = {.slowest = NOBODY};
    for (int stage = 0; stage < workload->grid.pp; stage++) {
        struct ranking ranking = rank_groups(&workload->grid, kind, stage, all);
        worst = lag_of(&ranking) > lag_of(&worst) ? ranking : worst;
    }
    return worst;
}

void timings_close(struct replay_timings *timings, const struct replay_comms *replay_comms)
{
    const struct workload *workload = timings->schedule->workload;
    const struct group *world = &replay_comms->session->job.world;
    double own[GROUP_KIND_COUNT] = {0};
    for (size_t i = 0; i < workload->count; i++) {
        timings->seconds[i] /= (double)timings->step_count;
        if (workload->actions[i].collective)
            own[workload->actions[i].group] += timings->seconds[i];
    }
    group_combine(world, COMBINE_MAX, timings->seconds, workload->count);
    double *all = group_gather(world, own, sizeof own);
    for (enum group_kind kind = 0; all && kind < GROUP_KIND_COUNT; kind++)
        timings->rankings[kind] = rank_kind(workload, kind, all);
    free(all);
}

int by_traffic(const void *left, const void *right)
{
    const struct op_total *a = left, *b = right;
    if (a->first->group != b->first->group)
        return a->first->group < b->first->group ? -1 : 1;
    int by_name = strcmp(a->first->collective->name, b->first->collective->name);
    return by_name ? by_name : a->entry->overlaps - b->entry->overlaps;
}

int by_traffic_and_size(const void *left, const void *right)
{
    const struct op_total *a = left, *b = right;
    int by_kind = by_traffic(a, b);
    return by_kind ? by_kind
                   : (a->entry->size > b->entry->size) - (a->entry->size < b->entry->size);
}

struct op_total *timings_fold(const struct replay_timings *timings, op_total_order *order,
                              size_t *count)
{
    const struct schedule *schedule = timings->schedule;
    struct op_total *totals = NEW(struct op_total, schedule->workload->count);
    size_t calls = 0;
    for (size_t i = 0; i < schedule->workload->count; i++)
        if (schedule->workload->actions[i].collective)
            totals[calls++] = (struct op_total){
                &schedule->workload->actions[i],   &schedule->entries[i], 1,
                (double)schedule->entries[i].size, timings->seconds[i],   timings->wrong[i]};
    qsort(totals, calls, sizeof *totals, order);
    for (size_t i = *count = 0; i < calls; i++) {
        struct op_total *last = *count ? &totals[*count - 1] : NULL;
        if (!last || order(last, &totals[i]) != 0) {
            totals[(*count)++] = totals[i];
            continue;
        }
        if (totals[i].first->line < last->first->line) {
            last->first = totals[i].first;
            last->entry = totals[i].entry;
        }
        last->calls++;
        last->bytes += totals[i].bytes;
        last->seconds += totals[i].seconds;
        last->wrong += totals[i].wrong;
    }
    return totals;
}

double op_total_busbw(const struct op_total *total)
{
    return bus_bandwidth(total->first->collective, total->entry->shape.ranks, (size_t)total->bytes,
                         1e6 * total->seconds);
}
