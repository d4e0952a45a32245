// Capture and graphs. A graph is a list of references to work, which each launch queues again.
#include "tests/shims/fault.h"
#include "tests/standin/cuda/runtime.h"

struct CUgraphExec_st {
    struct CUgraph_st graph;
};

static _Thread_local int strict_captures;

cudaError_t check_not_capturing(void)
{
    if (strict_captures > 0)
        return refuse(cudaErrorStreamCaptureUnsupported, "allocating or freeing during a capture");
    return cudaSuccess;
}

static cudaError_t check_graph(const void *graph, enum handle_kind kind)
{
    return standin_is(graph, kind) ? cudaSuccess : refuse(cudaErrorInvalidValue, "no such graph");
}

static cudaError_t destroy(void *handle, enum handle_kind kind)
{
    CHECK(check_graph(handle, kind));
    cudaGraph_t graph = handle;
    queue_clear(&graph->works);
    graph->handle.kind = HANDLE_ENDED;
    return cudaSuccess;
}

cudaGraph_t standin_capture(cudaStream_t stream)
{
    bool is_builtin = stream == cudaStreamLegacy || stream == cudaStreamPerThread;
    return !is_builtin && standin_is(stream, HANDLE_STREAM) ? stream->capture : NULL;
}

void standin_add_to_graph(cudaGraph_t graph, struct work *work)
{
    queue_push(&graph->works, work);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    ENTER;
    CHECK(find_stream(&stream));
    if (stream->is_default)
        return refuse(cudaErrorStreamCaptureUnsupported, "capturing the default stream");
    if (stream->capture)
        return refuse(cudaErrorIllegalState, "the stream is capturing already");
    if (mode == cudaStreamCaptureModeGlobal)
        return refuse(cudaErrorInvalidValue, "a global capture breaks NCCL's own threads");
    stream->capture = standin_new_handle(HANDLE_GRAPH, sizeof *stream->capture);
    stream->capture->device = stream->device;
    stream->capture->relaxed = mode == cudaStreamCaptureModeRelaxed;
    strict_captures += !stream->capture->relaxed;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    ENTER;
    CHECK(find_stream(&stream));
    if (!stream->capture || (!stream->capture->relaxed && strict_captures == 0))
        return refuse(cudaErrorIllegalState, "ending a capture that this thread did not begin");
    cudaGraph_t captured = stream->capture;
    stream->capture = NULL;
    strict_captures -= !captured->relaxed;
    *graph = captured->invalidated ? NULL : captured;
    if (*graph)
        return cudaSuccess;
    destroy(captured, HANDLE_GRAPH);
    return failure(cudaErrorStreamCaptureInvalidated);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph,
                                          unsigned long long flags)
{
    (void)flags;
    ENTER;
    CHECK(check_graph(graph, HANDLE_GRAPH));
    *executable = standin_new_handle(HANDLE_GRAPH_EXEC, sizeof **executable);
    (*executable)->graph.device = graph->device;
    for (const struct entry *entry = graph->works.first; entry; entry = entry->next) {
        entry->work->references++;
        queue_push(&(*executable)->graph.works, entry->work);
    }
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph,
                                 unsigned long long flags)
{
    return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

static cudaError_t find_stream_for(cudaGraphExec_t executable, cudaStream_t *stream)
{
    CHECK(check_graph(executable, HANDLE_GRAPH_EXEC));
    CHECK(find_stream(stream));
    if ((*stream)->capture || (*stream)->device != executable->graph.device)
        return refuse(cudaErrorInvalidValue, "a graph on a capturing or another device's stream");
    return cudaSuccess;
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream)
{
    ENTER;
    return find_stream_for(executable, &stream);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream)
{
    ENTER;
    CHECK(find_stream_for(executable, &stream));
    trace_note("graph_launch");
    for (const struct entry *entry = executable->graph.works.first; entry; entry = entry->next) {
        entry->work->references++;
        CHECK(standin_enqueue(stream, stream->device, entry->work));
    }
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    ENTER;
    return destroy(graph, HANDLE_GRAPH);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable)
{
    ENTER;
    return destroy(executable, HANDLE_GRAPH_EXEC);
}
