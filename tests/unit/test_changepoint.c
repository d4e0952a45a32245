#include "tests/unit/unit.h"

#include <math.h>

#include "stats/changepoint.h"

enum { WEEK = 604800, KEPT = 8 };

struct noise {
    double white;
    double tails, dips;    // shares of samples with five times the noise, and 10-60% low
    double wander, memory; // of an AR(1) process
};

// A synthetic series, and what the detector made of it.
struct series {
    struct changepoint level;
    struct noise noise;
    uint64_t random;
    double t, window, swing;
    struct change changes[KEPT];
    double seen_at[KEPT];
    int count, lost_for, longest_loss;
};

static struct series series_new(struct noise noise, uint64_t seed)
{
    return (struct series){
        .level = changepoint_new(0.1), .noise = noise, .random = seed * 7919, .window = 1};
}

static double uniform(struct series *series)
{
    return ((double)next_random(&series->random) + 0.5) / 2147483648.0;
}

static double normal(struct series *series)
{
    double radius = sqrt(-2 * log(uniform(series)));
    return radius * cos(6.283185307179586 * uniform(series));
}

static double noisy(struct series *series, double value)
{
    const struct noise *noise = &series->noise;
    double white = noise->white * normal(series);
    white *= uniform(series) < noise->tails ? 5 : 1;
    if (noise->wander > 0)
        series->swing = noise->memory * series->swing +
                        sqrt(1 - noise->memory * noise->memory) * noise->wander * normal(series);
    if (uniform(series) < noise->dips)
        value *= 0.4 + uniform(series) / 2;
    return fmax(0, value * (1 + white + series->swing));
}

static void slide(struct series *series, double from, double to, int samples)
{
    for (int i = 0; i < samples; i++) {
        double value = noisy(series, 40 * (from + (to - from) * i / samples));
        struct change change = changepoint_add(&series->level, series->t, value);
        if (change.kind != CHANGE_NONE && series->count++ < KEPT) {
            series->changes[series->count - 1] = change;
            series->seen_at[series->count - 1] = series->t;
        }
        series->lost_for = changepoint_is_lost(&series->level) ? series->lost_for + 1 : 0;
        if (series->lost_for > series->longest_loss)
            series->longest_loss = series->lost_for;
        series->t += series->window;
    }
}

static void hold(struct series *series, double share, int samples)
{
    slide(series, share, share, samples);
}

static void assert_change(const struct series *series, int index, enum change_kind kind, double to)
{
    assert_int_equal(series->changes[index].kind, kind);
    assert_float_equal(series->changes[index].to, to, 0.035);
}

TEST(the_baseline_is_learnt_from_four_samples_without_the_warm_up)
{
    struct series series = series_new((struct noise){0}, 1);
    hold(&series, 0.3, 1);
    hold(&series, 1, 2);
    assert_true(changepoint_baseline(&series.level) == 0 && changepoint_share(&series.level) == 1);
    hold(&series, 1, 1);
    assert_true(changepoint_baseline(&series.level) == 40);
    hold(&series, 0.5, 2);
    assert_int_equal(series.count, 1);
    assert_change(&series, 0, CHANGE_STEP_DOWN, 0.5);
}

TEST(steps_and_recoveries_are_reported_once_and_at_once)
{
    static const double shares[] = {1, 0.85, 0.5, 0.8, 1};
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct series series = series_new((struct noise){.white = 0.01}, seed);
        hold(&series, 1, seed == 1 ? WEEK : 20 * (int)seed);
        for (int i = 0; i < 4; i++) {
            double began = series.t, blend = uniform(&series);
            hold(&series, blend * shares[i] + (1 - blend) * shares[i + 1], 1);
            hold(&series, shares[i + 1], 10 * (int)seed);
            assert_int_equal(series.count, i + 1);
            assert_change(&series, i, i < 2 ? CHANGE_STEP_DOWN : CHANGE_RECOVERED, shares[i + 1]);
            assert_in_range(series.changes[i].t - began, 0, 1);
            assert_in_range(series.seen_at[i] - began, 1, 2);
            assert_int_equal(series.changes[i].is_partial, i == 2);
            assert_int_equal(changepoint_is_lost(&series.level), i < 3);
            assert_true(i == 3 || changepoint_lost_since(&series.level) == series.changes[0].t);
        }
    }
}

