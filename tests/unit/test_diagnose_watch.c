// Seeded properties of the watch for faults that come and go.
#include "tests/unit/diagnose_cases.h"

// A round takes 0.3 s, so 33 of them are ten seconds.
TEST(a_host_that_stalls_or_slows_for_one_second_in_ten_is_named_alone)
{
    struct model model;
    EACH_CASE (hosts, seed) {
        if (hosts < 4)
            continue;
        make(&model, hosts, 1, seed);
        model.cluster.watch_seconds = WATCH_SECONDS;
        model.odd = 2;
        model.odd_period = 33;
        model.odd_rounds = seed % 4 > 1 ? 2 : 4;
        model.odd_stall = seed % 4 > 1 ? 0.5 : 0;
        expect(&model, text_format("slow_host n2"));
    }
}

TEST(an_unknown_uplink_that_flaps_puts_no_host_out_of_service)
{
    struct model model;
    for (size_t seed = 0; seed < SEEDS; seed++) {
        model_make(&model, 7 + (int)seed, 1, 2 + (int)(seed % 2), false, seed);
        model.cluster.watch_seconds = WATCH_SECONDS;
        model.odd_leaf = 1;
        model.odd_period = 33;
        model.odd_rounds = 12;
        expect_no_exclusion(&model);
    }
}

TEST(one_of_three_hosts_that_stalls_rarely_is_named)
{
    struct model model;
    make(&model, 3, 1, 0);
    model.cluster.watch_seconds = WATCH_SECONDS;
    model.odd = 2;
    model.odd_period = 34;
    model.odd_phase = 24;
    model.odd_rounds = 1;
    model.odd_stall = 2;
    expect(&model, text_format("slow_host n2"));
}

TEST(a_pair_that_stalls_in_the_matrix_is_followed_up)
{
    struct model model;
    make(&model, 16, 1, 0);
    model.cluster.watch_seconds = WATCH_SECONDS;
    model.odd = 2;
    model.odd_peer = 11;
    model.odd_period = 20;
    model.odd_rounds = 19;
    model.odd_stall = 2;
    expect(&model, text_format("slow_link n2 n11"));
}

TEST(a_stall_in_the_watch_counts_as_the_longest)
{
    struct model model;
    make(&model, 8, 1, 0);
    model.cluster.watch_seconds = WATCH_SECONDS;
    model.odd_period = 1000;
    model.odd_rounds = 1;
    model.odd_phase = 1000 - 25;
    model.odd_stall = 20;
    struct diagnosis diagnosis = model_blame(&model, NULL);
    assert_float_equal(diagnosis.longest_stall, 20, 1e-6);
    diagnosis_free(&diagnosis);
    model_free(&model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_that_stalls_or_slows_for_one_second_in_ten_is_named_alone),
        cmocka_unit_test(an_unknown_uplink_that_flaps_puts_no_host_out_of_service),
        cmocka_unit_test(one_of_three_hosts_that_stalls_rarely_is_named),
        cmocka_unit_test(a_pair_that_stalls_in_the_matrix_is_followed_up),
        cmocka_unit_test(a_stall_in_the_watch_counts_as_the_longest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
