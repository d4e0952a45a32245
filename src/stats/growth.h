// Whether a speed has yet to reach its plateau as the size grows.
#ifndef STATS_GROWTH_H
#define STATS_GROWTH_H

#include <math.h>
#include <stdbool.h>

// More than 5% for each doubling. Both are ratios of the larger size's figure to the smaller's.
static inline bool is_still_rising(double speed_ratio, double size_ratio)
{
    return size_ratio > 1 && speed_ratio > pow(1.05, log2(size_ratio));
}

#endif
