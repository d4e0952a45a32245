// Brings texts from all processes to process 0, with equal texts counted together, so that a report
// has one line for 4,000 ranks.
#ifndef JOB_GATHER_UNIQUE_H
#define JOB_GATHER_UNIQUE_H

#include "job/group.h"

struct unique_text {
    const char *text;
    int *processes; // ascending
    size_t count;
};

struct unique_texts {
    struct unique_text *entries; // sorted by text; none except in process 0
    size_t count;
    char *storage;
};

// All processes call it, each with any number of distinct texts.
struct unique_texts gather_unique(const struct group *world, const char *const *texts,
                                  size_t count);
void unique_texts_free(struct unique_texts *unique);

#endif
