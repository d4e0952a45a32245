#include "harness/measure/sequence.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "harness/measure/case_run.h"
#include "harness/measure/sequence_overlap.h"
#include "job/machine.h"

#define SLOT_ALIGNMENT ((size_t)4096)

// A fabric that corrupts everything would bury the summary.
enum { CUES_REPORTED = 8 };

struct sequence {
    const struct session *session;
    struct turn *turns;
    size_t count;
    struct overlap overlap;
    double began;
    double backlog; // the seconds that overlapping calls may hold up anything after them
};

static const struct burst one_call = {.part = PART_TIMED, .iterations = 1, .batch = 1, .slots = 1};

void cue_needs(const struct collective *collective, const struct shape *shape, bool symmetric,
               size_t needs[ROLE_COUNT])
{
    size_t size = shape_size(collective, shape), part = shape->count * shape->element;
    size_t bytes[ROLE_COUNT] = {size, size};
    if (!symmetric && collective->primitive == PRIMITIVE_ALL_GATHER)
        bytes[ROLE_SEND] = part;
    if (!symmetric && collective->primitive == PRIMITIVE_REDUCE_SCATTER)
        bytes[ROLE_RECV] = part;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        needs[role] =
            add_sizes(buffer_bytes(bytes[role], 1, &(struct arrangement){0}), SLOT_ALIGNMENT) &
            ~(SLOT_ALIGNMENT - 1);
}

enum overlap_reach overlap_reach_of(const struct backend *backend)
{
    return backend->poll ? OVERLAPS_ALL : backend->start ? OVERLAPS_PLAIN : OVERLAPS_NONE;
}

// `start` runs the others whole. Ranks start a queued call at different points between their
// blocking calls, so that would deadlock.
bool call_can_overlap(enum overlap_reach reach, const struct collective *collective,
                      const struct shape *shape)
{
    size_t elements = shape_size(collective, shape) / shape->element;
    bool is_plain = !collective->rooted && (!collective->reduces || elements <= INT_MAX);
    return reach == OVERLAPS_ALL || (reach == OVERLAPS_PLAIN && is_plain);
}

static bool is_own_call(const struct cue *cue)
{
    return cue->step.collective && !cue->step.idle;
}

static void set_up(const struct session *session, struct turn *turn, struct cue *cue)
{
    const struct step *step = &cue->step;
    struct share *share = &turn->share;
    turn->cue = cue;
    cue->began = cue->seconds = 0;
    if (!is_own_call(cue))
        return;
    struct arrangement arrangement = arrangement_for(session, step->collective);
    turn->worker = (struct worker){.session = session,
                                   .team = cue->team,
                                   .step = step,
                                   .pulse = session->pulse,
                                   .lane = cue->team->all,
                                   .shares = share,
                                   .size = shape_size(step->collective, &cue->shape),
                                   .seed = step_seed(session, cue->team, step),
                                   .is_first_use = team_first_use(cue->team, step)};
    share->rank = session->ranks;
    share->call = &turn->call;
    layout_build(&share->layout, step->collective, &cue->shape, step->type, step->op,
                 cue->team->all.endpoints->rank);
    struct footprint footprint =
        footprint_of(&share->layout, turn->worker.size, false, &arrangement);
    struct rank shifted = *session->ranks;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        shifted.buffers[role].base = (char *)shifted.buffers[role].base + cue->offsets[role];
    turn->call = call_for(&shifted, &share->layout, &footprint, false, &arrangement, share->areas);
}

// Each cue is a station, so that a hang names its collective and the rank that never came.
static void enter(const struct sequence *sequence, const char *phase, const struct cue *cue)
{
    const struct collective *collective = cue ? cue->step.collective : NULL;
    watchdog_enter(sequence->session->watchdog,
                   &(struct station){.phase = phase,
                                     .collective = collective ? collective->name : NULL,
                                     .size = collective ? cue->step.bytes : 0,
                                     .limit = OPERATION_LIMIT + sequence->backlog});
}

static double next_poll(const struct sequence *sequence)
{
    double now = clock_now();
    return now + machine_poll_gap(now - sequence->overlap.started_at);
}

static struct error *compute(struct sequence *sequence, double seconds)
{
    double end = clock_now() + seconds;
    pulse_move(sequence->session->pulse, ACTIVITY_WORKING, seconds);
    while (overlap_is_busy(&sequence->overlap) && clock_now() < end) {
        TRY(overlap_advance(&sequence->overlap));
        machine_wait_until(fmin(next_poll(sequence), end));
    }
    machine_wait_until(end);
    return NULL;
}

static struct error *call_and_wait(struct sequence *sequence, struct turn *turn)
{
    const struct backend *backend = sequence->session->backend;
    TRY(turn_prepare(turn));
    double start = clock_now();
    turn->cue->began = start - sequence->began;
    TRY(backend->launch(&turn->worker.lane, 0));
    TRY(lane_wait(backend, &turn->worker.lane));
    turn->cue->seconds = clock_now() - start;
    return NULL;
}

// Calls that overlap add up their allowances, so only one of them has time to connect.
static double claim_allowance(const struct sequence *sequence, const struct turn *turn)
{
    struct team *team = turn->cue->team;
    double connecting = turn->worker.is_first_use ? setup_limit(team->ranks) : 0;
    return fmax(connecting - sequence->backlog, 0) + pace_allowance(&team->pace, turn->worker.size);
}

