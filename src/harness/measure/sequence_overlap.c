// A library with a queue gets each call at once, between time stamps: that keeps the order of its
// calls the same on all ranks, as NCCL needs. Any other gets one call at a time.
#include "harness/measure/sequence_overlap.h"

#include "base/clock.h"

struct error *item_prepare(struct prepared_item *prepared)
{
    const struct endpoints *endpoints = &prepared->worker.endpoints;
    const struct backend *backend = prepared->worker.session->backend;
    endpoints->each->call = prepared->call;
    return backend->prepare ? backend->prepare(endpoints) : NULL;
}

struct error *item_error(const struct prepared_item *prepared, struct error *error)
{
    return error_context(error, "%s", prepared->item->test.origin);
}

static struct error *enqueue(struct overlap *overlap, struct prepared_item *prepared)
{
    struct device *device = prepared->worker.endpoints.each->device;
    TRY(item_prepare(prepared));
    TRY(device->memory->mark(device, 2 * overlap->started));
    TRY(overlap->backend->launch(&prepared->worker.endpoints, 0));
    return device->memory->mark(device, 2 * overlap->started++ + 1);
}

struct error *overlap_add(struct overlap *overlap, struct prepared_item *prepared)
{
    overlap->prepared_items[overlap->count++] = prepared;
    return overlap->backend->poll ? item_error(prepared, enqueue(overlap, prepared))
                                  : overlap_advance(overlap);
}

static struct error *advance_item(struct overlap *overlap, struct prepared_item *prepared,
                                  bool *has_ended)
{
    const struct backend *backend = overlap->backend;
    if (overlap->started == overlap->ended) {
        TRY(item_prepare(prepared));
        overlap->started++;
        overlap->started_at = clock_now();
        TRY(backend->start(&prepared->worker.endpoints));
    }
    TRY(backend->test(&prepared->worker.endpoints, has_ended));
    prepared->item->seconds = clock_now() - overlap->started_at;
    return NULL;
}

// The calls share one queue, but each communicator reports only its own errors.
static struct error *poll_queue(struct overlap *overlap)
{
    bool all_idle = true;
    for (size_t i = overlap->ended; i < overlap->count; i++) {
        const struct prepared_item *prepared = overlap->prepared_items[i];
        bool is_polled = false, idle = true;
        for (size_t k = i; k > overlap->ended && !is_polled; k--)
            is_polled = overlap->prepared_items[k - 1]->item->comm == prepared->item->comm;
        if (!is_polled)
            TRY(error_context(overlap->backend->poll(&prepared->worker.endpoints, &idle),
                              "the calls that overlap, first at %s", prepared->item->test.origin));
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
        struct prepared_item *prepared = overlap->prepared_items[overlap->ended];
        TRY(item_error(prepared, advance_item(overlap, prepared, &has_ended)));
        overlap->ended += has_ended;
    }
    return NULL;
}

struct error *overlap_read_times(const struct overlap *overlap)
{
    for (size_t i = 0; overlap->backend->poll && i < overlap->count; i++) {
        struct prepared_item *prepared = overlap->prepared_items[i];
        struct device *device = prepared->worker.endpoints.each->device;
        TRY(device->memory->between_marks(device, 2 * i, 2 * i + 1, &prepared->item->seconds));
    }
    return NULL;
}
