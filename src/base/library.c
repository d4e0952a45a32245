#include "base/library.h"

#include <dlfcn.h>

struct error *library_load(const char *file, const struct library_function *functions, size_t count)
{
    void *handle = dlopen(file, RTLD_NOW);
    if (!handle)
        return fail(CODE_UNSUPPORTED, "cannot load %s", dlerror());
    for (size_t i = 0; i < count; i++) {
        if (!*functions[i].pointer)
            *functions[i].pointer = dlsym(handle, functions[i].name);
        if (!*functions[i].pointer)
            return fail(CODE_UNSUPPORTED, "%s has no %s", file, functions[i].name);
    }
    return NULL;
}

bool library_is_loaded(struct error *error)
{
    bool loaded = !error;
    error_free(error);
    return loaded;
}
