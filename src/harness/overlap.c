// A library with a queue gets each call at once, between time stamps: that keeps the order of its
// calls the same on all ranks, as NCCL needs. Any other gets one call at a time.
#include "harness/overlap.h"

#include "base/clock.h"

struct error *turn_prepare(struct turn *turn)
{
    const struct lane *lane = &turn->worker.lane;
    const struct backend *backend = turn->worker.session->backend;
    lane->endpoints->call = turn->call;
    return backend->prepare ? backend->prepare(lane) : NULL;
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
    return overlap->backend->poll ? enqueue(overlap, turn) : overlap_advance(overlap);
}

struct error *overlap_advance(struct overlap *overlap)
{
    const struct backend *backend = overlap->backend;
    for (bool has_ended = true; has_ended && overlap_is_busy(overlap);) {
        struct turn *turn = overlap->turns[overlap->ended];
        if (overlap->started == overlap->ended) {
            TRY(turn_prepare(turn));
            overlap->started++;
            overlap->started_at = clock_now();
            TRY(backend->start(&turn->worker.lane));
        }
        TRY((backend->poll ? backend->poll : backend->test)(&turn->worker.lane, &has_ended));
        turn->cue->seconds = clock_now() - overlap->started_at;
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
