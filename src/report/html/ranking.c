// What does not fit a page is left out from the good end, so most lists are ranked first.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "report/html/sections.h"

struct scored {
    double score;
    size_t index;
};

static int by_score(const void *first, const void *second)
{
    const struct scored *a = first, *b = second;
    if (a->score != b->score)
        return a->score < b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

size_t *ranking(const void *items, size_t count, scorer *score)
{
    struct scored *all = NEW(struct scored, count + 1);
    for (size_t i = 0; i < count; i++)
        all[i] = (struct scored){fmin(score(items, i), INFINITY), i}; // NaN comes last
    qsort(all, count, sizeof *all, by_score);
    size_t *order = NEW(size_t, count + 1);
    for (size_t i = 0; i < count; i++)
        order[i] = all[i].index;
    free(all);
    return order;
}
