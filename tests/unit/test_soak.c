// The soak's own logic: stalls, absentees, draws of groups, durations, and trends over loads.
#include "base/units.h"
#include "harness/measure/op_sample.h"
#include "modes/soak/bandwidth_trend.h"
#include "modes/soak/soak_comms.h"
#include "modes/soak/stalls.h"
#include "stats/outliers.h"
#include "tests/unit/unit.h"

static double jitter(uint64_t *seed)
{
    *seed = hash_add(*seed, 1);
    return (double)(*seed % 1000) / 1000;
}

// Returns the stalls in `count` operations of about `cycle` seconds.
static int feed(struct outliers *outliers, int count, double cycle, int straggler,
                struct stall *last)
{
    uint64_t seed = 1;
    int stalls = 0;
    for (int i = 0; i < count; i++) {
        struct stall stall;
        double excess = outliers_excess(outliers, cycle * (1 + 0.1 * jitter(&seed)));
        if (outliers_stall(outliers, i, excess, straggler, &stall) && !stall_is_stretch(&stall)) {
            *last = stall;
            stalls++;
        }
    }
    return stalls;
}

static void a_lone_slow_operation_is_a_stall_and_a_slow_stretch_is_none(void **state)
{
    (void)state;
    struct outliers outliers = {0};
    struct stall stall = {0};
    assert_int_equal(feed(&outliers, 100000, 0.03, NOBODY, &stall), 0);
    assert_int_equal(
        feed(&outliers, 1, 0.33, NOBODY, &stall) + feed(&outliers, 9, 0.03, NOBODY, &stall), 1);
    assert_true(stall.seconds > 0.29 && stall.seconds < 0.34 && stall.rank == NOBODY);
    assert_int_equal(feed(&outliers, 1, 0.33, 5, &stall), 1);
    assert_int_equal(stall.rank, 5);
    assert_int_equal(
        feed(&outliers, 50, 0.33, NOBODY, &stall) + feed(&outliers, 50, 0.03, NOBODY, &stall), 0);
}

static void a_spike_stands_out_from_the_scatter(void **state)
{
    (void)state;
    struct outliers outliers = {0};
    uint64_t seed = 2;
    for (int i = 0; i < 100000; i++)
        assert_true(outliers_spike(&outliers, 20e-6 * (1 + jitter(&seed))) == 0);
    assert_true(outliers_spike(&outliers, 2e-3) > 1.9e-3);
}

static void only_a_rank_that_alone_was_away_is_named(void **state)
{
    (void)state;
    assert_int_equal(op_sample_straggler(&(struct op_sample){.asleep = {0.3, 0.01, 4}}, 0.3), 4);
    assert_int_equal(op_sample_straggler(&(struct op_sample){.off_cpu = {0.3, 0.01, 2}}, 0.3), 2);
    assert_int_equal(op_sample_straggler(&(struct op_sample){.asleep = {0.3, 0.29, 4}}, 0.3),
                     NOBODY);
    assert_int_equal(op_sample_straggler(&(struct op_sample){.asleep = {0.01, 0, 4}}, 0.3), NOBODY);
    assert_int_equal(op_sample_straggler(&(struct op_sample){.off_cpu = {0.3, 0.15, 2}}, 0.3),
                     NOBODY);
}

static void draws_bring_all_hosts_together_in_full_groups(void **state)
{
    (void)state;
    enum { HOSTS = 14 };
    bool met[HOSTS][HOSTS] = {0};
    for (uint64_t draw = 0; draw < 60; draw++) {
        int *groups = draw_groups(hash_add(7, draw), HOSTS, 4), sizes[3] = {0};
        for (int a = 0; a < HOSTS; a++) {
            sizes[groups[a]]++;
            for (int b = 0; b < HOSTS; b++)
                met[a][b] |= groups[a] == groups[b];
        }
        assert_true(sizes[0] == 5 && sizes[1] == 5 && sizes[2] == 4);
        free(groups);
    }
    assert_null(memchr(met, 0, sizeof met));
}

static void durations_parse_as_people_type_them(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double seconds;
    } good[] = {{"90", 90},      {"250ms", 0.25},    {"1.5H", 5400},        {"2 days", 172800},
                {"1h30m", 5400}, {"01:00:05", 3605}, {"3-00:00:00", 259200}};
    static const char *const bad[] = {"",      "h",       "1x",  "1h30", "-1s",
                                      "10:30", "1:2:3:4", "nan", "1-2"};
    double seconds;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_true(parse_duration(good[i].text, &seconds) && seconds == good[i].seconds);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse_duration(bad[i], &seconds));
}

struct bench {
    struct options options;
    struct load loads[4];
    struct load_set load_set;
    struct events events;
    struct trend trend;
    double t;
    uint64_t seed;
};

static int set_up(void **state)
{
    struct bench *bench = *state = NEW(struct bench, 1);
    bench->load_set =
        (struct load_set){.plan.options = &bench->options, .loads = bench->loads, .count = 4};
    for (size_t i = 0; i < 4; i++)
        bench->loads[i] = (struct load){.test = {collectives[i], .bytes = MIB}, .sets_level = true};
    bench->trend = trend_new(&bench->load_set, &bench->events, 0.1, 10);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    for (size_t i = 0; i < bench->events.waiting_count; i++)
        finding_free(&bench->events.waiting[i]);
    free(bench->events.waiting);
    trend_free(&bench->trend);
    free(bench);
    return 0;
}

