// Short names for long lists. Each result is the caller's to free; `limit` caps the ranges shown,
// and 0 shows all.
#ifndef BASE_RANGES_H
#define BASE_RANGES_H

#include <stddef.h>

#include "base/error.h"

// "0-3,8", from ascending numbers.
char *number_ranges(const int *numbers, size_t count, size_t limit);

// "gpu[01-04,09],login", in Slurm's notation, from names in any order and with repeats.
char *host_ranges(const char *const *names, size_t count, size_t limit);

// The other way: calls `visit` with each name of such a list, until one call fails.
typedef struct error *name_visitor(void *context, const char *name);
struct error *hosts_expand(const char *list, name_visitor *visit, void *context);

#endif
