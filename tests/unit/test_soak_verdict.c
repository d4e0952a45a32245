// Whole soaks of one load, through the scheduler and the checks, on a clock of the test's own.
#include <math.h>

#include "modes/soak/scheduler.h"
#include "modes/soak/soak_comms.h"
#include "modes/soak/summary.h"
#include "tests/unit/unit.h"

#define USUAL 0.05 // seconds for an operation

struct course {
    double now;
    uint64_t ops, draw;
};

struct scenario {
    double (*seconds)(const struct course *course); // of the next operation
    double duration, shuffle;
    double ceiling_share;        // at the usual speed; 0 without a link rate
    bool fills_nics, is_between; // what is unusual passes between the operations
    double diagnosis_seconds, diagnosis_stall;
    enum severity diagnosed; // the gravest finding of each diagnosis
};

struct ending {
    enum status status;
    char failed[128]; // the names of the checks that did not pass
    double goodput;
    uint64_t diagnoses, stalls;
};

static double course_clock(const void *course)
{
    return ((const struct course *)course)->now;
}

static void run_step(struct scheduler *scheduler, const struct scenario *scenario,
                     struct course *course, const struct soak_request *request)
{
    struct op_sample each[MAX_OP_SAMPLES];
    for (size_t i = 0; i < request->count; i++, course->ops++) {
        double seconds = scenario->seconds(course) * (1 + 0.002 * (double)(course->ops * 7 % 5));
        each[i] = (struct op_sample){.slowest = scenario->is_between ? USUAL : seconds,
                                     .cycle = seconds + 0.005};
        course->now += each[i].cycle;
    }
    scheduler_ran(scheduler, request,
                  &(struct op_samples){each, request->count, request->count, 0});
}

static void serve(struct scheduler *scheduler, const struct scenario *scenario,
                  struct course *course)
{
    struct finding found = {.kind = FINDING_SLOW_SWITCH, .severity = scenario->diagnosed};
    for (struct soak_request request; (request = scheduler_next(scheduler)).task != TASK_STOP;) {
        course->now += request.task == TASK_DIAGNOSE ? scenario->diagnosis_seconds : 0;
        course->draw = request.task == TASK_DRAW ? request.draw : course->draw;
        if (request.task == TASK_COUNTERS)
            scheduler_counted(scheduler, &(struct counter_deltas){0}, (struct counter_totals){0},
                              0);
        else if (request.task == TASK_DIAGNOSE)
            scheduler_resume(scheduler,
                             &(struct diagnosis){.findings = &found,
                                                 .count = 1,
                                                 .longest_stall = scenario->diagnosis_stall});
        else if (request.task == TASK_DRAW)
            scheduler_resume(scheduler, NULL);
        else
            run_step(scheduler, scenario, course, &request);
    }
}

static struct ending ending_of(const struct timeline *timeline)
{
    struct ending ending = {.goodput = timeline_goodput(timeline),
                            .diagnoses = timeline->diagnoses,
                            .stalls = timeline->stall_detector.stalls};
    struct checks checks = soak_checks(timeline, true);
    struct verdict verdict = {0};
    verdict_add_checks(&verdict, &checks);
    ending.status = verdict.status;
    for (size_t i = 0, used = 0; i < checks.count; i++)
        if (checks.each[i].outcome > OUTCOME_SKIPPED)
            used += (size_t)snprintf(ending.failed + used, sizeof ending.failed - used, "%s%s",
                                     used ? ", " : "", checks.each[i].name);
    checks_free(&checks);
    return ending;
}

// Without a recorder, it prints nothing.
static struct ending soak(struct scenario scenario)
{
    struct options options = {.soak = {.duration = scenario.duration,
                                       .window = 1,
                                       .lasting = 10,
                                       .log_every = INFINITY,
                                       .shuffle_every = scenario.shuffle,
                                       .group_hosts = scenario.shuffle > 0 ? 2 : OPTION_UNSET}};
    struct load load = {.test = {collective_named("alltoall", 8)},
                        .sets_level = true,
                        .ranks = 4,
                        .smaller = {MIB / 2, USUAL / 2},
                        .fills_nics = scenario.fills_nics,
                        .ceiling = {.share = scenario.ceiling_share * USUAL,
                                    .assumes = scenario.ceiling_share > 0 ? "direct" : NULL}};
    load_resize(&load, MIB);
    struct load_set load_set = {.plan.options = &options, .loads = &load, .count = 1};
    struct session session = {.options = &options, .backend = &(struct backend){.name = "none"}};
    struct course course = {0};
    struct scheduler *scheduler = scheduler_start(&(struct soak_setup){
        &session, &load_set, &(struct criteria){0}, true, course_clock, &course});
    serve(scheduler, &scenario, &course);
    struct ending ending = ending_of(scheduler_timeline(scheduler));
    assert_no_error(scheduler_finish(scheduler, NULL));
    return ending;
}

