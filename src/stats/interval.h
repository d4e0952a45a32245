// How well a median is known.
#ifndef STATS_INTERVAL_H
#define STATS_INTERVAL_H

#include <stddef.h>

enum { INTERVAL_MIN_SAMPLES = 3, INTERVAL_SURE_SAMPLES = 6, INTERVAL_BLOCKS = 10 };

// The half width of a 95% confidence interval, as a share of the median. `times` are positive, and
// in the order in which they were taken. It is infinite where a few samples say nothing.
double median_interval(const double *times, size_t count);

#endif
