// What like curves reach at each size, and which of them lag behind by more than their scatter.
// doc/report.md states the rule.
#ifndef REPORT_NORMS_H
#define REPORT_NORMS_H

#include "base/numbers.h"
#include "report/like_curves.h"

struct norm {
    size_t size;
    double log_time; // that the best quarter reaches
    double limit;    // how far from it noise can put a curve, in log time
    double floor;    // the least such limit
};

struct norms {
    struct norm *each; // by size; only where two or more curves have a time
    size_t count;
};

// Free `each`.
struct norms norms_of(const struct like_curves *like);

// The loss, as a share, that healthy launches may show at a size which takes this long.
double least_telling_loss(size_t size, double time_us);
// The deviation of the densest half of `sorted`, whatever the others do.
double densest_half_deviation(const double *sorted, size_t count);

// Too few to be a norm of their own.
static inline bool are_few(size_t some, size_t all)
{
    return some == 1 || 4 * some <= all;
}

// Logs round a low busbw away.
static inline bool point_has_exact_busbw(const struct point *point)
{
    return point->size >= MIB && point->busbw >= 0.1;
}

// What one run's curves show. Zeroed is nothing.
struct lag {
    enum severity severity; // a fault, a doubt, or unstated
    const struct curve *curve;
    const struct point *point; // where it is worst
    double gap;                // there, in log time

    const char *collective; // of the last curve, whose other placement can confirm it
    size_t slow_at_end;     // sizes in a row, over the curves of that collective
    size_t dip_size;        // where one of those had two gross losses in a row; or 0
};

// A `sign` of -1 looks for a lead instead.
void lag_add(struct lag *lag, const struct curve *curve, const struct norms *norms, double sign);

#endif
