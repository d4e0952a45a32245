#include "analysis/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

static int compare_numbers(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void sort_numbers(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_numbers);
}

// Quickselect, since diagnosing asks for medians of a million values again and again.
double quantile(double *values, size_t count, double share)
{
    if (count == 0)
        return 0;
    ptrdiff_t wanted = (ptrdiff_t)(share * (double)(count - 1) + 0.5);
    for (ptrdiff_t low = 0, high = (ptrdiff_t)count - 1; low < high;) {
        double pivot = values[wanted];
        ptrdiff_t left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right) {
                double swapped = values[left];
                values[left++] = values[right];
                values[right--] = swapped;
            }
        }
        low = right < wanted ? left : low;
        high = left > wanted ? right : high;
    }
    return values[wanted];
}

static double nearest_rank(const double *sorted, size_t count, size_t percent)
{
    return sorted[(count * percent + 99) / 100 - 1];
}

void spread_summarise(struct spread *spread)
{
    size_t count = spread->count - spread->skipped;
    double *sorted = NEW(double, count), sum = 0, squares = 0;
    memcpy(sorted, spread->times + spread->skipped, count * sizeof *sorted);
    sort_numbers(sorted, count);
    for (size_t i = 0; i < count; i++)
        sum += sorted[i];
    spread->mean = sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (sorted[i] - spread->mean) * (sorted[i] - spread->mean);
    spread->deviation = sqrt(squares / (double)count);
    spread->variation_percent = spread->mean > 0 ? 100 * spread->deviation / spread->mean : 0;
    spread->min = sorted[0];
    spread->max = sorted[count - 1];
    spread->p50 = sorted[count / 2];
    spread->p95 = nearest_rank(sorted, count, 95);
    spread->p99 = nearest_rank(sorted, count, 99);
    free(sorted);
}
