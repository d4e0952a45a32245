#include "backends/ucc/library.h"

#include <dlfcn.h>

#include "base/library.h"

// Loading again only finds what is loaded. LD_LIBRARY_PATH comes before the build's own.
struct error *ucc_find(struct ucc_functions *ucc)
{
    void *library = dlopen("libucc.so.1", RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        library = dlopen(UCC_FOLDER "/libucc.so.1", RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        return fail(CODE_UNSUPPORTED, "cannot load UCC: %s", dlerror());
#define UCC_ENTRY(name) {"ucc_" #name, (void **)&ucc->name},
    const struct library_function entries[] = {UCC_FUNCTIONS(UCC_ENTRY)};
    for (size_t i = 0; i < sizeof entries / sizeof entries[0]; i++) {
        *entries[i].pointer = dlsym(library, entries[i].name);
        if (!*entries[i].pointer)
            return fail(CODE_UNSUPPORTED, "this UCC has no %s", entries[i].name);
    }
    return NULL;
}

struct error *ucc_error(const struct ucc_member *member, const char *call, ucc_status_t status)
{
    if (status == UCC_OK)
        return NULL;
    const char *text = member->ucc.status_string(status);
    if (status == UCC_ERR_NOT_SUPPORTED || status == UCC_ERR_NOT_IMPLEMENTED)
        return fail(CODE_UNSUPPORTED, "%s: %s, by the transports that UCC_TLS allows", call, text);
    return fail(status == UCC_ERR_NO_MEMORY ? CODE_UNSUPPORTED : CODE_COMMUNICATION, "%s: %s", call,
                text);
}
