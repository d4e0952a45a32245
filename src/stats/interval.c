// Neighbouring samples are alike, so that counting them all would claim too much. The medians of
// ten stretches are nearly independent, and show slow swings as well.
#include "stats/interval.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "stats/distributions.h"
#include "stats/quantile.h"

#define MISS_CHANCE 0.01 // and not 5%: the margin pays for stopping once the interval is narrow

static double interval_of_blocks(const double *times, size_t count)
{
    size_t blocks = min_size(count, INTERVAL_BLOCKS);
    if (blocks < 2)
        return INFINITY;
    double *logs = NEW(double, count), medians[INTERVAL_BLOCKS], squares = 0;
    for (size_t i = 0; i < count; i++)
        logs[i] = log(times[i]);
    for (size_t block = 0; block < blocks; block++) {
        size_t first = block * count / blocks, length = (block + 1) * count / blocks - first;
        medians[block] =
            (quantile(logs + first, length, 0.499999) + quantile(logs + first, length, 0.5)) / 2;
    }
    double middle = quantile(logs, count, 0.5);
    for (size_t block = 0; block < blocks; block++)
        squares += (medians[block] - middle) * (medians[block] - middle);
    free(logs);
    // In short stretches the medians scatter like a mean, and the overall median a quarter more.
    double widening = count < 5 * blocks ? 1.25 : 1;
    return expm1(widening * student_t_limit(MISS_CHANCE, blocks - 1) *
                 sqrt(squares / (double)(blocks * (blocks - 1))));
}

// Whatever their distribution, the median lies between the extremes of six samples 97 times in 100.
double median_interval(const double *times, size_t count)
{
    double interval = interval_of_blocks(times, count);
    if (count < INTERVAL_SURE_SAMPLES)
        return interval < 1 ? interval : INFINITY;
    double *sorted = NEW(double, count);
    memcpy(sorted, times, count * sizeof *sorted);
    sort_numbers(sorted, count);
    double median = sorted[count / 2];
    double range = fmax(sorted[count - 1] / median, median / sorted[0]) - 1;
    free(sorted);
    return fmin(interval, range);
}
