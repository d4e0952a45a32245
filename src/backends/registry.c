#include "backends/registry.h"

#include "base/alloc.h"

#define NAME(name, ...) #name,
const char *const backend_names[] = {EACH_BACKEND(NAME)};
const char *const memory_names[] = {EACH_MEMORY(NAME)};

#define DECLARE(name, ...) extern const struct backend name##_backend;
EACH_BACKEND(DECLARE)

#define BACKEND(name, title, is_built, ...)                                                        \
    {title, (is_built) ? &name##_backend : NULL, __VA_ARGS__},
const struct backend_entry backends[] = {EACH_BACKEND(BACKEND)};

#define DECLARE_MEMORY(name, ...) extern const struct memory name##_memory;
EACH_MEMORY(DECLARE_MEMORY)

#define MEMORY(name, title, is_built, ...) {title, (is_built) ? &name##_memory : NULL, __VA_ARGS__},
const struct memory_entry memories[] = {EACH_MEMORY(MEMORY)};

const struct memory_entry *default_memory(const struct backend_entry *backend)
{
    int id = MEMORY_COUNT - 1;
    while (id > 0 && !same_text(memory_names[id], backend->needed_memory))
        id--;
    return &memories[id];
}
