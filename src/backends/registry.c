#include "backends/registry.h"

const char *const backend_names[BACKEND_COUNT] = {"nccl", "mpi", "ucc", "verbs"};
const char *const memory_names[MEMORY_COUNT] = {"host", "cuda"};

const struct backend *backend_built(enum backend_id id)
{
    static const struct backend *const built[BACKEND_COUNT + 1] = {
#ifdef HAVE_nccl
        [BACKEND_NCCL] = &nccl_backend,
#endif
#ifdef HAVE_mpi
        [BACKEND_MPI] = &mpi_backend,
#endif
#ifdef HAVE_ucc
        [BACKEND_UCC] = &ucc_backend,
#endif
#ifdef HAVE_verbs
        [BACKEND_VERBS] = &verbs_backend,
#endif
        [BACKEND_COUNT] = NULL};
    return built[id];
}

const struct memory *memory_built(enum memory_id id)
{
    static const struct memory *const built[MEMORY_COUNT] = {
        [MEMORY_HOST] = &host_memory,
#ifdef HAVE_cuda
        [MEMORY_CUDA] = &cuda_memory,
#endif
    };
    return built[id];
}

const char *backend_build_hint(enum backend_id id)
{
    static const char *const hints[BACKEND_COUNT] = {
        [BACKEND_NCCL] = "rebuild with CUDA_HOME and NCCL_HOME set",
        [BACKEND_MPI] = "rebuild with MPI=1",
        [BACKEND_UCC] = "rebuild with UCC_HOME set",
        [BACKEND_VERBS] = "install libibverbs-dev and rebuild",
    };
    return hints[id];
}
