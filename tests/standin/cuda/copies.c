// Queued copies and fills.
#include "tests/shims/fault.h"
#include "tests/standin/cuda/runtime.h"

#include <stdint.h>
#include <string.h>

struct copy {
    struct work work;
    int device;
    void *to;
    const void *from; // NULL to fill with `value`
    int value;
    size_t bytes;
    char staged[]; // a source in pageable memory is read before the call returns
};

static bool on_device(const void *pointer)
{
    const struct allocation *allocation = standin_allocation(pointer, 0);
    return allocation && allocation->kind != MEMORY_PINNED;
}

static cudaError_t check_range(const void *pointer, size_t bytes, bool wants_device, int device)
{
    if (!pointer || on_device(pointer) != wants_device)
        return refuse(cudaErrorInvalidValue, "host and device memory are mixed up");
    if (!standin_allocation(pointer, 0))
        return cudaSuccess;
    const struct allocation *allocation = standin_allocation(pointer, bytes);
    if (!allocation)
        return refuse(cudaErrorInvalidValue, "a copy or fill runs past its allocation");
    if (wants_device && allocation->device != device)
        return refuse(cudaErrorInvalidValue, "a copy or fill uses another device's memory");
    return cudaSuccess;
}

static enum progress run_copy(struct work *work)
{
    const struct copy *copy = (struct copy *)work;
    standin_expose(copy->device);
    if (copy->from)
        memcpy(copy->to, copy->from, copy->bytes);
    else
        memset(copy->to, copy->value, copy->bytes);
    return WORK_DONE;
}

static struct copy *new_copy(cudaStream_t stream, void *to, size_t bytes, size_t staged_bytes)
{
    struct copy *copy = new_work(sizeof *copy + staged_bytes, run_copy);
    copy->device = stream->device;
    copy->to = to;
    copy->bytes = bytes;
    return copy;
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream)
{
    ENTER;
    CHECK(find_stream(&stream));
    if (bytes == 0)
        return cudaSuccess;
    CHECK(check_range(to, bytes, true, stream->device));
    struct copy *copy = new_copy(stream, to, bytes, 0);
    if (bytes == (size_t)standin_setting("STANDIN_L2_BYTES", 0))
        trace_note("evict");
    copy->value = value;
    return standin_enqueue(stream, stream->device, &copy->work);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    ENTER;
    CHECK(find_stream(&stream));
    if (bytes == 0)
        return cudaSuccess;
    bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    bool inferred = kind == cudaMemcpyDefault;
    CHECK(check_range(to, bytes, inferred ? on_device(to) : to_device, stream->device));
    CHECK(check_range(from, bytes, inferred ? on_device(from) : from_device, stream->device));
    if ((uintptr_t)to < (uintptr_t)from + bytes && (uintptr_t)from < (uintptr_t)to + bytes)
        return refuse(cudaErrorInvalidValue, "a copy's source and destination overlap");

    bool stage = !standin_allocation(from, 0) && !stream->capture;
    struct copy *copy = new_copy(stream, to, bytes, stage ? bytes : 0);
    copy->from = stage ? memcpy(copy->staged, from, bytes) : from;
    return standin_enqueue(stream, stream->device, &copy->work);
}