TEST(a_stall_is_no_step_and_a_dead_link_is_one)
{
    struct series series = series_new((struct noise){.white = 0.01}, 1);
    for (int i = 0; i < 100; i++) {
        hold(&series, 1, 300);
        hold(&series, i / 100.0, 1);
    }
    hold(&series, 1, 300);
    assert_int_equal(series.count, 0);
    hold(&series, 0, 1000);
    hold(&series, 1, 2);
    assert_int_equal(series.count, 2);
    assert_false(changepoint_is_lost(&series.level));
}

TEST(a_clean_week_has_no_lasting_loss)
{
    static const struct noise noises[] = {{.white = 0.04},
                                          {.white = 0.15},
                                          {.white = 0.05, .tails = 0.05},
                                          {.white = 0.02, .dips = 0.1},
                                          {.white = 0.01, .wander = 0.05, .memory = 0.9},
                                          {.white = 0.02, .wander = 0.03, .memory = 0.99}};
    for (size_t i = 0; i < COUNT_OF(noises); i++) {
        struct series series = series_new(noises[i], 1);
        hold(&series, 1, WEEK);
        assert_in_range(series.longest_loss, 0, 9);
    }
}

TEST(a_loss_hidden_in_noise_is_found_later)
{
    struct series series = series_new((struct noise){.white = 0.15}, 1);
    hold(&series, 1, 2000);
    hold(&series, 0.8, 300);
    assert_true(changepoint_is_lost(&series.level));
    assert_float_equal(changepoint_lost_since(&series.level), 2000, 20);
}

TEST(an_early_fall_does_not_become_the_baseline)
{
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct series series = series_new((struct noise){.white = 0.04}, seed);
        hold(&series, 1, 5);
        hold(&series, 0.3, 3);
        assert_true(changepoint_is_lost(&series.level));
    }
}

TEST(a_level_at_the_tolerance_does_not_flap)
{
    for (int percent = 1; percent <= 5; percent += 2) {
        struct series series = series_new((struct noise){.white = percent / 100.0}, 1);
        hold(&series, 1, 1000);
        hold(&series, 0.9, 50000);
        assert_in_range(series.count, 0, 1);
    }
}

TEST(drift_is_told_from_a_step_at_any_pace)
{
    static const struct {
        int samples;
        double window;
    } rates[] = {{120, 10}, {1200, 1}, {5 * 86400, 1}};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        struct series series = series_new((struct noise){.white = 0.01}, 1);
        series.window = rates[i].window;
        hold(&series, 1, 300);
        double began = series.t;
        slide(&series, 1, 0.88, rates[i].samples);
        hold(&series, 0.88, 30);
        assert_int_equal(series.count, 1);
        assert_change(&series, 0, CHANGE_DRIFT, 0.9);
        assert_float_equal(series.changes[0].t, began, (series.t - began) / 5);
        slide(&series, 0.88, 0.76, 1200);
        assert_int_equal(series.count, 2);
        assert_change(&series, 1, CHANGE_DRIFT, 0.79);
        slide(&series, 0.76, 1, 2400);
        assert_int_equal(series.count, 4);
        assert_false(changepoint_is_lost(&series.level));
    }
}

TEST(only_a_long_rise_raises_the_baseline)
{
    struct series series = series_new((struct noise){.white = 0.01}, 1);
    for (int samples = 20; samples <= 500; samples *= 5) {
        hold(&series, 1, samples / 2);
        hold(&series, 1.3, samples);
        hold(&series, 1, samples);
    }
    assert_float_equal(changepoint_baseline(&series.level), 40, 1);
    hold(&series, 1.3, 3000);
    assert_float_equal(changepoint_baseline(&series.level), 52, 1);
    assert_int_equal(series.count, 0);
}

