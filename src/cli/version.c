// `collbench --version`: the back ends of this build and the versions of their libraries. It starts
// neither MPI nor a GPU.
#include <stdio.h>

#include "backends/registry.h"
#include "base/alloc.h"
#include "cli/commands.h"

// The library that a run would load here, or why it would load none.
static void print_library(const struct backend_entry *backend)
{
    struct backend_settings settings = {.cta_policy = -1};
    struct library library = {.version = "not in this build"};
    const struct memory_entry *memory = default_memory(backend);
    struct error *error =
        backend->built ? backend->built->load(memory->built, &settings, &library) : NULL;
    printf("%s: %s\n", backend->title, error ? error->message : library.version);
    error_free(error);
}

static void print_runtime(const struct memory_entry *memory)
{
    char version[32] = "not in this build";
    if (memory->built)
        memory->built->version(version, sizeof version);
    printf("%s runtime: %s\n", memory->title, version);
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
    for (int id = 0; id < BACKEND_COUNT; id++)
        if (backends[id].built)
            printf(" %s", backend_names[id]);
    putchar('\n');
    for (int id = 0; id < BACKEND_COUNT; id++)
        print_library(&backends[id]);
    for (int id = 1; id < MEMORY_COUNT; id++)
        print_runtime(&memories[id]);
    print_packages();
    printf("verification: %s\n", vf_instruction_set());
}
