// The back ends and kinds of memory, and which of them this build has.
#ifndef BACKENDS_REGISTRY_H
#define BACKENDS_REGISTRY_H

#include "backends/backend.h"

// Name, title, whether the build has it, the memory that it needs, and how to get it. Where none is
// named, a run takes the first whose memory some host has.
#define EACH_BACKEND(X)                                                                            \
    X(nccl, "NCCL", HAVE_nccl, "cuda", "rebuild with CUDA_HOME and NCCL_HOME set")                 \
    X(mpi, "MPI", HAVE_mpi, NULL, "rebuild with MPI=1")                                            \
    X(ucc, "UCC", HAVE_ucc, NULL, "rebuild with UCC_HOME set")                                     \
    X(verbs, "libibverbs", HAVE_verbs, NULL, "install libibverbs-dev and rebuild")

// Name, title, whether the build has it, its GPUs' PCI vendor, and how to get it. Host memory is
// first.
#define EACH_MEMORY(X)                                                                             \
    X(host, "host memory", true, NULL, "")                                                         \
    X(cuda, "CUDA", HAVE_cuda, "0x10de", "rebuild with CUDA_HOME set")

#define COUNT_ONE(...) +1 // NOLINT(bugprone-macro-parentheses)
enum { BACKEND_COUNT = 0 EACH_BACKEND(COUNT_ONE), MEMORY_COUNT = 0 EACH_MEMORY(COUNT_ONE) };

struct backend_entry {
    const char *title;
    const struct backend *built; // or NULL
    const char *needed_memory;   // or NULL
    const char *build_hint;
};

struct memory_entry {
    const char *title;
    const struct memory *built; // or NULL
    const char *pci_vendor, *build_hint;
};

extern const char *const backend_names[BACKEND_COUNT], *const memory_names[MEMORY_COUNT];
extern const struct backend_entry backends[BACKEND_COUNT];
extern const struct memory_entry memories[MEMORY_COUNT];

// The memory that a back end needs, or else host memory.
const struct memory_entry *default_memory(const struct backend_entry *backend);

#endif
