// Buffers on a GPU, with one stream for all work.
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "memory/cuda/runtime.h"
#include "memory/cuda/verifier.h"

struct cuda_state {
    struct verifier *verifier;
    cudaEvent_t *marks;
    size_t mark_count;
    bool capturing;
    cudaGraphExec_t graph;
    void *eviction; // a buffer as large as the L2 cache
    size_t cache_bytes;
};

static struct error *count_devices(int *devices)
{
    *devices = 0;
    cudaError_t result = cudaGetDeviceCount(devices);
    if (result == cudaSuccess)
        return *devices > 0 ? NULL : fail(CODE_UNSUPPORTED, "CUDA sees no GPU");
    *devices = 0;
    struct error *error = cuda_error("cudaGetDeviceCount", result);
    error->code = CODE_UNSUPPORTED;

    // CUDA gives the same answer for an old driver and for none.
    int driver = 0;
    if (result != cudaErrorInsufficientDriver || cudaDriverGetVersion(&driver) != cudaSuccess)
        return error;
    if (driver == 0)
        return error_context(error, "no NVIDIA driver is loaded");
    return error_context(error, "the driver is for CUDA %d.%d and this build for %d.%d",
                         driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000,
                         CUDART_VERSION % 1000 / 10);
}

static void runtime_version(char *text, size_t size)
{
    int version;
    if (cudaRuntimeGetVersion(&version) != cudaSuccess) // before CUDA 12 it needs a driver
        version = CUDART_VERSION;
    snprintf(text, size, "%d.%d", version / 1000, version % 1000 / 10);
}

static struct error *describe(struct device *device, size_t *cache_bytes)
{
    struct cudaDeviceProp properties;
    TRY(CUDA_CALL(cudaGetDeviceProperties, &properties, device->index));
    *cache_bytes = (size_t)properties.l2CacheSize;
    device->compute_capability = properties.major * 10 + properties.minor;
    snprintf(device->name, sizeof device->name, "%.*s", (int)sizeof device->name - 1,
             properties.name);
    snprintf(device->bus_id, sizeof device->bus_id, "%04x:%02x:%02x",
             (unsigned)properties.pciDomainID, (unsigned char)properties.pciBusID,
             (unsigned char)properties.pciDeviceID);

    // As nvidia-smi prints it.
    char *end = device->uuid + sprintf(device->uuid, "GPU");
    for (int i = 0; i < 16; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += sprintf(end, "%s%02x", dash ? "-" : "", (unsigned char)properties.uuid.bytes[i]);
    }
    return NULL;
}

static void drop_graph(struct device *device)
{
    struct cuda_state *gpu = device->state;
    if (!gpu->graph)
        return;
    error_free(cuda_select(device));
    error_free(CUDA_CALL(cudaGraphExecDestroy, gpu->graph));
    gpu->graph = NULL;
}

static void close_device(struct device *device)
{
    struct cuda_state *gpu = device->state;
    if (!gpu)
        return;
    error_free(cuda_select(device));
    drop_graph(device);
    for (size_t i = 0; i < gpu->mark_count; i++)
        error_free(CUDA_CALL(cudaEventDestroy, gpu->marks[i]));
    verifier_close(gpu->verifier);
    if (gpu->eviction)
        error_free(CUDA_CALL(cudaFree, gpu->eviction));
    if (device->stream)
        error_free(CUDA_CALL(cudaStreamDestroy, device->stream));
    free(gpu->marks);
    free(gpu);
    device->state = device->stream = NULL;
}

static struct error *open_device(struct device *device, int index, bool default_stream)
{
    *device = (struct device){.memory = &cuda_memory, .index = index};
    TRY(cuda_select(device));
    size_t cache_bytes;
    TRY(describe(device, &cache_bytes));
    cudaStream_t stream = NULL;
    if (!default_stream)
        TRY(CUDA_CALL(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking));
    struct cuda_state *gpu = NEW(struct cuda_state, 1);
    device->stream = stream;
    device->state = gpu;
    struct error *error = verifier_open(&gpu->verifier, index, stream);
    gpu->cache_bytes = cache_bytes;
    if (!error && cache_bytes)
        error = CUDA_CALL(cudaMalloc, &gpu->eviction, cache_bytes);
    if (error)
        close_device(device);
    return error;
}

static struct error *available(const struct device *device, size_t *bytes)
{
    size_t total = 0;
    TRY(cuda_select(device));
    return CUDA_CALL(cudaMemGetInfo, bytes, &total);
}

static struct error *allocate_buffer(struct device *device, size_t bytes, void **buffer)
{
    TRY(cuda_select(device));
    // For no bytes CUDA gives NULL, which is no valid address.
    return error_context(CUDA_CALL(cudaMalloc, buffer, bytes ? bytes : 1),
                         "allocating %zu bytes on GPU %d", bytes, device->index);
}

static void release(struct device *device, void *buffer)
{
    error_free(cuda_select(device));
    error_free(CUDA_CALL(cudaFree, buffer));
}

static struct error *clear(struct device *device, void *buffer, size_t bytes)
{
    TRY(cuda_select(device));
    return bytes ? CUDA_CALL(cudaMemsetAsync, buffer, 0, bytes, device->stream) : NULL;
}

