#include "memory/cuda/kernels.cuh"

const void *const fill_kernel = reinterpret_cast<const void *>(collbench_fill);
const void *const check_kernel = reinterpret_cast<const void *>(collbench_check);
