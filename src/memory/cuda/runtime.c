#include "memory/cuda/runtime.h"

struct error *cuda_error(const char *call, cudaError_t result)
{
    if (result == cudaSuccess)
        return NULL;
    // Unless it is read, the next library to ask would take this error for its own.
    (void)cudaGetLastError();
    const char *reason = cudaGetErrorString(result);
    switch (result) {
    case cudaErrorMemoryAllocation:
        return fail(CODE_UNSUPPORTED, "%s: %s", call, reason);
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
        return fail(CODE_UNSUPPORTED, "%s: %s; build again with this GPU in NVCC_GENCODE", call,
                    reason);
    default:
        return fail(CODE_CUDA, "%s: %s", call, reason);
    }
}

struct error *cuda_select(const struct device *device)
{
    return CUDA_CALL(cudaSetDevice, device->index);
}

struct error *cuda_idle(const struct device *device, bool *idle)
{
    // Any stream but the default one knows its device.
    if (!device->stream)
        TRY(cuda_select(device));
    cudaError_t result = cudaStreamQuery(device->stream);
    *idle = result == cudaSuccess;
    return result == cudaErrorNotReady ? NULL : cuda_error("cudaStreamQuery", result);
}
