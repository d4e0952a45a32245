#include "modes/replay/timings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "stats/quantile.h"

struct account account_new(const struct score *score)
{
    return (struct account){.score = score,
                            .seconds = NEW(double, score->workload->count),
                            .wrong = NEW(uint64_t, score->workload->count)};
}

void account_free(struct account *account)
{
    free(account->steps);
    free(account->seconds);
    free(account->wrong);
}

// What the members of a group keep the greatest of.
struct extremes {
    double minus_seconds, seconds, began, ended;
};

// The member that comes last waits for nobody, so the least time is the call's own, free of what
// held up the others before it. Where a sender can leave early, it runs from the last start to the
// last end. Those are by clocks that agree only roughly, but it never exceeds a member's own time.
static double call_seconds(const struct cue *cue, const struct extremes *most)
{
    if (!cue->step.collective->rooted && cue->step.collective != &stage_transfer)
        return -most->minus_seconds;
    return cue->overlaps ? most->seconds : most->ended - most->began;
}

static void add_group_times(struct account *account, const struct troupe *troupe,
                            const struct team *team, struct extremes *times)
{
    size_t count = 0, actions = account->score->workload->count;
    for (const struct cue *cue = troupe->cues; cue < troupe->cues + actions; cue++)
        if (cue->team == team)
            times[count++] = (struct extremes){-cue->seconds, cue->seconds, cue->began,
                                               cue->began + cue->seconds};
    group_combine(&team->group, COMBINE_MAX, (double *)times,
                  count * sizeof *times / sizeof(double));
    for (size_t i = 0, next = 0; i < actions; i++)
        if (troupe->cues[i].team == team)
            account->seconds[i] += call_seconds(&troupe->cues[i], &times[next++]);
}

void account_add_step(struct account *account, const struct troupe *troupe, double seconds)
{
    struct extremes *times = NEW(struct extremes, account->score->workload->count);
    session_enter(troupe->session, "collecting the results");
    for (int i = 0; i < 2 * GROUP_KIND_COUNT; i++)
        if (troupe->has_team[i / 2][i % 2])
            add_group_times(account, troupe, &troupe->teams[i / 2][i % 2], times);
    APPEND(account->steps, account->step_count, seconds);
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

void account_close(struct account *account, const struct troupe *troupe)
{
    const struct workload *workload = account->score->workload;
    const struct group *world = &troupe->session->job.world;
    double own[GROUP_KIND_COUNT] = {0};
    for (size_t i = 0; i < workload->count; i++) {
        account->seconds[i] /= (double)account->step_count;
        if (workload->actions[i].collective)
            own[workload->actions[i].group] += account->seconds[i];
    }
    group_combine(world, COMBINE_MAX, account->seconds, workload->count);
    double *all = group_gather(world, own, sizeof own);
    for (enum group_kind kind = 0; all && kind < GROUP_KIND_COUNT; kind++)
        account->rankings[kind] = rank_kind(workload, kind, all);
    free(all);
}

int by_traffic(const void *left, const void *right)
{
    const struct heading *a = left, *b = right;
    if (a->first->group != b->first->group)
        return a->first->group < b->first->group ? -1 : 1;
    int by_name = strcmp(a->first->collective->name, b->first->collective->name);
    return by_name ? by_name : a->entry->overlaps - b->entry->overlaps;
}

int by_traffic_and_size(const void *left, const void *right)
{
    const struct heading *a = left, *b = right;
    int by_kind = by_traffic(a, b);
    return by_kind ? by_kind
                   : (a->entry->size > b->entry->size) - (a->entry->size < b->entry->size);
}

struct heading *account_fold(const struct account *account, heading_order *order, size_t *count)
{
    const struct score *score = account->score;
    struct heading *headings = NEW(struct heading, score->workload->count);
    size_t calls = 0;
    for (size_t i = 0; i < score->workload->count; i++)
        if (score->workload->actions[i].collective)
            headings[calls++] = (struct heading){
                &score->workload->actions[i],   &score->entries[i],  1,
                (double)score->entries[i].size, account->seconds[i], account->wrong[i]};
    qsort(headings, calls, sizeof *headings, order);
    for (size_t i = *count = 0; i < calls; i++) {
        struct heading *last = *count ? &headings[*count - 1] : NULL;
        if (!last || order(last, &headings[i]) != 0) {
            headings[(*count)++] = headings[i];
            continue;
        }
        if (headings[i].first->line < last->first->line) {
            last->first = headings[i].first;
            last->entry = headings[i].entry;
        }
        last->calls++;
        last->bytes += headings[i].bytes;
        last->seconds += headings[i].seconds;
        last->wrong += headings[i].wrong;
    }
    return headings;
}

double heading_busbw(const struct heading *heading)
{
    return bus_bandwidth(heading->first->collective, heading->entry->shape.ranks,
                         (size_t)heading->bytes, 1e6 * heading->seconds);
}
