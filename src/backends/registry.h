// The back ends and memory kinds that this build has.
#ifndef BACKENDS_REGISTRY_H
#define BACKENDS_REGISTRY_H

#include "backends/backend.h"

enum backend_id { BACKEND_NCCL, BACKEND_MPI, BACKEND_UCC, BACKEND_VERBS, BACKEND_COUNT };
enum memory_id { MEMORY_HOST, MEMORY_CUDA, MEMORY_COUNT };

extern const char *const backend_names[BACKEND_COUNT];
extern const char *const memory_names[MEMORY_COUNT];

// NULL for what was left out of the build.
const struct backend *backend_built(enum backend_id id);
const struct memory *memory_built(enum memory_id id);

// What to install so that the build has it.
const char *backend_build_hint(enum backend_id id);

#endif
