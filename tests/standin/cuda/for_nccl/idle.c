// NCCL's own work on the GPU is accepted and never done: its kernels, its copies, and the events
// and graph nodes that order them. The files of this folder are linked into the real NCCL, where
// they hide the runtime's functions of the same name from it alone. All other calls reach the
// runtime that the product uses.
//
// No CUDA header is included: these have other names and parameters in each version of CUDA.

static int succeed(void)
{
    return 0;
}

#define IDLE(name) int name(void) __attribute__((alias("succeed")))

IDLE(cudaDeviceEnablePeerAccess);
IDLE(cudaDeviceSetLimit);
IDLE(cudaDeviceSynchronize);
IDLE(cudaEventDestroy);
IDLE(cudaEventQuery);
IDLE(cudaEventRecord);
IDLE(cudaEventSynchronize);
IDLE(cudaFuncGetAttributes);
IDLE(cudaFuncSetAttribute);
IDLE(cudaGetFuncBySymbol);
IDLE(cudaGraphAddDependencies);
IDLE(cudaGraphAddDependencies_v2);
IDLE(cudaGraphAddEventRecordNode);
IDLE(cudaGraphAddEventWaitNode);
IDLE(cudaGraphAddHostNode);
IDLE(cudaGraphAddKernelNode);
IDLE(cudaHostRegister);
IDLE(cudaHostUnregister);
IDLE(cudaLaunchKernel);
IDLE(cudaMemPoolDestroy);
IDLE(cudaMemPoolSetAttribute);
IDLE(cudaMemcpy);
IDLE(cudaMemcpyAsync);
IDLE(cudaMemcpyBatchAsync);
IDLE(cudaMemset);
IDLE(cudaMemsetAsync);
IDLE(cudaStreamDestroy);
IDLE(cudaStreamSynchronize);
IDLE(cudaStreamUpdateCaptureDependencies);
IDLE(cudaStreamUpdateCaptureDependencies_v2);
IDLE(cudaStreamWaitEvent);
IDLE(cudaThreadExchangeStreamCaptureMode);
IDLE(driver_succeed);

// Streams, events and pools hold nothing, so one handle serves for all.
static int create(void **handle)
{
    static long nothing[2];
    *handle = nothing;
    return 0;
}

#define EMPTY(name) int name(void **handle) __attribute__((alias("create")))

EMPTY(cudaEventCreate);
EMPTY(cudaEventCreateWithFlags);
EMPTY(cudaMemPoolCreate);
EMPTY(cudaStreamCreate);
EMPTY(cudaStreamCreateWithFlags);
