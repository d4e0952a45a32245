#include "harness/measure/case_run.h"

#include <stdlib.h>

#include "base/alloc.h"

uint64_t step_seed(const struct session *session, const struct team *team, const struct step *step)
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
    return error_context(error ? error : shift->task(worker, shift->context), "%s, %zu bytes",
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

struct shift shift_run(const struct session *session, struct team *team, const struct step *step,
                       shift_task *task, void *context)
{
    const struct table_settings *sweep = &session->options->sweep;
    struct shift shift = {.task = task,
                          .context = context,
                          .shape = step_shape(step, step->idle ? 0 : step->bytes, team->ranks),
                          .workers = NEW(struct worker, sweep->threads),
                          .threads = (int)sweep->threads,
                          .shares = NEW(struct share, session->rank_count)};
    struct shape widest = step_shape(step, step->span, team->ranks);
    size_t size = shape_size(step->collective, &shift.shape);
    size_t slots = size ? max_size(shape_size(step->collective, &widest) / size, 1) : 1;
    bool is_first_use = team_first_use(team, step);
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
                            .seed = step_seed(session, team, step),
                            .pace = team->pace,
                            .is_first_use = is_first_use,
                            .samples = sweep->per_iteration ? NEW(double, step->iterations) : NULL};
    enter(session, team, &shift, step->in_place ? "in place" : "out of place", shift.threads);
    crew_run(session->crew, work, &shift);
    team->pace = shift.workers[0].pace;
    enter(session, team, &shift, "collecting the results", 0);
    pulse_move(session->pulse, ACTIVITY_MEETING, 0);
    return shift;
}

void shift_free(const struct session *session, struct shift *shift)
{
    for (int i = 0; i < session->rank_count; i++)
        layout_free(&shift->shares[i].layout);
    for (int i = 0; i < shift->threads; i++) {
        free(shift->workers[i].samples);
        free(shift->workers[i].burst_seconds);
        free(shift->workers[i].presences);
    }
    free(shift->shares);
    free(shift->workers);
}
