// The product's kernels, compiled for the CPU.
#ifndef TESTS_STANDIN_CUDA_KERNELS_H
#define TESTS_STANDIN_CUDA_KERNELS_H

#include <stddef.h>
#include <vector_types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct cpu_kernel {
    const char *name;
    size_t argument_bytes; // of its one argument
    void (*run)(dim3 grid, dim3 block, const void *argument);
};

// Ends in an entry without a name.
extern const struct cpu_kernel cpu_kernels[];

#ifdef __cplusplus
}
#endif

#endif
