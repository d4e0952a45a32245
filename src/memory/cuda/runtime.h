// The CUDA runtime's results as errors, and the stream of a device of `cuda_memory`.
#ifndef MEMORY_CUDA_RUNTIME_H
#define MEMORY_CUDA_RUNTIME_H

#include <cuda_runtime_api.h>

#include "memory/device.h"

// NULL for cudaSuccess.
struct error *cuda_error(const char *call, cudaError_t result);

#define CUDA_CALL(function, ...) cuda_error(#function, function(__VA_ARGS__))

struct error *cuda_select(const struct device *device);

// Whether all work queued for the device has ended. Does not wait.
struct error *cuda_idle(const struct device *device, bool *idle);

#endif
