#include "backends/nccl/library.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "probe/environment.h"

struct nccl_library nccl;

struct symbol {
    const char *name;
    size_t offset;
    int since;
};

#define SYMBOL(function, version)                                                                  \
    {                                                                                              \
        "nccl" #function, offsetof(struct nccl_library, function), version                         \
    }

static const struct symbol version_symbol = SYMBOL(GetVersion, 0);

static const struct symbol symbols[] = {
    SYMBOL(GetErrorString, SINCE_OLDEST),
    SYMBOL(GetLastError, SINCE_OLDEST),
    SYMBOL(GetUniqueId, SINCE_OLDEST),
    SYMBOL(CommInitRankConfig, SINCE_OLDEST),
    SYMBOL(CommGetAsyncError, SINCE_OLDEST),
    SYMBOL(CommFinalize, SINCE_OLDEST),
    SYMBOL(CommDestroy, SINCE_OLDEST),
    SYMBOL(GroupStart, SINCE_OLDEST),
    SYMBOL(GroupEnd, SINCE_OLDEST),
    SYMBOL(RedOpCreatePreMulSum, SINCE_OLDEST),
    SYMBOL(RedOpDestroy, SINCE_OLDEST),
    SYMBOL(AllReduce, SINCE_OLDEST),
    SYMBOL(Reduce, SINCE_OLDEST),
    SYMBOL(ReduceScatter, SINCE_OLDEST),
    SYMBOL(Broadcast, SINCE_OLDEST),
    SYMBOL(AllGather, SINCE_OLDEST),
    SYMBOL(Send, SINCE_OLDEST),
    SYMBOL(Recv, SINCE_OLDEST),
    SYMBOL(MemAlloc, SINCE_REGISTRATION),
    SYMBOL(MemFree, SINCE_REGISTRATION),
    SYMBOL(CommRegister, SINCE_REGISTRATION),
    SYMBOL(CommDeregister, SINCE_REGISTRATION),
    SYMBOL(CommWindowRegister, SINCE_WINDOWS),
    SYMBOL(CommWindowDeregister, SINCE_WINDOWS),
    SYMBOL(AlltoAll, SINCE_ALLTOALL),
    SYMBOL(Gather, SINCE_ALLTOALL),
    SYMBOL(Scatter, SINCE_ALLTOALL),
};

static struct error *resolve(void *handle, const struct symbol *symbol, struct nccl_library *into)
{
    void *address = dlsym(handle, symbol->name);
    if (!address)
        return fail(CODE_UNSUPPORTED, "libnccl.so.2 has no %s", symbol->name);
    memcpy((char *)into + symbol->offset, &address, sizeof address);
    return NULL;
}

// The loader's reason starts with what it could not use: a library that it found has its whole
// path there, and one that NCCL needs has another name.
static struct error *load_failure(const char *reason)
{
    static const char missing[] = "libnccl.so.2: cannot open shared object file: No such file";
    bool is_missing = strncmp(reason, missing, strlen(missing)) == 0;
    return fail(CODE_UNSUPPORTED, "cannot load NCCL: %s%s", reason,
                is_missing ? "; add its folder to LD_LIBRARY_PATH" : "");
}

struct error *nccl_load(void)
{
    // Global, so that NCCL's plug-ins see it as they would in a program linked with it. It is never
    // closed, as its threads can outlive the communicators.
    void *handle = dlopen("libnccl.so.2", RTLD_NOW | RTLD_GLOBAL);
    if (!handle)
        return load_failure(dlerror());
    struct nccl_library loaded = {0};
    TRY(resolve(handle, &version_symbol, &loaded));
    if (!loaded.GetVersion || loaded.GetVersion(&loaded.version) != ncclSuccess)
        return fail(CODE_UNSUPPORTED, "libnccl.so.2 does not give its version");
    if (loaded.version < SINCE_OLDEST) {
        char version[32];
        nccl_version_text(loaded.version, version, sizeof version);
        return fail(CODE_UNSUPPORTED, "NCCL %s is too old: 2.18 or later is needed", version);
    }
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (loaded.version >= symbols[i].since)
            TRY(resolve(handle, &symbols[i], &loaded));
    nccl = loaded;
    return NULL;
}

void nccl_version_text(int version, char *text, size_t size)
{
    int major = version < 10000 ? 1000 : 10000; // the code gained a digit in 2.9
    snprintf(text, size, "%d.%d.%d", version / major, version % major / 100, version % 100);
}

const char *nccl_last_error(void)
{
    const char *text = nccl.GetLastError ? nccl.GetLastError(NULL) : NULL;
    // It can quote a setting, and goes into files that people share.
    static _Thread_local char shown[1024];
    char *safe = text_without_secrets(text ? text : "");
    snprintf(shown, sizeof shown, "%s", safe);
    free(safe);
    return shown;
}

struct error *nccl_failure(const char *call, ncclResult_t result)
{
    return fail(CODE_COMMUNICATION, "%s: %s / %s", call, nccl.GetErrorString(result),
                nccl_last_error());
}