static struct error *play(struct sequence *sequence, struct turn *turn)
{
    const struct session *session = sequence->session;
    struct cue *cue = turn->cue;
    enter(sequence, cue->step.origin, cue);
    TRY(compute(sequence, cue->compute_seconds));
    double allowance = is_own_call(cue) ? claim_allowance(sequence, turn) : 0;
    pulse_move(session->pulse, ACTIVITY_CALLING, allowance);
    if (!is_own_call(cue))
        return NULL;
    if (cue->overlaps) {
        sequence->backlog += allowance;
        return overlap_add(&sequence->overlap, turn);
    }
    TRY(overlap_advance(&sequence->overlap));
    return turn_error(turn, call_and_wait(sequence, turn));
}

// A queue does not tell which of its calls it is at, so only without one does a hang name the row.
static struct error *drain(struct sequence *sequence)
{
    const struct session *session = sequence->session;
    struct overlap *overlap = &sequence->overlap;
    for (size_t i = 0; i < overlap->count; i++) {
        const struct cue *cue = session->backend->poll ? NULL : overlap->turns[i]->cue;
        enter(sequence, cue ? cue->step.origin : "the calls that overlap", cue);
        pulse_move(session->pulse, ACTIVITY_DRAINING, 0);
        for (bool is_first = true; overlap->ended <= i; is_first = false) {
            if (!is_first)
                machine_wait_until(next_poll(sequence));
            TRY(overlap_advance(overlap));
        }
    }
    return NULL;
}

static struct error *play_all(struct sequence *sequence, double *seconds)
{
    sequence->began = clock_now();
    for (size_t i = 0; i < sequence->count; i++)
        TRY(play(sequence, &sequence->turns[i]));
    TRY(drain(sequence));
    *seconds = clock_now() - sequence->began;
    return overlap_read_times(&sequence->overlap);
}

// Ranks have different calls, so their moves are not counted: only that they make progress.
static struct error *arm_or_check(struct sequence *sequence, bool arms)
{
    const struct session *session = sequence->session;
    struct pulse uncounted = {0};
    size_t largest = 0;
    for (size_t i = 0; i < sequence->count; i++)
        largest = max_size(largest, sequence->turns[i].worker.size);
    enter(sequence, arms ? "filling the buffers" : "verifying", NULL);
    pulse_move(session->pulse, ACTIVITY_WORKING, memory_allowance(largest));
    for (size_t i = 0; i < sequence->count; i++) {
        struct worker *worker = &sequence->turns[i].worker;
        pulse_count(session->pulse, i);
        worker->pulse = &uncounted;
        if (worker->step)
            TRY(arms ? verify_arm(worker, &one_call) : verify_check(worker, &one_call, false));
        worker->pulse = NULL;
    }
    pulse_count(session->pulse, sequence->count);
    return session->memory->finish(&session->ranks->device);
}

static void meet(const struct sequence *sequence)
{
    pulse_move(sequence->session->pulse, ACTIVITY_MEETING, 0);
    group_barrier(&sequence->session->job.world);
}

static struct error *reserve_marks(const struct sequence *sequence)
{
    for (size_t i = 0; sequence->session->backend->poll && i < sequence->count; i++) {
        const struct turn *turn = &sequence->turns[i];
        if (is_own_call(turn->cue) && turn->cue->overlaps) {
            struct device *device = turn->worker.lane.endpoints->device;
            return device->memory->reserve_marks(device, 2 * sequence->count);
        }
    }
    return NULL;
}

static struct error *run(struct sequence *sequence, double *seconds)
{
    TRY(reserve_marks(sequence));
    TRY(arm_or_check(sequence, true));
    meet(sequence);
    TRY(play_all(sequence, seconds));
    meet(sequence);
    sequence->backlog = 0;
    return arm_or_check(sequence, false);
}

static void share_faults(const struct sequence *sequence)
{
    const struct session *session = sequence->session;
    double *wrong = NEW(double, sequence->count);
    for (size_t i = 0; i < sequence->count; i++)
        wrong[i] = (double)sequence->turns[i].share.fault.wrong;
    pulse_move(session->pulse, ACTIVITY_MEETING, 0);
    group_combine(&session->job.world, COMBINE_SUM, wrong, sequence->count);
    for (size_t i = 0, reported = 0; i < sequence->count; i++) {
        const struct turn *turn = &sequence->turns[i];
        // The counts cross the very fabric that is in doubt; what this process saw stands.
        turn->cue->wrong = (uint64_t)fmax(wrong[i], (double)turn->share.fault.wrong);
        if (turn->cue->wrong && reported++ < CUES_REPORTED)
            report_faults(session, &turn->cue->step, &turn->share);
    }
    free(wrong);
}

double sequence_run(const struct session *session, struct cue *cues, size_t count)
{
    struct sequence sequence = {
        .session = session,
        .turns = NEW(struct turn, count),
        .count = count,
        .overlap = {.backend = session->backend, .turns = NEW(struct turn *, count)}};
    for (size_t i = 0; i < count; i++)
        set_up(session, &sequence.turns[i], &cues[i]);
    double seconds = 0;
    struct error *error = run(&sequence, &seconds);
    if (error)
        watchdog_abort(session->watchdog, error);
    share_faults(&sequence);
    for (struct turn *turn = sequence.turns; turn < sequence.turns + count; turn++) {
        if (is_own_call(turn->cue))
            pace_learn(&turn->cue->team->pace, turn->worker.size, turn->cue->seconds);
        layout_free(&turn->share.layout);
    }
    free(sequence.overlap.turns);
    free(sequence.turns);
    return seconds;
}
