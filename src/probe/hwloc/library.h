// hwloc 2, loaded at run time.
#ifndef PROBE_HWLOC_LIBRARY_H
#define PROBE_HWLOC_LIBRARY_H

#include <hwloc.h>

#include "base/error.h"

// Must have succeeded before any of the library's functions is called. library.c lists them.
struct error *load_hwloc(void);

#endif
