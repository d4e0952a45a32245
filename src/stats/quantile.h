// Order statistics.
#ifndef STATS_QUANTILE_H
#define STATS_QUANTILE_H

#include <stddef.h>

void sort_numbers(double *values, size_t count);

// The value with `share` of the others below it; 0 if there are none. Reorders `values`.
double quantile(double *values, size_t count, double share);

#endif
