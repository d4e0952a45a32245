#include "tests/standin/cuda/runtime.h"

struct CUevent_st {
    struct handle handle;
    int device;
    bool timed;
    cudaStream_t stream; // of the last record; NULL if there was none, or it was captured
    int pending;
    double seconds;
};

struct record {
    struct work work;
    cudaEvent_t event;
};

static cudaError_t check_event(cudaEvent_t event)
{
    if (!standin_is(event, HANDLE_EVENT))
        return refuse(cudaErrorInvalidResourceHandle, "no such event");
    return cudaSuccess;
}

static cudaError_t check_recorded(cudaEvent_t event)
{
    CHECK(check_event(event));
    if (!event->stream)
        return refuse(cudaErrorInvalidResourceHandle, "an event was not recorded, or in a graph");
    return cudaSuccess;
}

static enum progress run_record(struct work *work)
{
    cudaEvent_t event = ((struct record *)work)->event;
    event->seconds = standin_seconds();
    event->pending--;
    return WORK_DONE;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    ENTER;
    *event = standin_new_handle(HANDLE_EVENT, sizeof **event);
    (*event)->device = standin_current_device();
    (*event)->timed = !(flags & cudaEventDisableTiming);
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    ENTER;
    CHECK(check_event(event));
    event->handle.kind = HANDLE_ENDED;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    ENTER;
    CHECK(check_event(event));
    CHECK(find_stream(&stream));
    if (event->device != stream->device)
        return refuse(cudaErrorInvalidResourceHandle, "an event on another device's stream");
    event->stream = stream->capture ? NULL : stream;
    if (stream->capture)
        return cudaSuccess;
    struct record *record = new_work(sizeof *record, run_record);
    record->event = event;
    event->pending++;
    return standin_enqueue(stream, stream->device, &record->work);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    ENTER;
    CHECK(check_recorded(event));
    return event->pending > 0 ? drain_stream(event->stream) : cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    ENTER;
    CHECK(check_recorded(start));
    CHECK(check_recorded(end));
    if (!start->timed || !end->timed || start->device != end->device)
        return refuse(cudaErrorInvalidResourceHandle, "these events cannot be timed together");
    if (start->pending > 0 || end->pending > 0)
        return cudaErrorNotReady;
    *milliseconds = (float)((end->seconds - start->seconds) * 1e3);
    return cudaSuccess;
}
