// What NCCL learns about the caller's streams, and what it leaves in the caller's graphs.
#include "tests/standin/standin.h"

#include <stdint.h>

struct CUuserObject_st {
    struct work work;
    cudaHostFn_t destroy;
    void *argument;
};

// The labels keep the names from the macros with which each CUDA header picks its own version.
#define CAPTURE_PARAMETERS                                                                         \
    cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,             \
        cudaGraph_t *graph, const cudaGraphNode_t **nodes
cudaError_t capture_info_v2(CAPTURE_PARAMETERS,
                            size_t *count) __asm__("cudaStreamGetCaptureInfo_v2");
cudaError_t capture_info_v3(CAPTURE_PARAMETERS, const void **edges,
                            size_t *count) __asm__("cudaStreamGetCaptureInfo_v3");
cudaError_t capture_info_13(CAPTURE_PARAMETERS, const void **edges,
                            size_t *count) __asm__("cudaStreamGetCaptureInfo")
    __attribute__((alias("cudaStreamGetCaptureInfo_v3")));

cudaError_t capture_info_v2(CAPTURE_PARAMETERS, size_t *count)
{
    LOCKED;
    cudaGraph_t capture = standin_capture(stream);
    *status = capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    if (id)
        *id = (uintptr_t)capture;
    if (graph)
        *graph = capture;
    if (nodes)
        *nodes = NULL;
    if (count)
        *count = 0;
    return cudaSuccess;
}

cudaError_t capture_info_v3(CAPTURE_PARAMETERS, const void **edges, size_t *count)
{
    if (edges)
        *edges = NULL;
    return capture_info_v2(stream, status, id, graph, nodes, count);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status)
{
    return capture_info_v2(stream, status, NULL, NULL, NULL, NULL);
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id)
{
    *id = (uintptr_t)stream;
    return cudaSuccess;
}

// NCCL queues these on its own streams, where nothing is ahead of them.
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument)
{
    (void)stream;
    function(argument);
    return cudaSuccess;
}

static enum progress pass(struct work *work)
{
    (void)work;
    return WORK_DONE;
}

static void destroy_object(struct work *work)
{
    cudaUserObject_t object = (cudaUserObject_t)work;
    object->destroy(object->argument);
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t *object, void *argument, cudaHostFn_t destroy,
                                 unsigned references, unsigned flags)
{
    (void)flags;
    *object = standin_zeroed(sizeof **object);
    **object = (struct CUuserObject_st){
        {.step = pass, .discard = destroy_object, .references = (int)references},
        destroy,
        argument};
    return cudaSuccess;
}

// ncclCommFinalize waits until each graph, and each copy of it, has let go of these.
cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count,
                                      unsigned flags)
{
    LOCKED;
    if (count != 1 || flags != cudaGraphUserObjectMove)
        return cudaErrorNotSupported;
    standin_add_to_graph(graph, &object->work);
    return cudaSuccess;
}