// Of 200 healthy soaks of ten minutes, so many may have an event.
TEST(young_series_raise_few_false_alarms)
{
    static const struct {
        struct noise noise;
        int most;
    } cases[] = {{{.white = 0.08}, 0},
                 {{.white = 0.15}, 2},
                 {{.white = 0.02, .dips = 0.01}, 6},
                 {{.white = 0.01, .wander = 0.05, .memory = 0.9}, 2},
                 {{.white = 0.03, .wander = 0.08, .memory = 0.95}, 20}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int alarms = 0;
        for (uint64_t seed = 1; seed <= 200; seed++) {
            struct series series = series_new(cases[i].noise, seed);
            hold(&series, 1, 600);
            alarms += series.count > 0;
        }
        assert_in_range(alarms, 0, cases[i].most);
    }
}

TEST(frequent_dips_are_no_fall_to_the_same_level)
{
    for (uint64_t seed = 1; seed <= 200; seed++) {
        struct series series = series_new((struct noise){.white = 0.03, .dips = 0.2}, seed);
        hold(&series, 1, 600);
        assert_true(series.changes[0].to < 0.9);
    }
}

TEST(swings_do_not_hide_an_early_fall_to_half)
{
    struct series series = series_new((struct noise){.white = 0.02}, 1);
    for (int i = 0; i < 30; i++)
        hold(&series, (i < 20 ? 1 : 0.5) * (1 + 0.12 * sin(0.7 * i)), 1);
    assert_true(changepoint_is_lost(&series.level));
}

// Of 100 falls to `share`, so many must be seen within so many samples.
TEST(falls_are_seen_soon_in_noise)
{
    static const struct {
        struct noise noise;
        double share;
        int healthy, within, least;
    } cases[] = {{{.white = 0.05}, 0.85, 600, 10, 92},
                 {{.white = 0.15}, 0.8, 600, 40, 85},
                 {{.white = 0.08}, 0.5, 20, 3, 75},
                 {{.white = 0.05, .tails = 0.05}, 0.8, 600, 6, 85},
                 {{.white = 0.01, .wander = 0.05, .memory = 0.9}, 0.7, 100, 5, 78}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int seen = 0;
        for (uint64_t seed = 1; seed <= 100; seed++) {
            struct series series = series_new(cases[i].noise, seed);
            hold(&series, 1, cases[i].healthy);
            hold(&series, cases[i].share, cases[i].within);
            seen += changepoint_is_lost(&series.level);
        }
        assert_in_range(seen, cases[i].least, 100);
    }
}

static int samples_to_see(struct series *series, double share)
{
    int samples = 0;
    for (; samples < 100 && !changepoint_is_lost(&series->level); samples++)
        hold(series, share, 1);
    return samples;
}

TEST(usual_dips_delay_an_alarm_until_they_are_forgotten)
{
    static const int cases[][3] = {{2, 20, 2}, {4, 20, 5}, {20, 7000, 3}, {20, 12000, 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct series series = series_new((struct noise){0}, 1);
        for (int dip = 0; dip < cases[i][0]; dip++) {
            hold(&series, 1, 40);
            hold(&series, 0.5, 1);
        }
        hold(&series, 1, cases[i][1]);
        assert_int_equal(samples_to_see(&series, 0.5), cases[i][2]);
    }
}

TEST(noise_that_has_ended_is_forgotten_in_a_few_hundred_samples)
{
    struct series series = series_new((struct noise){.white = 0.15}, 1);
    hold(&series, 1, 3000);
    series.noise.white = 0;
    hold(&series, 1, 256);
    assert_in_range(samples_to_see(&series, 0.85), 5, 8);
}

TEST(an_outlier_moves_the_level_no_more_than_noise_can)
{
    struct series series = series_new((struct noise){.white = 0.05}, 1);
    hold(&series, 1, 500);
    double before = changepoint_share(&series.level);
    hold(&series, 0, 1);
    assert_float_equal(before - changepoint_share(&series.level), 0.01, 0.003);
}

TEST(a_new_level_settles_in_its_first_minute)
{
    for (int first = 24; first <= 48; first += 24) {
        struct series series = series_new((struct noise){0}, 1);
        hold(&series, 1, 1000);
        hold(&series, 0.5, first);
        hold(&series, 0.54, 500);
        hold(&series, 1, 2);
        assert_float_equal(series.changes[1].from, first < 32 ? 0.54 : 0.5, 0.005);
    }
}

TEST(a_small_rise_right_after_an_early_fall_is_seen)
{
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct series series = series_new((struct noise){.white = 0.02}, seed);
        hold(&series, 1, 6);
        hold(&series, 0.26, 2 + (int)seed % 3);
        hold(&series, 0.26 + 0.14 * uniform(&series), 1);
        hold(&series, 0.4, 12);
        assert_int_equal(series.count, 2);
        assert_change(&series, 1, CHANGE_RECOVERED, 0.4);
    }
}