static struct error *flush_cache(struct device *device)
{
    const struct cuda_state *gpu = device->state;
    return clear(device, gpu->eviction, gpu->cache_bytes);
}

static struct error *queue_copy(struct device *device, void *to, const void *from, size_t bytes,
                                enum cudaMemcpyKind kind)
{
    TRY(cuda_select(device));
    return bytes ? CUDA_CALL(cudaMemcpyAsync, to, from, bytes, kind, device->stream) : NULL;
}

static struct error *copy(struct device *device, void *to, const void *from, size_t bytes)
{
    return queue_copy(device, to, from, bytes, cudaMemcpyDeviceToDevice);
}

// A graph would replay the kernels with block lists that have since been overwritten.
static struct error *select_outside_graph(const struct device *device)
{
    const struct cuda_state *gpu = device->state;
    if (gpu->capturing)
        return fail(CODE_INTERNAL, "test data cannot be filled or checked inside a graph");
    return cuda_select(device);
}

static struct error *fill(struct device *device, const struct region *region)
{
    struct cuda_state *gpu = device->state;
    TRY(select_outside_graph(device));
    return verifier_fill(gpu->verifier, region);
}

static struct error *check(struct device *device, const struct region *region, enum tally tally)
{
    struct cuda_state *gpu = device->state;
    TRY(select_outside_graph(device));
    return verifier_check(gpu->verifier, region, tally);
}

static struct error *collect(struct device *device, struct vf_tally tallies[TALLY_COUNT])
{
    struct cuda_state *gpu = device->state;
    TRY(select_outside_graph(device));
    return verifier_collect(gpu->verifier, tallies);
}

static struct error *finish(struct device *device)
{
    TRY(cuda_select(device));
    return CUDA_CALL(cudaStreamSynchronize, device->stream);
}

static struct error *read_back(struct device *device, void *to_host, const void *from, size_t bytes)
{
    TRY(queue_copy(device, to_host, from, bytes, cudaMemcpyDeviceToHost));
    return finish(device);
}

static struct error *reserve_marks(struct device *device, size_t count)
{
    struct cuda_state *gpu = device->state;
    TRY(cuda_select(device));
    while (gpu->mark_count < count) {
        cudaEvent_t event = NULL;
        TRY(CUDA_CALL(cudaEventCreate, &event));
        APPEND(gpu->marks, gpu->mark_count, event);
    }
    return NULL;
}

static struct error *mark(struct device *device, size_t index)
{
    struct cuda_state *gpu = device->state;
    TRY(cuda_select(device));
    return CUDA_CALL(cudaEventRecord, gpu->marks[index], device->stream);
}

static struct error *between_marks(struct device *device, size_t from, size_t to, double *seconds)
{
    struct cuda_state *gpu = device->state;
    float milliseconds = 0;
    TRY(cuda_select(device));
    TRY(CUDA_CALL(cudaEventSynchronize, gpu->marks[to]));
    TRY(CUDA_CALL(cudaEventElapsedTime, &milliseconds, gpu->marks[from], gpu->marks[to]));
    *seconds = milliseconds * 1e-3;
    return NULL;
}

static struct error *begin_capture(struct device *device)
{
    struct cuda_state *gpu = device->state;
    if (!device->stream)
        return fail(CODE_UNSUPPORTED, "CUDA cannot capture the default stream in a graph");
    drop_graph(device);
    TRY(cuda_select(device));
    // Relaxed, because a thread with several GPUs finishes one's graph while it still captures the
    // others'. The other modes forbid calls that may allocate or wait during any capture.
    TRY(CUDA_CALL(cudaStreamBeginCapture, device->stream, cudaStreamCaptureModeRelaxed));
    gpu->capturing = true;
    return NULL;
}

static struct error *end_capture(struct device *device)
{
    struct cuda_state *gpu = device->state;
    cudaGraph_t captured = NULL;
    gpu->capturing = false;
    TRY(cuda_select(device));
    TRY(CUDA_CALL(cudaStreamEndCapture, device->stream, &captured));
    struct error *error = CUDA_CALL(cudaGraphInstantiateWithFlags, &gpu->graph, captured, 0);
    TRY(error_first(error, CUDA_CALL(cudaGraphDestroy, captured)));
    // Otherwise the first launch uploads it, on the clock.
    TRY(CUDA_CALL(cudaGraphUpload, gpu->graph, device->stream));
    return finish(device);
}

static struct error *launch_graph(struct device *device)
{
    struct cuda_state *gpu = device->state;
    TRY(cuda_select(device));
    return CUDA_CALL(cudaGraphLaunch, gpu->graph, device->stream);
}

const struct memory cuda_memory = {
    .name = "cuda",
    .on_gpu = true,
    .version = runtime_version,
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .select = cuda_select,
    .available = available,
    .allocate = allocate_buffer,
    .release = release,
    .clear = clear,
    .flush_cache = flush_cache,
    .copy = copy,
    .fill = fill,
    .check = check,
    .finish = finish,
    .collect = collect,
    .read = read_back,
    .reserve_marks = reserve_marks,
    .mark = mark,
    .between_marks = between_marks,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .launch_graph = launch_graph,
    .drop_graph = drop_graph,
};
