// `collbench --version`: the back ends of this build and the versions of their libraries. It starts
// neither MPI nor a GPU.
#include <stdio.h>

#include "backends/registry.h"
#include "base/alloc.h"
#include "cli/commands.h"

// The library that a run would load here, or why it would load none.
static void print_library(const char *title, enum backend_id id)
{
    const struct backend *backend = backend_built(id);
    if (!backend) {
        printf("%s: not in this build\n", title);
        return;
    }
    struct backend_settings settings = {.cta_policy = -1};
    struct library library = {0};
    struct error *error = backend->load(
        memory_built(backend->needs_gpu ? MEMORY_CUDA : MEMORY_HOST), &settings, &library);
    printf("%s: %s\n", title, error ? error->message : library.version);
    error_free(error);
}

static void print_cuda(void)
{
    const struct memory *cuda = memory_built(MEMORY_CUDA);
    char version[32] = "not in this build";
    if (cuda)
        cuda->version(version, sizeof version);
    printf("CUDA runtime: %s\n", version);
}

// From pkg-config, since libibverbs and hwloc cannot be asked for their release.
static void print_packages(void)
{
    static const char *const packages[] = {COLLBENCH_PACKAGES};
    fputs("built against:", stdout);
    for (size_t i = 0; i < COUNT_OF(packages); i++)
        if (*packages[i])
            printf("%s %s", i ? "," : "", packages[i]);
    putchar('\n');
}

void print_version(void)
{
    printf("collbench %s\nback ends:", COLLBENCH_VERSION);
    for (enum backend_id id = 0; id < BACKEND_COUNT; id++)
        if (backend_built(id))
            printf(" %s", backend_names[id]);
    putchar('\n');
    print_library("MPI", BACKEND_MPI);
    print_library("NCCL", BACKEND_NCCL);
    print_cuda();
    print_library("UCC", BACKEND_UCC);
    print_packages();
    printf("verification: %s\n", vf_instruction_set());
}
