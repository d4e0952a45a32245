#include "harness/measure.h"

#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "analysis/statistics.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "harness/worker.h"

// A step under way in this process.
struct shift {
    struct error *(*task)(struct worker *worker);
    struct shape shape;
    struct worker *workers;
    int threads;
    struct share *shares;
};

// The threads' figures, in a form that two reductions combine.
enum { SUM_TIME, SUM_FIRST_TIME, SUM_THREADS, SUM_WRONG, SUM_FAILED, SUM_COUNT };
enum { MAX_TIME, MAX_NEGATED_TIME, MAX_COUNT };
struct figures {
    double sums[SUM_COUNT], maxima[MAX_COUNT];
};

struct arrangement arrangement_for(const struct session *session,
                                   const struct collective *collective)
{
    return (struct arrangement){.symmetric = session->settings.registration == REGISTER_WINDOWS,
                                .staged = session->backend->in_place(collective->primitive) ==
                                          IN_PLACE_STAGED,
                                .unalign = (size_t)session->options->sweep.unalign};
}

static uint64_t seed_of(const struct session *session, const struct team *team,
                        const struct step *step)
{
    const uint64_t parts[] = {session->seed + step->cycle,
                              step->type,
                              step->op,
                              (uint64_t)(step->collective->rooted ? step->root : 0),
                              step->bytes,
                              step->in_place,
                              (uint64_t)team->colour};
    uint64_t seed = hash_text(0, step->collective->name);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        seed = hash_add(seed, parts[i]);
    return seed;
}

static struct error *work(void *context, int thread, struct pulse *pulse)
{
    const struct shift *shift = context;
    struct worker *worker = &shift->workers[thread];
    const struct step *step = worker->step;
    const struct backend *backend = worker->session->backend;
    struct arrangement arrangement = arrangement_for(worker->session, step->collective);
    worker->pulse = pulse;
    for (int i = 0; i < worker->lane.count; i++) {
        struct endpoint *endpoint = &worker->lane.endpoints[i];
        struct share *share = &worker->shares[i];
        layout_build(&share->layout, step->collective, &shift->shape, step->type, step->op,
                     endpoint->rank);
        struct footprint footprint =
            footprint_of(&share->layout, worker->size, step->in_place, &arrangement);
        endpoint->call = call_for(share->rank, &share->layout, &footprint, step->in_place,
                                  &arrangement, share->areas);
        share->call = &endpoint->call;
    }
    pulse_move(pulse, ACTIVITY_CALLING, 0);
    struct error *error = backend->prepare && !step->idle ? backend->prepare(&worker->lane) : NULL;
    return error_context(error ? error : shift->task(worker), "%s, %zu bytes",
                         step->collective->name, worker->size);
}

static void enter(const struct session *session, const struct team *team, const struct shift *shift,
                  const char *phase, int threads)
{
    const struct worker *first = shift->workers;
    watchdog_enter(session->watchdog, &(struct station){.phase = phase,
                                                        .collective = first->step->collective->name,
                                                        .size = first->size,
                                                        .group = team->colour,
                                                        .threads = threads,
                                                        .limit = OPERATION_LIMIT});
}

static struct shift run_shift(const struct session *session, struct team *team,
                              const struct step *step, struct error *(*task)(struct worker *))
{
    const struct table_settings *sweep = &session->options->sweep;
    struct shift shift = {.task = task,
                          .shape = step_shape(step, step->idle ? 0 : step->bytes, team->ranks),
                          .workers = NEW(struct worker, sweep->threads),
                          .threads = (int)sweep->threads,
                          .shares = NEW(struct share, session->rank_count)};
    struct shape widest = step_shape(step, step->span, team->ranks);
    size_t size = shape_size(step->collective, &shift.shape);
    size_t slots = size ? max_size(shape_size(step->collective, &widest) / size, 1) : 1;
    for (int i = 0; i < session->rank_count; i++)
        shift.shares[i].rank = &session->ranks[i];
    for (int i = 0; i < shift.threads; i++)
        shift.workers[i] =
            (struct worker){.session = session,
                            .team = team,
                            .step = step,
                            .thread = i,
                            .lane = team_lane(session, team, i),
                            .shares = shift.shares + i * sweep->gpus,
                            .size = size,
                            .slots = slots,
                            .seed = seed_of(session, team, step),
                            .pace = team->pace,
                            .samples = sweep->per_iteration ? NEW(double, step->iterations) : NULL};
    enter(session, team, &shift, step->in_place ? "in place" : "out of place", shift.threads);
    crew_run(session->crew, work, &shift);
    team->pace = shift.workers[0].pace;
    enter(session, team, &shift, "collecting the results", 0);
    pulse_move(session->pulse, ACTIVITY_MEETING, 0);
    return shift;
}

static void shift_free(const struct session *session, struct shift *shift)
{
    for (int i = 0; i < session->rank_count; i++)
        layout_free(&shift->shares[i].layout);
    for (int i = 0; i < shift->threads; i++) {
        free(shift->workers[i].samples);
        free(shift->workers[i].burst_seconds);
    }
    free(shift->shares);
    free(shift->workers);
}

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

