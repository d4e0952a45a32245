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
struct rank_totals {
    double sums[SUM_COUNT], maxima[MAX_COUNT];
};

static double per_operation_us(const struct worker *worker, double seconds)
{
    return worker->timed_ops ? 1e6 * seconds / (double)worker->timed_ops : 0;
}

static struct rank_totals combine(const struct case_run *case_run, const struct group *group)
{
    struct rank_totals figures = {.maxima = {0, -INFINITY}};
    for (int i = 0; i < case_run->threads; i++) {
        const struct worker *worker = &case_run->workers[i];
        double time = per_operation_us(worker, worker->seconds), wrong = 0;
        for (int k = 0; k < worker->endpoints.count; k++)
            wrong += (double)worker->states[k].fault.wrong;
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

static struct result result_of(const struct case_run *case_run, const struct rank_totals *figures)
{
    const struct worker *worker = case_run->workers;
    const struct test_case *test = worker->test;
    const double times[] = {[AVERAGE_FIRST] = figures->sums[SUM_FIRST_TIME],
                            [AVERAGE_MEAN] = figures->sums[SUM_TIME] / figures->sums[SUM_THREADS],
                            [AVERAGE_MIN] = -figures->maxima[MAX_NEGATED_TIME],
                            [AVERAGE_MAX] = figures->maxima[MAX_TIME]};
    struct result result =
        case_result(test, &case_run->shape, times[worker->session->options->average]);
    result.group = worker->comm->colour;
    result.cycle = test->cycle;
    result.time_min_us = times[AVERAGE_MIN];
    result.time_mean_us = times[AVERAGE_MEAN];
    result.time_max_us = times[AVERAGE_MAX];
    result.ops = worker->ops;
    result.timed_ops = worker->timed_ops;
    result.verified_ops = worker->verified_ops;
    result.wrong = (uint64_t)figures->sums[SUM_WRONG];
    return result;
}

static void gather_groups(const struct comm *comm, const struct case_run *case_run,
                          struct measurement *measurement)
{
    struct result own = measurement->overall;
    if (comm->groups > 1) {
        struct rank_totals figures = combine(case_run, &comm->group);
        own = result_of(case_run, &figures);
    }
    if (comm->group.index == 0)
        measurement->groups = group_gather(&comm->leaders, &own, sizeof own);
    measurement->group_count = measurement->groups ? comm->groups : 0;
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

void measure(const struct session *session, struct comm *comm, const struct test_case *test,
             struct measurement *measurement)
{
    struct case_run case_run = run_case(session, comm, test, (struct case_request){0});
    struct rank_totals figures = combine(&case_run, &session->job.world);
    *measurement = (struct measurement){
        .overall = result_of(&case_run, &figures),
        .issue_time_us = per_operation_us(case_run.workers, case_run.workers->issue_seconds),
        .failed_threads = (uint64_t)figures.sums[SUM_FAILED]};
    for (int i = 0; i < session->rank_count; i++)
        measurement->moved_data |= sends_to_others(&case_run.states[i].layout);
    if (case_run.workers->samples) {
        iteration_stats_gather(session, &case_run, &measurement->iteration_stats);
        measurement->overall.iteration_stats = &measurement->iteration_stats;
    }
    gather_groups(comm, &case_run, measurement);
    case_run_free(session, &case_run);
}

uint64_t warm_up(const struct session *session, struct comm *comm, const struct test_case *test)
{
    struct case_run case_run =
        run_case(session, comm, test, (struct case_request){.only_warms_up = true});
    uint64_t failed =
        case_run.wrong ? (uint64_t)combine(&case_run, &session->job.world).sums[SUM_FAILED] : 0;
    case_run_free(session, &case_run);
    return failed;
}

struct rank_time *measure_ranks(const struct session *session, struct comm *comm,
                                const struct test_case *test)
{
    struct case_run case_run = run_case(
        session, comm, test, (struct case_request){.keeps_each_op = true, .watches_cpu = true});
    struct rank_time *mine = NEW(struct rank_time, session->rank_count);
    for (int i = 0; i < session->rank_count; i++) {
        const struct worker *worker = &case_run.workers[i / case_run.workers->endpoints.count];
        double *seconds = worker->loop_seconds;
        sort_numbers(seconds, test->iterations);
        mine[i] = (struct rank_time){.seconds = seconds[(test->iterations - 1) / 4],
                                     .least = seconds[0],
                                     .worst = seconds[test->iterations - 1],
                                     .cpu_wait = worker->cpu_wait,
                                     .wrong = case_run.states[i].fault.wrong > 0};
    }
    struct rank_time *all =
        group_gather(&session->job.world, mine, (size_t)session->rank_count * sizeof *mine);
    free(mine);
    case_run_free(session, &case_run);
    return all;
}

void measurement_record(const struct session *session, const struct measurement *measurement)
{
    for (int i = 0; session->options->results_path && i < measurement->group_count; i++)
        recorder_write(session->recorder, record_to_json(&result_type, &measurement->groups[i]));
}

void measurement_free(struct measurement *measurement)
{
    free(measurement->groups);
    free(measurement->iteration_stats.times);
    free(measurement->iteration_stats.process_times);
}
