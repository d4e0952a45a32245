// Brings texts from all processes to process 0, with equal texts counted together, so that a report
// has one line for 4,000 ranks.
#ifndef JOB_GATHER_UNIQUE_H
#define JOB_GATHER_UNIQUE_H

#include "job/group.h"

struct census_entry {
    const char *text;
    int *processes; // ascending
    size_t count;
};

struct census {
    struct census_entry *entries; // sorted by text; none except in process 0
    size_t count;
    char *storage;
};

// All processes call it, each with any number of distinct texts.
struct census census_take(const struct group *world, const char *const *texts, size_t count);
void census_free(struct census *census);

#endif
