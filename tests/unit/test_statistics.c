// Each statistic against printed tables, or sums small enough to do by hand.
#include "tests/unit/unit.h"

#include <math.h>

#include "stats/distributions.h"
#include "stats/growth.h"
#include "stats/majority.h"
#include "stats/quantile.h"

TEST(students_t_matches_the_tables)
{
    assert_float_equal(student_t_limit(0.01, 1), 63.657, 0.001);
    assert_float_equal(student_t_limit(0.01, 2), 9.925, 0.001);
    assert_float_equal(student_t_limit(0.01, 9), 3.250, 0.001);
    assert_float_equal(student_t_limit(0.001, 4), 8.610, 0.001);
    assert_float_equal(student_t_limit(0.05, 120), 1.980, 0.001);
}

TEST(tails_match_exact_sums)
{
    assert_float_equal(binomial_tail(8, 10, 0.5), 56.0 / 1024, 1e-7);
    assert_float_equal(binomial_tail(1, 3, 0.1), 0.271, 1e-7);
    assert_true(binomial_tail(1, 3, 0) == 0 && binomial_tail(3, 3, 1) == 1);
    // Fisher's tea tasting, and a chance that no double holds.
    assert_float_equal(exp(hypergeometric_log_tail(3, 4, 4, 8)), 17.0 / 70, 1e-7);
    assert_float_equal(hypergeometric_log_tail(1000, 1000, 1000, 2000), -1382.268, 0.001);
}

TEST(quantiles_are_members_of_the_sample)
{
    double values[] = {9, 1, 7, 3, 5};
    assert_true(quantile(values, 5, 0.5) == 5 && quantile(values, 5, 0.25) == 3);
    assert_true(quantile(values, 5, 1) == 9 && quantile(values, 0, 0.5) == 0);
    assert_int_equal(nearest_rank(100, 0.07), 7);
    assert_int_equal(nearest_rank(21, 0.95), 20);
    assert_int_equal(nearest_rank(5, 0), 1);
    assert_true(compare_integers(&(int){INT32_MIN}, &(int){1}) < 0);
}

TEST(the_vote_goes_by_weight)
{
    int leader = 0;
    double lead = 0;
    majority_vote(&leader, &lead, 1, 2);
    majority_vote(&leader, &lead, 2, 5);
    majority_vote(&leader, &lead, 1, 1);
    assert_true(leader == 2 && lead == 2);
}

TEST(rising_is_five_percent_for_each_doubling)
{
    assert_true(is_still_rising(1.06, 2) && is_still_rising(1.11, 4));
    assert_false(is_still_rising(1.04, 2) || is_still_rising(1.1, 4) || is_still_rising(2, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(students_t_matches_the_tables),
        cmocka_unit_test(tails_match_exact_sums),
        cmocka_unit_test(quantiles_are_members_of_the_sample),
        cmocka_unit_test(the_vote_goes_by_weight),
        cmocka_unit_test(rising_is_five_percent_for_each_doubling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
