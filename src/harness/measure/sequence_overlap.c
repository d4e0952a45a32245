// A library with a queue gets each call at once, between time stamps: that keeps the order of its
// calls the same on all ranks, as NCCL needs. Any other gets one call at a time.
#include "harness/measure/sequence_overlap.h"

#include "base/clock.h"

struct error *turn_prepare(struct turn *turn)
{
    const struct lane *lane = &turn->worker.lane;
    const struct backend *backend = turn->worker.session->backend;
    lane->endpoints->call = turn->call;
    return backend->prepare ? backend->prepare(lane) : NULL;
}

struct error *turn_error(const struct turn *turn, struct error *error)
{
    return error_context(error, "%s", turn->cue->step.origin);
}

static struct error *enqueue(struct overlap *overlap, struct turn *turn)
{
    struct device *device = turn->worker.lane.endpoints->device;
    TRY(turn_prepare(turn));
    TRY(device->memory->mark(device, 2 * overlap->started));
    TRY(overlap->backend->launch(&turn->worker.lane, 0));
    return device->memory->mark(device, 2 * overlap->started++ + 1);
}

struct error *overlap_add(struct overlap *overlap, struct turn *turn)
{
    overlap->turns[overlap->count++] = turn;
    return overlap->backend->poll ? turn_error(turn, enqueue(overlap, turn))
                                  : overlap_advance(overlap);
}

static struct error *advance_turn(struct overlap *overlap, struct turn *turn, bool *has_ended)
{
    const struct backend *backend = overlap->backend;
    if (overlap->started == overlap->ended) {
        TRY(turn_prepare(turn));
        overlap->started++;
        overlap->started_at = clock_now();
        TRY(backend->start(&turn->worker.lane));
    }
    TRY(backend->test(&turn->worker.lane, has_ended));
    turn->cue->seconds = clock_now() - overlap->started_at;
    return NULL;
}

// The calls share one queue, but each team reports only its own errors.
static struct error *poll_queue(struct overlap *overlap)
{
    bool all_idle = true;
    for (size_t i = overlap->ended; i < overlap->count; i++) {
        const struct turn *turn = overlap->turns[i];
        bool is_polled = false, idle = true;
        for (size_t k = i; k > overlap->ended && !is_polled; k--)
            is_polled = overlap->turns[k - 1]->cue->team == turn->cue->team;
        if (!is_polled)
            TRY(error_context(overlap->backend->poll(&turn->worker.lane, &idle),
                              "the calls that overlap, first at %s", turn->cue->step.origin));
        all_idle &= idle;
    }
    overlap->ended = all_idle ? overlap->count : overlap->ended;
    return NULL;
}

struct error *overlap_advance(struct overlap *overlap)
{
    if (overlap->backend->poll)
        return poll_queue(overlap);
    for (bool has_ended = true; has_ended && overlap_is_busy(overlap);) {
        struct turn *turn = overlap->turns[overlap->ended];
        TRY(turn_error(turn, advance_turn(overlap, turn, &has_ended)));
        overlap->ended += has_ended;
    }
    return NULL;
}

struct error *overlap_read_times(const struct overlap *overlap)
{
    for (size_t i = 0; overlap->backend->poll && i < overlap->count; i++) {
        struct turn *turn = overlap->turns[i];
        struct device *device = turn->worker.lane.endpoints->device;
        TRY(device->memory->between_marks(device, 2 * i, 2 * i + 1, &turn->cue->seconds));
    }
    return NULL;
}
