// How much host memory a run may take. `root` goes before /proc and /sys, and is "" for this host.
#ifndef PROBE_MEMORY_H
#define PROBE_MEMORY_H

#include <stddef.h>

// What the host and this process's control groups have left, for all that share them.
size_t probe_free_memory(const char *root);

// What `ulimit -v` and `ulimit -d` leave to this process alone.
size_t probe_free_address_space(void);

size_t probe_resident_memory(void);

#endif