static void run_windows(struct bench *bench, int count, double first_load, double others)
{
    for (int window = 0; window < count; window++) {
        for (size_t i = 0; i < 4; i++)
            trend_add(&bench->trend, i,
                      (1 + 0.02 * jitter(&bench->seed)) / (i ? others : first_load));
        bench->t++;
        trend_close_window(&bench->trend, bench->t, bench->t + 1);
    }
}

static void assert_events(const struct bench *bench, const char *expected)
{
    char *kinds = text_format("%s", "");
    for (size_t i = 0; i < bench->events.waiting_count; i++)
        text_append(&kinds, "%s%s", i ? " " : "", bench->events.waiting[i].name);
    assert_string_equal(kinds, expected);
    free(kinds);
}

static void a_loss_counts_once_it_has_lasted(void **state)
{
    struct bench *bench = *state;
    run_windows(bench, 600, 1, 1);
    run_windows(bench, 4, 0.5, 0.5);
    assert_true(trend_is_undecided(&bench->trend));
    run_windows(bench, 60, 1, 1);
    assert_events(bench, "step_down recovered");
    assert_false(bench->trend.wants_diagnosis);
    run_windows(bench, 60, 0.5, 0.5);
    run_windows(bench, 60, 0.8, 0.8);
    assert_events(bench, "step_down recovered step_down lasting_loss recovered");
    assert_true(bench->trend.wants_diagnosis && bench->trend.lasting_losses == 1);
}

static void a_gradual_loss_is_a_drift(void **state)
{
    struct bench *bench = *state;
    run_windows(bench, 600, 1, 1);
    for (int i = 0; i < 150; i++)
        run_windows(bench, 10, 1 - 0.001 * i, 1 - 0.001 * i);
    assert_events(bench, "drift lasting_loss");
}

static void one_collective_can_be_lost_alone(void **state)
{
    struct bench *bench = *state;
    run_windows(bench, 60, 1, 1);
    run_windows(bench, 60, 0.75, 1);
    run_windows(bench, 60, 1, 1);
    assert_events(bench, "step_down lasting_loss recovered");
    assert_non_null(strstr(bench->events.waiting->message, collectives[0]->name));
}

static void a_loss_that_spreads_lasts_once(void **state)
{
    struct bench *bench = *state;
    run_windows(bench, 60, 1, 1);
    run_windows(bench, 5, 0.75, 1);
    run_windows(bench, 60, 0.5, 0.5);
    assert_events(bench, "step_down step_down lasting_loss");
}

static void a_false_alarm_in_noise_does_not_last(void **state)
{
    struct bench *bench = *state;
    for (int i = 0; i < 300; i++)
        run_windows(bench, 1, i % 2 ? 1.06 : 0.94, i % 2 ? 1.06 : 0.94);
    while (!trend_is_lost(&bench->trend))
        run_windows(bench, 1, 0.8, 0.8);
    run_windows(bench, 30, 0.905, 0.905);
    assert_int_equal(bench->trend.lasting_losses, 0);
    run_windows(bench, 30, 0.75, 0.75);
    assert_int_equal(bench->trend.lasting_losses, 1);
}

static void slow_down(struct stall_detector *stall_detector, int slow_operations)
{
    for (int i = 0; i < 100; i++) {
        double time = i >= 40 && i < 40 + slow_operations ? 1 : 0.03;
        stall_detector_add(stall_detector, 0, &(struct op_sample){.slowest = time, .cycle = time},
                           i, false);
    }
}

static void a_slow_stretch_is_a_stall_unless_it_is_a_loss(void **state)
{
    struct bench *bench = *state;
    struct stall_detector stall_detector =
        stall_detector_new(&bench->load_set, &bench->events, &bench->trend);
    run_windows(bench, 60, 1, 1);
    slow_down(&stall_detector, 8);
    run_windows(bench, 5, 1, 1);
    stall_detector_settle(&stall_detector);
    assert_true(stall_detector.longest_stall > 7);
    slow_down(&stall_detector, 60);
    run_windows(bench, 5, 0.1, 0.1);
    stall_detector_finish(&stall_detector);
    assert_events(bench, "stall step_down");
    stall_detector_free(&stall_detector);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_slow_operation_is_a_stall_and_a_slow_stretch_is_none),
        cmocka_unit_test(a_spike_stands_out_from_the_scatter),
        cmocka_unit_test(only_a_rank_that_alone_was_away_is_named),
        cmocka_unit_test(draws_bring_all_hosts_together_in_full_groups),
        cmocka_unit_test(durations_parse_as_people_type_them),
        cmocka_unit_test_setup_teardown(a_loss_counts_once_it_has_lasted, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_slow_stretch_is_a_stall_unless_it_is_a_loss, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_loss_that_spreads_lasts_once, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_gradual_loss_is_a_drift, set_up, tear_down),
        cmocka_unit_test_setup_teardown(one_collective_can_be_lost_alone, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_false_alarm_in_noise_does_not_last, set_up, tear_down)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
