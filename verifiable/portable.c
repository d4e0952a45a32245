// The loops for any CPU: the compiler maps these vectors to SSE2, NEON or plain words.
#define VF_VECTOR_BYTES 16
#include "verifiable/loops.h"

const struct vf_loops vf_portable_loops = {fill, match};
