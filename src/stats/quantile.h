// Order statistics.
#ifndef STATS_QUANTILE_H
#define STATS_QUANTILE_H

#include <stddef.h>

// For qsort and bsearch, on ints.
int compare_integers(const void *left, const void *right);

void sort_numbers(double *values, size_t count);

// The value with `share` of the others below it; 0 if there are none. Reorders `values`.
double quantile(double *values, size_t count, double share);

// The rank, from 1, of the least of `count` values that has `share` of them at or below it.
size_t nearest_rank(size_t count, double share);

#endif
