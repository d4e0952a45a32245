#include "tests/unit/unit.h"

#include <math.h>

#include "stats/histogram.h"
#include "stats/quantile.h"

TEST(few_samples_are_exact)
{
    struct histogram histogram = {0};
    assert_true(histogram_quantile(&histogram, 0.5) == 0);
    histogram_add(&histogram, 1.234e-5);
    assert_true(histogram_quantile(&histogram, 0) == 1.234e-5);
    assert_true(histogram_quantile(&histogram, 0.99) == 1.234e-5);
    histogram_add(&histogram, 3);
    assert_true(histogram_quantile(&histogram, 0.5) == 1.234e-5);
    assert_true(histogram_quantile(&histogram, 0.51) == 3);
}

TEST(quantiles_are_close_from_nanoseconds_to_hours)
{
    enum { COUNT = 604800 };
    struct histogram histogram = {0};
    double *times = NEW(double, COUNT);
    uint64_t random = 1;
    for (int i = 0; i < COUNT; i++) {
        times[i] = 1e-8 * pow(3e12, (double)next_random(&random) / 2147483648.0);
        histogram_add(&histogram, times[i]);
    }
    sort_numbers(times, COUNT);
    for (int permille = 1; permille <= 1000; permille++) {
        double exact = times[(COUNT * permille + 999) / 1000 - 1];
        assert_true(fabs(histogram_quantile(&histogram, permille / 1000.0) / exact - 1) < 0.004);
    }
    free(times);
}

TEST(clearing_leaves_nothing_even_of_times_out_of_range)
{
    static const struct histogram empty;
    static const double times[] = {1, 0, -1, NAN, 1e-30, 1e9, INFINITY};
    struct histogram histogram = {0};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        histogram_add(&histogram, times[i]);
    assert_true(fabs(histogram_quantile(&histogram, 0.7) - 1) < 0.004);
    histogram_clear(&histogram);
    assert_memory_equal(&histogram, &empty, sizeof empty);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_samples_are_exact),
        cmocka_unit_test(quantiles_are_close_from_nanoseconds_to_hours),
        cmocka_unit_test(clearing_leaves_nothing_even_of_times_out_of_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
