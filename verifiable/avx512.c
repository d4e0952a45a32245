// The loops for AVX-512; flags.mk enables it for this file alone.
#include "verifiable/variant.h"

#ifdef __x86_64__
#define VF_VECTOR_BYTES 64
#include "verifiable/loops.h"

const struct vf_loops vf_avx512_loops = {fill, match};
#endif
