// Tails of the distributions that tests of significance need.
#ifndef STATS_DISTRIBUTIONS_H
#define STATS_DISTRIBUTIONS_H

#include <stddef.h>

// The value that Student's t exceeds, either way, with probability `chance`. `freedom` is above 0.
double student_t_limit(double chance, size_t freedom);

// The chance of at least `hits` in `tries`, at `rate` each.
double binomial_tail(int hits, int tries, double rate);

// The logarithm of the chance that `drawn` of `all` include at least `hits` of the `marked`. This
// is Fisher's exact test, one-sided.
double hypergeometric_log_tail(int hits, int drawn, int marked, int all);

#endif
