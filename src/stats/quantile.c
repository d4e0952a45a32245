#include "stats/quantile.h"

#include <math.h>
#include <stdlib.h>

int compare_integers(const void *left, const void *right)
{
    int a = *(const int *)left, b = *(const int *)right;
    return (a > b) - (a < b);
}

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

size_t nearest_rank(size_t count, double share)
{
    // The slack keeps a product such as 0.07 * 100 from rounding up a whole rank.
    return (size_t)fmax(1, ceil(share * (double)count * (1 - 1e-14)));
}
