#include "report/like_curves.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "report/curves.h"

static struct curve_sets sort_curves(struct run *const *runs, size_t count, bool any_ranks)
{
    struct curve_sets sets = {0};
    size_t hint = 0, made = 0;
    for (size_t run = 0; run < count; run++)
        for (size_t i = 0; i < runs[run]->curve_count; i++) {
            const struct curve *curve = &runs[run]->curves[i];
            struct curve key = *curve;
            key.ranks = any_ranks ? 0 : key.ranks;
            if ((any_ranks && !run_curve_is_whole_job(runs[run], curve)) ||
                !curves_find(&sets.kinds, &sets.count, &key, &hint))
                continue;
            if (hint == made)
                APPEND(sets.sets, made, (struct like_curves){0});
            struct like_curves *like = &sets.sets[hint];
            APPEND(like->each, like->count, (struct run_curve){run, curve});
        }
    return sets;
}

struct curve_sets curve_sets_of(struct run *const *runs, size_t count)
{
    return sort_curves(runs, count, false);
}

struct curve_sets curve_sets_across_ranks(struct run *const *runs, size_t count)
{
    return sort_curves(runs, count, true);
}

void curve_sets_free(struct curve_sets *sets)
{
    for (size_t i = 0; i < sets->count; i++)
        free(sets->sets[i].each);
    free(sets->sets);
    curves_free(sets->kinds, sets->count);
}

struct plateau {
    double busbw;
    const struct run_curve *of;
};

static int compare_plateaus(const void *left, const void *right)
{
    const struct plateau *a = left, *b = right;
    int order = (a->busbw > b->busbw) - (a->busbw < b->busbw);
    return order ? order : (a->of > b->of) - (a->of < b->of);
}

static struct ranked_curve ranked(const struct plateau *plateau)
{
    return (struct ranked_curve){plateau->of->run, curve_summarise(plateau->of->curve)};
}

struct curve_spread curve_spread_of(const struct like_curves *like)
{
    struct plateau *plateaus = NEW(struct plateau, like->count);
    for (size_t i = 0; i < like->count; i++)
        plateaus[i] = (struct plateau){fmax(0, curve_summarise(like->each[i].curve).plateau_busbw),
                                       &like->each[i]};
    qsort(plateaus, like->count, sizeof *plateaus, compare_plateaus);
    struct curve_spread spread = {ranked(plateaus), ranked(&plateaus[like->count / 2]),
                                  ranked(&plateaus[like->count - 1])};
    free(plateaus);
    return spread;
}
