#ifndef ANALYSIS_STATISTICS_H
#define ANALYSIS_STATISTICS_H

#include "results/records.h"

void sort_numbers(double *values, size_t count);

// Fills in the figures from `times`, less the skipped ones, by nccl-tests' definitions.
void spread_summarise(struct spread *spread);

#endif
