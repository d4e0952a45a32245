#include "stats/histogram.h"

#include <math.h>
#include <string.h>

#include "stats/quantile.h"

// A double's exponent and leading mantissa bits already are a log-linear bucket number.
enum {
    SHIFT = 52 - HISTOGRAM_BITS,
    FIRST = (1023 + HISTOGRAM_LOWEST_POWER) << HISTOGRAM_BITS,
    BUCKETS = HISTOGRAM_POWERS << HISTOGRAM_BITS
};

static size_t bucket_of(double seconds)
{
    uint64_t bits;
    memcpy(&bits, &seconds, sizeof bits);
    bits >>= SHIFT;
    if (bits < FIRST)
        return 0;
    return bits - FIRST < BUCKETS ? bits - FIRST : BUCKETS - 1;
}

static double middle_of(size_t bucket)
{
    uint64_t bits = (uint64_t)(bucket + FIRST) << SHIFT | (uint64_t)1 << (SHIFT - 1);
    double seconds;
    memcpy(&seconds, &bits, sizeof seconds);
    return seconds;
}

void histogram_add(struct histogram *histogram, double seconds)
{
    seconds = seconds > 0 ? seconds : 0;
    if (histogram->count == 0 || seconds < histogram->min)
        histogram->min = seconds;
    if (seconds > histogram->max)
        histogram->max = seconds;
    histogram->count++;
    histogram->sum += seconds;
    histogram->buckets[bucket_of(seconds)]++;
}

void histogram_clear(struct histogram *histogram)
{
    size_t first = bucket_of(histogram->min), used = bucket_of(histogram->max) - first + 1;
    memset(histogram->buckets + first, 0, used * sizeof *histogram->buckets);
    histogram->count = 0;
    histogram->sum = histogram->min = histogram->max = 0;
}

double histogram_quantile(const struct histogram *histogram, double share)
{
    size_t rank = nearest_rank(histogram->count, share);
    if (rank <= 1)
        return histogram->min;
    if (rank >= histogram->count)
        return histogram->max;
    size_t bucket = bucket_of(histogram->min);
    for (uint64_t seen = histogram->buckets[bucket]; seen < rank;)
        seen += histogram->buckets[++bucket];
    return fmin(fmax(middle_of(bucket), histogram->min), histogram->max);
}
