#ifndef ANALYSIS_STATISTICS_H
#define ANALYSIS_STATISTICS_H

#include "results/records.h"

void sort_numbers(double *values, size_t count);

// The value with `share` of the others below it; 0 if there are none. Reorders `values`.
double quantile(double *values, size_t count, double share);

// Fills in the figures from `times`, less the skipped ones, by nccl-tests' definitions.
void spread_summarise(struct spread *spread);

#endif
