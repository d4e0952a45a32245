// libibverbs, loaded at run time.
#ifndef PROBE_VERBS_LIBRARY_H
#define PROBE_VERBS_LIBRARY_H

#include <infiniband/verbs.h>

#include "base/error.h"

// Must have succeeded before any of the library's functions is called. library.c lists them.
struct error *load_verbs(void);

// Loads the library too. NULL and errno if the device cannot be opened.
struct ibv_context *verbs_open_device(const char *name);

#endif
