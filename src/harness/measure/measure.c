#include "harness/measure/measure.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "harness/measure/case_run.h"
#include "harness/measure/iteration_stats.h"
#include "stats/quantile.h"

// The threads' figures, in a form that two reductions combine.
enum { SUM_TIME, SUM_FIRST_TIME, SUM_THREADS, SUM_WRONG, SUM_FAILED, SUM_COUNT };
enum { MAX_TIME, MAX_NEGATED_TIME, MAX_COUNT };
struct figures {
    double sums[SUM_COUNT], maxima[MAX_COUNT];
};

static double per_operation_us(const struct worker *worker, double seconds)
{
    return worker->timed_ops ? 1e6 * seconds / (double)worker->timed_ops : 0;
}

static struct figures combine(const struct shift *shift, const struct group *group)
{
    struct figures figures = {.maxima = {0, -INFINITY}};
    for (int i = 0; i < shift->threads; i++) {
        const struct worker *worker = &shift->workers[i];
        double time = per_operation_us(worker, worker->seconds), wrong = 0;
        for (int k = 0; k < worker->lane.count; k++)
            wrong += (double)worker->shares[k].fault.wrong;
        figures.sums[SUM_TIME] += time;
        figures.sums[SUM_FIRST_TIME] += i == 0 && group->index == 0 ? time : 0;
        figures.sums[SUM_THREADS]++;
        figures.sums[SUM_WRONG] += wrong;
        figures.sums[SUM_FAILED] += wrong > 0;
        figures.maxima[MAX_TIME] = fmax(figures.maxima[MAX_TIME], time);
        figures.maxima[MAX_NEGATED_TIME] = fmax(figures.maxima[MAX_NEGATED_TIME], -time);
    }
    double own_wrong = figures.sums[SUM_WRONG], own_failed = figures.sums[SUM_FAILED];
    group_combine(group, COMBINE_SUM, figures.sums, SUM_COUNT);
    group_combine(group, COMBINE_MAX, figures.maxima, MAX_COUNT);
    // The counts cross the very fabric that is in doubt; what this process saw stands regardless.
    figures.sums[SUM_WRONG] = fmax(figures.sums[SUM_WRONG], own_wrong);
    figures.sums[SUM_FAILED] = fmax(figures.sums[SUM_FAILED], own_failed);
    return figures;
}

static struct result result_of(const struct shift *shift, const struct figures *figures)
{
    const struct worker *worker = shift->workers;
    const struct step *step = worker->step;
    const double times[] = {[AVERAGE_FIRST] = figures->sums[SUM_FIRST_TIME],
                            [AVERAGE_MEAN] = figures->sums[SUM_TIME] / figures->sums[SUM_THREADS],
                            [AVERAGE_MIN] = -figures->maxima[MAX_NEGATED_TIME],
                            [AVERAGE_MAX] = figures->maxima[MAX_TIME]};
    struct result result =
        step_result(step, &shift->shape, times[worker->session->options->average]);
    result.group = worker->team->colour;
    result.cycle = step->cycle;
    result.time_min_us = times[AVERAGE_MIN];
    result.time_mean_us = times[AVERAGE_MEAN];
    result.time_max_us = times[AVERAGE_MAX];
    result.ops = worker->ops;
    result.timed_ops = worker->timed_ops;
    result.verified_ops = worker->verified_ops;
    result.wrong = (uint64_t)figures->sums[SUM_WRONG];
    return result;
}

static void gather_groups(const struct team *team, const struct shift *shift,
                          struct measurement *measurement)
{
    struct result own = measurement->overall;
    if (team->groups > 1) {
        struct figures figures = combine(shift, &team->group);
        own = result_of(shift, &figures);
    }
    if (team->group.index == 0)
        measurement->groups = group_gather(&team->leaders, &own, sizeof own);
    measurement->group_count = measurement->groups ? team->groups : 0;
    // The names came as other processes' pointers.
    for (int i = 0; i < measurement->group_count; i++) {
        measurement->groups[i].collective = own.collective;
        measurement->groups[i].type = own.type;
        measurement->groups[i].op = own.op;
    }
}

static bool sends_to_others(const struct layout *layout)
{
    bool sends = layout->send_bytes > 0 && (layout->op != VF_COPY || layout->ranks == 1);
    for (size_t i = 0; i < layout->transfer_count; i++)
        sends |= layout->transfers[i].peer != layout->rank;
    return sends;
}

void measure(const struct session *session, struct team *team, const struct step *step,
             struct measurement *measurement)
{
    struct shift shift = shift_run(session, team, step, worker_measure, NULL);
    struct figures figures = combine(&shift, &session->job.world);
    *measurement = (struct measurement){
        .overall = result_of(&shift, &figures),
        .issue_time_us = per_operation_us(shift.workers, shift.workers->issue_seconds),
        .failed_threads = (uint64_t)figures.sums[SUM_FAILED]};
    for (int i = 0; i < session->rank_count; i++)
        measurement->moved_data |= sends_to_others(&shift.shares[i].layout);
    if (shift.workers->samples) {
        spread_gather(session, &shift, &measurement->spread);
        measurement->overall.spread = &measurement->spread;
    }
    gather_groups(team, &shift, measurement);
    if (measurement->failed_threads)
        report_faults(session, step, shift.shares);
    shift_free(session, &shift);
}

uint64_t warm_up(const struct session *session, struct team *team, const struct step *step)
{
    struct shift shift = shift_run(session, team, step, worker_warm_up, NULL);
    uint64_t failed = 0;
    if (session->options->verify == VERIFY_ALL)
        failed = (uint64_t)combine(&shift, &session->job.world).sums[SUM_FAILED];
    if (failed)
        report_faults(session, step, shift.shares);
    shift_free(session, &shift);
    return failed;
}

static struct error *measure_each_burst(struct worker *worker, void *context)
{
    worker->burst_seconds = NEW(double, worker->step->iterations);
    worker->watches_cpu = true;
    return worker_measure(worker, context);
}

struct rank_time *measure_ranks(const struct session *session, struct team *team,
                                const struct step *step)
{
    struct shift shift = shift_run(session, team, step, measure_each_burst, NULL);
    struct rank_time *mine = NEW(struct rank_time, session->rank_count);
    uint64_t wrong = 0;
    for (int i = 0; i < session->rank_count; i++) {
        const struct worker *worker = &shift.workers[i / shift.workers->lane.count];
        mine[i].seconds = quantile(worker->burst_seconds, step->iterations, 0.5);
        mine[i].wrong = shift.shares[i].fault.wrong > 0;
        mine[i].preempted = worker->preempted;
        wrong += mine[i].wrong;
    }
    struct rank_time *all =
        group_gather(&session->job.world, mine, (size_t)session->rank_count * sizeof *mine);
    if (group_combine_integer(&session->job.world, COMBINE_SUM, wrong) > 0)
        report_faults(session, step, shift.shares);
    free(mine);
    shift_free(session, &shift);
    return all;
}

void measurement_record(const struct session *session, const struct measurement *measurement)
{
    for (int i = 0; session->options->results_path && i < measurement->group_count; i++)
        recorder_write(session->recorder, result_to_json(&measurement->groups[i]));
}

void measurement_free(struct measurement *measurement)
{
    free(measurement->groups);
    free(measurement->spread.times);
    free(measurement->spread.process_times);
}
