// Streams. Work runs only while a stream is being drained, so a missing wait shows as stale data.
#include "tests/shims/fault.h"
#include "tests/standin/cuda/runtime.h"

#include <stdlib.h>

void *new_work(size_t bytes, enum progress (*step)(struct work *work))
{
    struct work *work = standin_zeroed(bytes);
    *work = (struct work){.step = step, .references = 1};
    return work;
}

void standin_release(struct work *work)
{
    if (--work->references > 0)
        return;
    if (work->discard)
        work->discard(work);
    free(work);
}

void queue_push(struct queue *queue, struct work *work)
{
    struct entry *entry = standin_zeroed(sizeof *entry);
    entry->work = work;
    *(queue->first ? &queue->last->next : &queue->first) = entry;
    queue->last = entry;
}

static void queue_pop(struct queue *queue)
{
    struct entry *entry = queue->first;
    queue->first = entry->next;
    standin_release(entry->work);
    free(entry);
}

void queue_clear(struct queue *queue)
{
    while (queue->first)
        queue_pop(queue);
}

static cudaStream_t new_stream(int device)
{
    cudaStream_t stream = standin_new_handle(HANDLE_STREAM, sizeof *stream);
    stream->device = device;
    return stream;
}

static cudaStream_t next_stream(cudaStream_t after)
{
    return standin_next(after, HANDLE_STREAM);
}

static cudaStream_t resolve(cudaStream_t stream, int device)
{
    if (stream && stream != cudaStreamLegacy)
        return stream != cudaStreamPerThread && standin_is(stream, HANDLE_STREAM) ? stream : NULL;
    for (stream = next_stream(NULL); stream; stream = next_stream(stream))
        if (stream->is_default && stream->device == device)
            return stream;
    stream = new_stream(device);
    stream->is_default = true;
    trace_note("default_stream");
    return stream;
}

cudaError_t find_stream(cudaStream_t *stream)
{
    *stream = resolve(*stream, standin_current_device());
    if (*stream)
        return cudaSuccess;
    refuse(cudaErrorInvalidResourceHandle, "no such stream");
    return cudaErrorInvalidResourceHandle;
}

int standin_stream_device(cudaStream_t stream, int device)
{
    stream = resolve(stream, device);
    return stream ? stream->device : NO_DEVICE;
}

bool standin_is_capturing(cudaStream_t stream, int device)
{
    stream = resolve(stream, device);
    return stream && stream->capture;
}

cudaError_t standin_enqueue(cudaStream_t stream, int device, struct work *work)
{
    stream = resolve(stream, device);
    if (!stream) {
        standin_release(work);
        return refuse(cudaErrorInvalidResourceHandle, "no such stream");
    }
    queue_push(stream->capture ? &stream->capture->works : &stream->queue, work);
    if (!stream->capture) {
        stream->works_with_peers += work->has_peers;
        stream->unqueried = true;
    }
    return cudaSuccess;
}

// Whether anything happened.
static bool step_stream(cudaStream_t stream)
{
    struct work *work = stream->queue.first->work;
    enum progress progress = work->step(work);
    if (progress == WORK_FAILED)
        note_failed_work();
    if (progress == WORK_DONE) {
        stream->works_with_peers -= work->has_peers;
        queue_pop(&stream->queue);
    }
    return progress == WORK_DONE || progress == WORK_MOVED;
}

// Other streams run only while this one is blocked, and no further than it could need them to.
static bool step_peers(cudaStream_t blocked)
{
    bool moved = false;
    for (cudaStream_t stream = next_stream(NULL); stream; stream = next_stream(stream))
        if (stream != blocked && stream->works_with_peers > 0 && runtime_state() == cudaSuccess)
            moved |= step_stream(stream);
    return moved;
}

static cudaError_t advance(cudaStream_t stream)
{
    while (stream->queue.first) {
        bool moved = step_stream(stream) || step_peers(stream);
        CHECK(runtime_state());
        if (!moved) {
            standin_nap();
            return cudaErrorNotReady;
        }
    }
    return cudaSuccess;
}

cudaError_t drain_stream(cudaStream_t stream)
{
    cudaError_t state;
    while ((state = advance(stream)) == cudaErrorNotReady)
        continue;
    stream->unqueried = false;
    return state;
}

cudaError_t drain_device(int device)
{
    for (cudaStream_t stream = next_stream(NULL); stream; stream = next_stream(stream))
        if (stream->device == device)
            CHECK(drain_stream(stream));
    return cudaSuccess;
}

static cudaError_t find_running_stream(cudaStream_t *stream)
{
    CHECK(find_stream(stream));
    if (!(*stream)->capture)
        return cudaSuccess;
    (*stream)->capture->invalidated = true;
    return refuse(cudaErrorStreamCaptureUnsupported, "waiting for a stream that is capturing");
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    ENTER;
    if (flags != cudaStreamNonBlocking)
        return refuse(cudaErrorInvalidValue, "the stand-in has only non-blocking streams");
    *stream = new_stream(standin_current_device());
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    ENTER;
    if (!stream)
        return refuse(cudaErrorInvalidResourceHandle, "destroying the default stream");
    CHECK(find_running_stream(&stream));
    CHECK(drain_stream(stream));
    stream->handle.kind = HANDLE_ENDED;
    return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    ENTER;
    CHECK(find_running_stream(&stream));
    if (!stream->unqueried)
        return advance(stream);
    stream->unqueried = false;
    return cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    ENTER;
    CHECK(find_running_stream(&stream));
    return drain_stream(stream);
}
