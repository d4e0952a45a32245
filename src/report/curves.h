// Folds results into curves.
#ifndef REPORT_CURVES_H
#define REPORT_CURVES_H

#include "report/run.h"

// Past the first, further curves only count. Past the second, sizes within 2% share a point.
enum { MAX_CURVES = 4096, EXACT_POINTS = 4096 };

// Finds or adds the curve like `key`, whose points are ignored; NULL if there are too many. The
// search starts at `*hint`, which it updates.
struct curve *curves_find(struct curve **curves, size_t *count, const struct curve *key,
                          size_t *hint);
bool curves_are_alike(const struct curve *a, const struct curve *b);
void curves_free(struct curve *curves, size_t count);

// Adds the repeats of `point`.
void curve_add(struct curve *curve, const struct point *point);
struct point point_of(const struct result *result);

// Adds `curves` to the like ones among `sums`. With `as_one`, each point counts as a single repeat.
void curves_merge_in(struct curve **sums, size_t *sum_count, const struct curve *curves,
                     size_t count, bool as_one);
// As curve_name, among any curves.
char *curve_name_among(const struct curve *curves, size_t count, const struct curve *curve);

// How many of its sizes up to `largest` have a time.
size_t curve_timed_sizes(const struct curve *curve, size_t largest);

#endif