TEST(a_loss_ends_well_above_its_settled_level)
{
    struct series series = series_new((struct noise){0}, 1);
    hold(&series, 1, 1000);
    hold(&series, 0.88, 100);
    hold(&series, 0.915, 500);
    assert_int_equal(series.count, 1);
    hold(&series, 0.93, 20);
    assert_false(changepoint_is_lost(&series.level));
}

TEST(the_baseline_is_the_median_of_three_minutes_or_128_samples)
{
    static const struct {
        double window;
        int first;
        double baseline;
    } cases[] = {{1, 50, 39}, {1, 80, 40}, {5, 14, 39}, {5, 24, 40}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct series series = series_new((struct noise){0}, 1);
        series.window = cases[i].window;
        hold(&series, 1, cases[i].first);
        hold(&series, 39.0 / 40, 300);
        assert_float_equal(changepoint_baseline(&series.level), cases[i].baseline, 0.01);
    }
}

TEST(a_rise_becomes_the_baseline_after_a_quarter_of_an_hour)
{
    struct series series = series_new((struct noise){0}, 1);
    hold(&series, 1, 200);
    hold(&series, 1.04, 16);
    assert_float_equal(changepoint_share(&series.level), 1.026, 0.004);
    hold(&series, 1.04, 800);
    assert_true(changepoint_baseline(&series.level) == 40);
    hold(&series, 1.04, 1100);
    assert_float_equal(changepoint_baseline(&series.level), 41.6, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_baseline_is_learnt_from_four_samples_without_the_warm_up),
        cmocka_unit_test(steps_and_recoveries_are_reported_once_and_at_once),
        cmocka_unit_test(a_stall_is_no_step_and_a_dead_link_is_one),
        cmocka_unit_test(a_clean_week_has_no_lasting_loss),
        cmocka_unit_test(a_loss_hidden_in_noise_is_found_later),
        cmocka_unit_test(an_early_fall_does_not_become_the_baseline),
        cmocka_unit_test(a_level_at_the_tolerance_does_not_flap),
        cmocka_unit_test(drift_is_told_from_a_step_at_any_pace),
        cmocka_unit_test(only_a_long_rise_raises_the_baseline),
        cmocka_unit_test(young_series_raise_few_false_alarms),
        cmocka_unit_test(a_small_rise_right_after_an_early_fall_is_seen),
        cmocka_unit_test(swings_do_not_hide_an_early_fall_to_half),
        cmocka_unit_test(noise_that_has_ended_is_forgotten_in_a_few_hundred_samples),
        cmocka_unit_test(an_outlier_moves_the_level_no_more_than_noise_can),
        cmocka_unit_test(a_new_level_settles_in_its_first_minute),
        cmocka_unit_test(frequent_dips_are_no_fall_to_the_same_level),
        cmocka_unit_test(falls_are_seen_soon_in_noise),
        cmocka_unit_test(usual_dips_delay_an_alarm_until_they_are_forgotten),
        cmocka_unit_test(a_loss_ends_well_above_its_settled_level),
        cmocka_unit_test(the_baseline_is_the_median_of_three_minutes_or_128_samples),
        cmocka_unit_test(a_rise_becomes_the_baseline_after_a_quarter_of_an_hour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
