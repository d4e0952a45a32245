// Measures a test case again and again, until its median is known well enough.
#ifndef HARNESS_MEASURE_PRECISION_H
#define HARNESS_MEASURE_PRECISION_H

#include "harness/measure/measure.h"

struct precision {
    double target;         // a share
    double seconds;        // the budget; three samples are taken regardless
    size_t min_samples;    // if more than three
    bool keeps_iterations; // of the test case, rather than making each sample long enough
};

// What --precision and --budget ask for; a target of 0 without them.
static inline struct precision precision_asked(const struct options *options)
{
    double percent = options->precision_percent, seconds = options->precision_seconds;
    return (struct precision){.target = percent > 0 ? percent / 100 : 0,
                              .seconds = seconds > 0 ? seconds : 1};
}

// As `measure`. The outcome is the median sample, with its interval and the counts of all.
void measure_precisely(const struct session *session, struct comm *comm,
                       const struct test_case *test, const struct precision *precision,
                       struct measurement *measurement);

#endif