static double steady(const struct course *course)
{
    (void)course;
    return USUAL;
}

static void a_steady_soak_passes_unless_it_is_too_short(void **state)
{
    (void)state;
    struct ending ending = soak((struct scenario){steady, .duration = 60});
    assert_true(ending.status == STATUS_PASS && ending.goodput > 0.99 && ending.diagnoses == 0);
    assert_int_equal(soak((struct scenario){steady, .duration = 3}).status, STATUS_INCONCLUSIVE);
    assert_string_equal(soak((struct scenario){steady, .duration = 8}).failed, "bandwidth");
}

static double out_for_11_s(const struct course *course)
{
    return course->ops == 300 ? 11 : USUAL;
}

static double out_at_once(const struct course *course)
{
    return course->ops == 1 ? 11 : USUAL;
}

static double out_for_8_s(const struct course *course)
{
    return course->ops == 300 ? 8 : USUAL;
}

static void an_outage_fails_by_its_length_or_by_its_share(void **state)
{
    (void)state;
    for (int is_between = 0; is_between < 2; is_between++) {
        struct scenario scenario = {out_for_11_s, 600, .is_between = is_between};
        assert_string_equal(soak(scenario).failed, "stalls");
        scenario.seconds = out_at_once;
        assert_string_equal(soak(scenario).failed, "stalls");
        scenario.seconds = out_for_8_s;
        assert_int_equal(soak(scenario).status, STATUS_PASS);
        scenario.duration = 40;
        struct ending ending = soak(scenario);
        assert_true(ending.status == STATUS_FAIL && fabs(ending.goodput - 0.8) < 0.01);
        assert_string_equal(ending.failed, "goodput");
    }
}

static double falls_for_6_s_in_10(const struct course *course)
{
    return fmod(course->now, 10) < 6 ? 5 * USUAL : USUAL;
}

static double falls_for_a_while(const struct course *course)
{
    return course->now > 600 && course->now < 660 ? falls_for_6_s_in_10(course) : USUAL;
}

static double falls_once(const struct course *course)
{
    return course->now < 610 ? falls_for_a_while(course) : USUAL;
}

static void repeated_falls_fail_and_are_diagnosed(void **state)
{
    (void)state;
    struct ending ending = soak((struct scenario){falls_for_6_s_in_10, .duration = 120});
    assert_true(ending.status == STATUS_FAIL && ending.diagnoses > 0);
    assert_true(fabs(ending.goodput - 0.52) < 0.03);
    ending = soak((struct scenario){falls_for_a_while, .duration = 3600});
    assert_true(ending.status == STATUS_FAIL && ending.diagnoses > 0 && ending.goodput > 0.98);
    assert_int_equal(soak((struct scenario){falls_once, .duration = 3600}).status, STATUS_PASS);
}

static double every_third_is_late(const struct course *course)
{
    return course->now > 15 && course->ops % 3 == 0 ? USUAL + 0.4 : USUAL;
}

static double every_third_is_always_a_little_late(const struct course *course)
{
    return course->ops % 3 == 0 ? 2 * USUAL : USUAL;
}

static double most_are_late(const struct course *course)
{
    return course->now > 15 && course->ops % 3 != 0 ? USUAL + 0.4 : USUAL;
}

static void delays_fail_however_few_operations_they_hit(void **state)
{
    (void)state;
    struct ending ending = soak((struct scenario){every_third_is_late, .duration = 60});
    assert_true(ending.status == STATUS_FAIL && fabs(ending.goodput - 0.47) < 0.03);
    ending = soak((struct scenario){every_third_is_always_a_little_late, .duration = 60});
    assert_int_equal(ending.status, STATUS_FAIL);
    ending = soak((struct scenario){most_are_late, 60, .is_between = true});
    assert_true(ending.status == STATUS_FAIL && ending.goodput < 0.45);
}

static void the_starting_level_is_held_to_the_ceiling(void **state)
{
    (void)state;
    struct scenario scenario = {steady, 30, .ceiling_share = 0.95};
    struct ending ending = soak(scenario);
    assert_true(ending.status == STATUS_PASS && ending.diagnoses == 0);
    scenario.ceiling_share = 0.25;
    ending = soak(scenario);
    assert_true(ending.status == STATUS_PASS && ending.diagnoses == 1);
    scenario.diagnosed = SEVERITY_DOUBT;
    assert_int_equal(soak(scenario).status, STATUS_INCONCLUSIVE);
    scenario.diagnosed = SEVERITY_FAULT;
    assert_string_equal(soak(scenario).failed, "diagnose, alltoall ceiling");
    scenario.ceiling_share = 0.7;
    assert_string_equal(soak(scenario).failed, "diagnose");
    scenario = (struct scenario){steady, 30, .ceiling_share = 0.25, .fills_nics = true};
    assert_string_equal(soak(scenario).failed, "alltoall ceiling");
}

