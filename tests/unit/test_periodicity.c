#include "tests/unit/unit.h"

#include <math.h>

#include "stats/periodicity.h"

enum { WEEK = 604800, KEPT = 4 };

// Trains of spikes among a background. Periods and lengths are in ticks.
struct scene {
    double tick; // in seconds, or 0 for operation indices
    int periods[2];
    double missing, jumps; // shares of the periods
    bool stands_out;       // larger than the background, and from rank 3
    double background;     // share of the ticks
    double burst;          // chance that a background spike is followed by another
};

struct outcome {
    struct periodic_spike beats[KEPT];
    int count;
    int64_t first_at;
};

static double uniform(uint64_t *random)
{
    return ((double)next_random(random) + 0.5) / 2147483648.0;
}

static int64_t quiet_ticks(const struct scene *scene, uint64_t *random)
{
    if (scene->background == 0)
        return INT32_MAX;
    if (uniform(random) < scene->burst)
        return 1;
    return 1 + (int64_t)(-log(uniform(random)) / (scene->background * (1 - scene->burst)));
}

static struct outcome play(struct scene scene, int64_t ticks, uint64_t seed)
{
    struct periodicity periodicity = periodicity_new(scene.tick > 0 ? 0.02 : 0);
    struct outcome outcome = {0};
    uint64_t random = seed * 7919;
    int64_t next[3] = {[2] = quiet_ticks(&scene, &random)}, last = -1;
    for (int i = 0; i < 2; i++)
        next[i] = scene.periods[i] ? (int64_t)(uniform(&random) * scene.periods[i]) : ticks;
    for (;;) {
        int source = next[1] < next[0];
        source = next[2] < next[source] ? 2 : source;
        int64_t now = next[source];
        if (now >= ticks)
            return outcome;
        next[source] += source == 2 ? quiet_ticks(&scene, &random) : scene.periods[source];
        if (source < 2 && uniform(&random) < scene.jumps)
            next[source] += (int64_t)(uniform(&random) * scene.periods[source]);
        if (now == last || (source < 2 && uniform(&random) < scene.missing))
            continue;
        last = now;
        bool stands_out = source < 2 && scene.stands_out;
        double size = stands_out ? 20 + uniform(&random) : 1 / sqrt(uniform(&random));
        double position =
            scene.tick > 0 ? ((double)now + uniform(&random)) * scene.tick : (double)now;
        struct periodic_spike periodic;
        if (periodicity_add(&periodicity, position, size, stands_out ? 3 : -1, &periodic) &&
            outcome.count++ < KEPT) {
            outcome.beats[outcome.count - 1] = periodic;
            outcome.first_at = outcome.count == 1 ? now : outcome.first_at;
        }
    }
}

static void assert_found(struct scene scene, int within_beats)
{
    for (uint64_t seed = 1; seed <= 10; seed++) {
        int64_t period = scene.periods[0];
        struct outcome outcome = play(scene, 150 * period, seed);
        assert_int_equal(outcome.count, 1);
        double tick = scene.tick > 0 ? scene.tick : 1;
        assert_true(fabs(outcome.beats[0].period / tick - (double)period) < 0.4);
        assert_in_range(outcome.first_at / period, 5, within_beats);
        assert_int_equal(outcome.beats[0].rank, scene.stands_out ? 3 : -1);
        assert_true(!scene.stands_out || fabs(outcome.beats[0].size - 20.5) < 0.5);
    }
}

TEST(a_period_is_found_once)
{
    assert_found((struct scene){.periods = {7}}, 10);
    assert_found((struct scene){.periods = {300}}, 6);
    assert_found((struct scene){.periods = {1000}, .background = 0.002}, 10);
    assert_found((struct scene){.periods = {50000}, .background = 0.0001}, 8);
}

TEST(a_period_is_found_in_time)
{
    static const int seconds[] = {10, 60, 300};
    for (size_t i = 0; i < COUNT_OF(seconds); i++)
        assert_found(
            (struct scene){.tick = 0.02, .periods = {50 * seconds[i]}, .background = 0.001}, 12);
}

TEST(missing_beats_jumps_and_background_only_delay_it)
{
    struct scene scene = {.periods = {300}, .background = 0.05, .burst = 0.7};
    assert_found(scene, 30);
    scene.stands_out = true;
    assert_found(scene, 10);
    scene.missing = 0.3;
    scene.jumps = 0.03;
    assert_found(scene, 50);
}

TEST(two_periods_are_both_found)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct scene scene = {.periods = {300, 1000}, .missing = 0.1, .background = 0.005};
        struct outcome outcome = play(scene, 200000, seed);
        assert_int_equal(outcome.count, 2);
        assert_true(outcome.beats[0].period * outcome.beats[1].period == 300 * 1000);
    }
}

TEST(a_week_of_random_spikes_has_no_period)
{
    static const struct scene scenes[] = {{.background = 0.05},
                                          {.background = 0.05, .burst = 0.9},
                                          {.background = 0.5, .burst = 0.999},
                                          {.background = 0.002, .tick = 0.02},
                                          {.background = 0.005, .burst = 0.8, .tick = 0.02}};
    for (size_t i = 0; i < COUNT_OF(scenes); i++)
        assert_int_equal(play(scenes[i], (int64_t)WEEK * (scenes[i].tick > 0 ? 50 : 5), 1).count,
                         0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_period_is_found_once),
        cmocka_unit_test(a_period_is_found_in_time),
        cmocka_unit_test(missing_beats_jumps_and_background_only_delay_it),
        cmocka_unit_test(two_periods_are_both_found),
        cmocka_unit_test(a_week_of_random_spikes_has_no_period),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
