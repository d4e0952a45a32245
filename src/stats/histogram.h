// Quantiles of any number of durations in constant memory. A zeroed histogram is empty.
#ifndef STATS_HISTOGRAM_H
#define STATS_HISTOGRAM_H

#include <stdint.h>

// From 2^-27 s (7 ns) to 2^15 s (9 hours), with 128 buckets for each power of two.
enum { HISTOGRAM_LOWEST_POWER = -27, HISTOGRAM_POWERS = 42, HISTOGRAM_BITS = 7 };

struct histogram {
    uint64_t count;
    double sum, min, max;
    uint64_t buckets[HISTOGRAM_POWERS << HISTOGRAM_BITS];
};

void histogram_add(struct histogram *histogram, double seconds);
void histogram_clear(struct histogram *histogram);

// By nearest rank, within 0.4%; 0 if empty. The first and the last rank are exact.
double histogram_quantile(const struct histogram *histogram, double share);

#endif