static void name_result(struct result *result, const struct step *step)
{
    const struct collective *collective = step->collective;
    result->collective = collective->name;
    result->type = vf_type_names[step->type];
    result->op = vf_op_names[step->op];
}

static struct result result_of(const struct shift *shift, const struct figures *figures)
{
    const struct worker *worker = shift->workers;
    const struct step *step = worker->step;
    const struct collective *collective = step->collective;
    int ranks = shift->shape.ranks;
    const double times[] = {[AVERAGE_FIRST] = figures->sums[SUM_FIRST_TIME],
                            [AVERAGE_MEAN] = figures->sums[SUM_TIME] / figures->sums[SUM_THREADS],
                            [AVERAGE_MIN] = -figures->maxima[MAX_NEGATED_TIME],
                            [AVERAGE_MAX] = figures->maxima[MAX_TIME]};
    struct result result = {.size = worker->size,
                            .count = shift->shape.count,
                            .root = shift->shape.root,
                            .in_place = step->in_place,
                            .group = worker->team->colour,
                            .ranks = ranks,
                            .cycle = step->cycle,
                            .time_us = times[worker->session->options->average],
                            .time_min_us = times[AVERAGE_MIN],
                            .time_mean_us = times[AVERAGE_MEAN],
                            .time_max_us = times[AVERAGE_MAX],
                            .ops = worker->ops,
                            .timed_ops = worker->timed_ops,
                            .verified_ops = worker->verified_ops,
                            .wrong = (uint64_t)figures->sums[SUM_WRONG]};
    name_result(&result, step);
    double counted = collective->algorithm_factor ? collective->algorithm_factor(ranks) : 1;
    result.algbw = result.time_us > 0 ? counted * (double)result.size / result.time_us / 1e3 : 0;
    result.busbw = result.algbw * collective->bus_factor(ranks);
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
    for (int i = 0; i < measurement->group_count; i++)
        name_result(&measurement->groups[i], shift->workers->step);
}

static void gather_samples(const struct session *session, const struct shift *shift,
                           struct spread *spread)
{
    const struct group *world = &session->job.world;
    spread->count = shift->workers->step->iterations;
    spread->skipped = (size_t)session->options->sweep.skipped_iterations;
    spread->times = NEW(double, spread->count);
    for (int thread = 0; thread < shift->threads; thread++)
        for (size_t i = 0; i < spread->count; i++)
            spread->times[i] = fmax(spread->times[i], 1e6 * shift->workers[thread].samples[i]);
    // Only -J shows each process's times, and only process 0 need have been given it.
    if (group_combine_integer(world, COMBINE_MAX, session->options->json_path != NULL)) {
        spread->process_times = group_gather(world, spread->times, spread->count * sizeof(double));
        spread->processes = world->size;
    }
    group_combine(world, COMBINE_MAX, spread->times, spread->count);
    spread_summarise(spread);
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
    struct shift shift = run_shift(session, team, step, worker_measure);
    struct figures figures = combine(&shift, &session->job.world);
    *measurement = (struct measurement){
        .overall = result_of(&shift, &figures),
        .issue_time_us = per_operation_us(shift.workers, shift.workers->issue_seconds),
        .failed_threads = (uint64_t)figures.sums[SUM_FAILED]};
    for (int i = 0; i < session->rank_count; i++)
        measurement->moved_data |= sends_to_others(&shift.shares[i].layout);
    if (shift.workers->samples) {
        gather_samples(session, &shift, &measurement->spread);
        measurement->overall.spread = &measurement->spread;
    }
    gather_groups(team, &shift, measurement);
    if (measurement->failed_threads)
        report_faults(session, step, shift.shares);
    shift_free(session, &shift);
}

uint64_t warm_up(const struct session *session, struct team *team, const struct step *step)
{
    struct shift shift = run_shift(session, team, step, worker_warm_up);
    uint64_t failed = 0;
    if (session->options->verify == VERIFY_ALL)
        failed = (uint64_t)combine(&shift, &session->job.world).sums[SUM_FAILED];
    if (failed)
        report_faults(session, step, shift.shares);
    shift_free(session, &shift);
    return failed;
}

static struct error *measure_each_burst(struct worker *worker)
{
    worker->burst_seconds = NEW(double, worker->step->iterations);
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    double off_cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID), start = clock_now();
    TRY(worker_measure(worker));
    double wall = clock_now() - start;
    off_cpu += wall - clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    getrusage(RUSAGE_THREAD, &after);
    worker->preempted = after.ru_nivcsw > before.ru_nivcsw && off_cpu > 0.2 * wall;
    return NULL;
}

struct rank_time *measure_ranks(const struct session *session, struct team *team,
                                const struct step *step)
{
    struct shift shift = run_shift(session, team, step, measure_each_burst);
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