static double halved_after_20_s(const struct course *course)
{
    return course->now > 20 ? 2 * USUAL : USUAL;
}

static void a_long_diagnosis_does_not_stand_in_for_the_soak(void **state)
{
    (void)state;
    struct scenario scenario = {halved_after_20_s, 60, .ceiling_share = 0.8,
                                .diagnosis_seconds = 100};
    assert_int_equal(soak(scenario).status, STATUS_FAIL);
    scenario.seconds = steady;
    assert_int_equal(soak(scenario).status, STATUS_PASS);
    scenario.diagnosis_stall = 11;
    assert_string_equal(soak(scenario).failed, "stalls");
}

static double later_draws_have_longer_routes(const struct course *course)
{
    return course->draw < 6 ? USUAL : 4 * USUAL;
}

static double all_slow_down_between_draws(const struct course *course)
{
    static bool has_slowed;
    has_slowed |= course->draw == 3;
    return has_slowed ? 1.3 * USUAL : USUAL;
}

static void a_draw_is_compared_with_itself(void **state)
{
    (void)state;
    struct ending ending =
        soak((struct scenario){later_draws_have_longer_routes, 600, .shuffle = 20});
    assert_true(ending.status == STATUS_PASS && ending.goodput > 0.99 && ending.stalls == 0);
    ending = soak((struct scenario){all_slow_down_between_draws, 600, .shuffle = 20});
    assert_int_equal(ending.status, STATUS_FAIL);
}

static void a_spell_of_lost_time_is_reported_and_one_stall_is_none(void **state)
{
    (void)state;
    struct events events = {0};
    struct load_set none = {0};
    struct trend trend = trend_new(&none, &events, 0.1, 10);
    struct lossy_spell spell = {0};
    spell_add(&spell, &trend, 0.1, &(struct work){.seconds = 9}, 0);
    for (int t = 0; t < 100; t++)
        spell_add(&spell, &trend, 0.1, &(struct work){.seconds = 1, .done = 1}, t);
    assert_true(events.waiting_count == 0 && !trend.wants_diagnosis);
    for (int t = 0; t < 30; t++)
        spell_add(&spell, &trend, 0.1, &(struct work){.seconds = 1, .done = t % 4 ? 0.2 : 1}, t);
    assert_true(events.waiting_count == 2 && trend.wants_diagnosis);
    assert_string_equal(events.waiting[0].name, "lost_time");
    assert_string_equal(events.waiting[1].name, "lasting_loss");
    for (size_t i = 0; i < events.waiting_count; i++)
        finding_free(&events.waiting[i]);
    free(events.waiting);
    trend_free(&trend);
}

static enum outcome judged(double limit, double goodput, double margin)
{
    struct checks checks = {0};
    enum outcome outcome =
        criterion_judge_goodput(
            &(struct criterion){CRITERION_LOSS, (char[]){"loss"}, .limit = limit},
            &(struct soak_record){.goodput = goodput, .goodput_margin = margin}, &checks)
            ->outcome;
    checks_free(&checks);
    return outcome;
}

static void goodput_fails_only_beyond_its_margin(void **state)
{
    (void)state;
    assert_int_equal(judged(10, 0.91, 0.05), OUTCOME_PASS);
    assert_int_equal(judged(10, 0.87, 0.05), OUTCOME_INCONCLUSIVE);
    assert_int_equal(judged(10, 0.87, 0.01), OUTCOME_FAIL);
    assert_int_equal(judged(10, NAN, NAN), OUTCOME_INCONCLUSIVE);
    assert_int_equal(judged(100, NAN, NAN), OUTCOME_SKIPPED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_soak_passes_unless_it_is_too_short),
        cmocka_unit_test(an_outage_fails_by_its_length_or_by_its_share),
        cmocka_unit_test(repeated_falls_fail_and_are_diagnosed),
        cmocka_unit_test(delays_fail_however_few_operations_they_hit),
        cmocka_unit_test(the_starting_level_is_held_to_the_ceiling),
        cmocka_unit_test(a_long_diagnosis_does_not_stand_in_for_the_soak),
        cmocka_unit_test(a_draw_is_compared_with_itself),
        cmocka_unit_test(a_spell_of_lost_time_is_reported_and_one_stall_is_none),
        cmocka_unit_test(goodput_fails_only_beyond_its_margin)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
