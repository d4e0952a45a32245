// The interval of a median covers the truth as often as it claims, also when sampling stops early.
#include <math.h>

#include "base/numbers.h"
#include "stats/interval.h"
#include "stats/quantile.h"
#include "tests/unit/unit.h"

static double gauss(uint64_t *seed)
{
    double sum = 0;
    for (int i = 0; i < 12; i++) {
        *seed = hash_add(*seed, 1);
        sum += (double)(*seed >> 11) * 0x1p-53;
    }
    return sum - 6;
}

// The true median is 1. `memory` is how alike neighbouring samples are.
static double coverage(double noise, double memory, double *mean_samples)
{
    enum { TRIALS = 400, MOST = 320 };
    uint64_t seed = 5;
    double covered = 0;
    *mean_samples = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double times[MOST], state = gauss(&seed);
        for (size_t i = 0; i < MOST; i++) {
            state = memory * state + sqrt(1 - memory * memory) * gauss(&seed);
            times[i] = exp(noise * state);
        }
        size_t count = INTERVAL_BLOCKS;
        while (count < MOST && median_interval(times, count) > 0.01)
            count *= 2;
        double interval = median_interval(times, count);
        covered += fabs(quantile(times, count, 0.5) - 1) <= interval;
        *mean_samples += (double)count / TRIALS;
    }
    return covered / TRIALS;
}

static void the_interval_is_honest(void **state)
{
    (void)state;
    double quiet = 0, noisy = 0, samples = 0;
    assert_true(coverage(0.002, 0, &quiet) >= 0.95 && coverage(0.03, 0, &noisy) >= 0.95);
    assert_true(quiet < 11 && noisy > 80);
    assert_true(coverage(0.01, 0, &samples) >= 0.95 && coverage(0.05, 0.8, &samples) >= 0.95);
}

static void a_change_of_pace_widens_it(void **state)
{
    (void)state;
    double times[1000];
    for (size_t i = 0; i < COUNT_OF(times); i++)
        times[i] = i < 600 ? 1 : 2;
    assert_true(median_interval(times, 600) < 1e-9 && median_interval(times, 1000) > 0.3);
    assert_true(isinf(median_interval(times, 1)));
}

static void it_never_exceeds_what_was_seen(void **state)
{
    (void)state;
    const double times[] = {1, 40, 3, 2, 60, 2};
    assert_true(isinf(median_interval(times, 3)));
    assert_true(median_interval(times, 6) <= 60.0 / 3 - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_interval_is_honest),
                                       cmocka_unit_test(it_never_exceeds_what_was_seen),
                                       cmocka_unit_test(a_change_of_pace_widens_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
