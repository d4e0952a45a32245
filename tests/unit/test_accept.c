// Criteria, the plateau and the JUnit report.
#include <math.h>

#include "unit.h"

#include "criteria/criteria.h"
#include "modes/accept/plateau.h"
#include "records/output/junit.h"

static struct error *parse(struct criteria *criteria, const char *text)
{
    char *copy = text_format("%s", text);
    struct error *error = criteria_parse(criteria, copy);
    free(copy);
    return error;
}

static void assert_reads_as(const char *line, const char *expected)
{
    struct criteria criteria;
    assert_no_error(parse(&criteria, line));
    assert_int_equal(criteria.count, 1);
    assert_string_equal(criteria.each[0].text, expected);
    criteria_free(&criteria);
}

static void assert_refused(const char *text, const char *cause)
{
    struct criteria criteria;
    assert_error(parse(&criteria, text), CODE_USAGE, cause);
    criteria_free(&criteria);
}

TEST(spellings_agree)
{
    const char *expected = "all_reduce 1G busbw >= 370 GB/s";
    assert_reads_as("all_reduce 1G busbw>=370", expected);
    assert_reads_as("\r\n# a\r\n\tAllReduce\t1024 MiB  BUSBW >= 370gb/s # b\r\n", expected);
    assert_reads_as("all-reduce:\xc2\xa0 1g busbw >= 370000 MB/s", expected);
    assert_reads_as("all_to_all 64k time <= 1.5 ms", "alltoall 64K time <= 1500 us");
    assert_reads_as("HOSTS = GPU[01 - 02, 04] , a  b", "hosts gpu[01-02,04],a,b");
    assert_reads_as("nics: 8X400G", "nics 8 x 400 Gb/s");
    assert_reads_as("all_reduce_perf 1G busbw \xe2\x89\xa5 370 GBps", expected);
    assert_reads_as("all_reduce 1G busbw > 370", expected);
    assert_reads_as("gather_perf_mpi 8 time < 9 \xce\xbcs", "gather 8 time <= 9 us");
    assert_reads_as("flaps\xe2\x89\xa4 2", "flaps <= 2");
    assert_reads_as("errors < 1", "errors <= 0");
    assert_reads_as("Backend NCCL", "backend nccl");
}

TEST(mistakes_name_the_line_and_the_cause)
{
    assert_refused("hosts 4\r\n\r\nall_reduse 1G busbw >= 3", "line 3: 'all_reduse' is not");
    assert_refused("all_reduce 1G busbw <= 3", "needs '>='");
    assert_refused("all_reduce 1G time >= 3", "needs '<='");
    assert_refused("all_reduce 1G", "a collective needs");
    assert_refused("all_reduce busbw >= 3", "is not a size");
    assert_refused("all_reduce 1G busbw >= 3,5", "'3,5' is not an amount");
    assert_refused("all_reduce 1G busbw >= nan", "is not an amount");
    assert_refused("all_reduce 1G busbw >= 0", "is not an amount");
    assert_refused("all_reduce 1G time <= inf", "is not an amount");
    assert_refused("all_reduce 1G busbw >= 3 time <= 4", "is not an amount");
    assert_refused("all_reduce 1G busbw >= 400 Gb/s", "looks like bits");
    assert_refused("hosts 0", "is not a count");
    assert_refused("hosts gpu[01-", "is not a list");
    assert_refused("hosts a[0-999999999]", "more than");
    assert_refused("loss <= 0.1", "is not a share");
    assert_refused("stall <= 2", "with its unit");
    assert_refused("errors >= 1", "needs '<='");
    assert_refused("errors < 0", "can be met");
    assert_refused("all_reduce 1G busbw >= 3 Gbps", "looks like bits");
    assert_refused("gpus", "needs a value");
    assert_refused("nics 8 x fast", "is not a rate");
    assert_refused("backend gloo", "is not a back end");
    assert_refused("# nothing\n", "holds no criteria");
}

static struct result result(const char *collective, size_t size, double time_us)
{
    return (struct result){.collective = collective,
                           .type = "float",
                           .ranks = 3,
                           .size = size,
                           .time_us = time_us,
                           .time_max_us = time_us,
                           .busbw = (double)size / time_us / 1e3};
}

static struct run_facts facts_of(struct host_facts hosts[3], const struct result *results,
                                 size_t count)
{
    hosts[0] = (struct host_facts){"gpu01", 8, 8, 400};
    hosts[1] = (struct host_facts){"gpu02", 8, 8, 200};
    hosts[2] = (struct host_facts){"gpu03", 7, 8, 400};
    return (struct run_facts){.backend = "nccl",
                              .ranks = 3,
                              .hosts = hosts,
                              .host_count = 3,
                              .results = results,
                              .result_count = count};
}

// `reason` is NULL if all of `text` should hold.
static void assert_judged(const struct run_facts *facts, const char *text, const char *reason)
{
    struct criteria criteria;
    struct checks checks = {0};
    assert_no_error(parse(&criteria, text));
    criteria_judge(&criteria, facts, &checks);
    assert_int_equal(checks_count(&checks, OUTCOME_FAIL), reason != NULL);
    assert_int_equal(checks.count, criteria.count);
    char *summary = checks_summary(&checks);
    assert_contains(summary, reason ? reason : "passed");
    free(summary);
    checks_free(&checks);
    criteria_free(&criteria);
}

TEST(thresholds_hold_in_every_result_that_matches)
{
    struct host_facts hosts[3];
    struct result results[] = {result("all_reduce", 8000, 4), result("all_reduce", 8000, 8),
                               result("all_gather", 1008, 5), result("alltoall", 0, 1)};
    struct run_facts facts = facts_of(hosts, results, COUNT_OF(results));
    assert_judged(&facts, "all_reduce 8000 busbw >= 1\nall_reduce 8000 time <= 8", NULL);
    assert_judged(&facts, "all_reduce 8000 busbw >= 1.5", "measured 1 GB/s");
    assert_judged(&facts, "all_reduce 8000 time <= 7", "measured 8 us");
    assert_judged(&facts, "all_gather 1K time <= 5", NULL); // as 3 ranks round it
    assert_judged(&facts, "all_gather 2K time <= 5", "matched no measurement");
    assert_judged(&facts, "reduce 8000 time <= 50", "matched no measurement");
    assert_judged(&facts, "alltoall 8 time <= 50", "matched no measurement");
    results[0].wrong = 1;
    assert_judged(&facts, "all_reduce 8000 busbw >= 1", "wrong data");
    results[2].time_us = 0;
    assert_judged(&facts, "all_gather 1K time <= 5", "no valid time");
}

TEST(a_threshold_within_the_interval_is_open)
{
    static const struct {
        double busbw;
        enum outcome outcome;
    } cases[] = {{103, OUTCOME_PASS},
                 {101, OUTCOME_INCONCLUSIVE},
                 {99, OUTCOME_INCONCLUSIVE},
                 {97, OUTCOME_FAIL}};
    struct criteria criteria;
    assert_no_error(parse(&criteria, "all_reduce 1M busbw >= 100\nloss <= 5%\nflaps<=2"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct result result = {"all_reduce", .size = MIB, .time_us = 1, .busbw = cases[i].busbw,
                                .interval = 0.02};
        struct checks checks = {0};
        criteria_judge(&criteria, &(struct run_facts){.results = &result, .result_count = 1},
                       &checks);
        assert_int_equal(checks.each[0].outcome, cases[i].outcome);
        assert_int_equal(checks_count(&checks, OUTCOME_SKIPPED), 2);
        checks_free(&checks);
    }
    criteria_free(&criteria);
}

TEST(an_imprecise_figure_neither_fails_nor_sets_a_threshold)
{
    struct result results[] = {result("all_reduce", 8, 30), result("all_reduce", GIB, 3000)};
    struct criteria criteria;
    assert_no_error(parse(&criteria, "all_reduce 1G busbw >= 400"));
    const double intervals[] = {0.33, INFINITY, NAN};
    for (size_t i = 0; i < COUNT_OF(intervals); i++) {
        results[1].samples = 3;
        results[1].interval = intervals[i];
        struct checks checks = {0};
        criteria_judge(&criteria, &(struct run_facts){.results = results, .result_count = 2},
                       &checks);
        assert_int_equal(checks.each->outcome, OUTCOME_INCONCLUSIVE);
        checks_free(&checks);
        char *text = criteria_for_speed(&results[0], &results[1], 0.05);
        assert_true(strncmp(text, "all_reduce 8 time", 17) == 0);
        assert_non_null(strstr(text, "\n# too imprecise: all_reduce 1G busbw"));
        free(text);
    }
    criteria_free(&criteria);
}

TEST(hardware_is_compared_with_what_is_expected)
{
    struct host_facts hosts[3];
    struct run_facts facts = facts_of(hosts, NULL, 0);
    assert_judged(&facts, "backend nccl\nhosts 3\nranks 3\ngpus 7\nnics 8 x 200", NULL);
    assert_judged(&facts, "hosts GPU[01-02],gpu03.example.org", NULL);
    assert_judged(&facts, "hosts gpu[02-05]", "missing: gpu[04-05]; not expected: gpu01");
    assert_judged(&facts, "hosts 4", "the run had 3");
    assert_judged(&facts, "ranks 24", "the run had 3");
    assert_judged(&facts, "backend mpi", "the run used nccl");
    assert_judged(&facts, "gpus 8", "gpu03 has 7");
    assert_judged(&facts, "nics 9", "gpu[01-03]");
    assert_judged(&facts, "nics 8 x 400", "by: gpu02 (gpu02 has 8 x 200 Gb/s)");
}

TEST(derived_criteria_pass_a_like_run_and_fail_a_slower)
{
    struct host_facts hosts[3];
    struct result results[] = {result("all_reduce", 8, 30), result("all_reduce", GIB, 3000)};
    struct run_facts facts = facts_of(hosts, results, 2);
    char *hardware = criteria_for_hardware(&facts);
    char *speed = criteria_for_speed(&results[0], &results[1], 0.05);
    assert_judged(&facts, hardware, NULL);
    results[0].time_us *= 1.5;
    results[1].busbw *= 0.95;
    assert_judged(&facts, speed, NULL);
    results[1].busbw *= 0.9;
    assert_judged(&facts, speed, "all_reduce 1G busbw >= 324 GB/s");
    free(speed);
    free(hardware);
}

// Sizes up to the plateau or `most`, at a latency and a rate, under a ceiling of 400 GB/s.
static size_t grow_to_plateau(struct result results[20], double latency_us, double gbytes,
                              size_t max)
{
    size_t count = 0;
    for (size_t size = 64 * KIB; size <= max && !plateau_reached(results, count); size *= 2) {
        struct result next = result("all_reduce", size, latency_us + (double)size / gbytes / 1e3);
        next.ceiling = (struct ceiling){.busbw = 400, .share = next.busbw / 400, .assumes = "ring"};
        results[count++] = next;
    }
    return count;
}

TEST(growth_ends_at_the_plateau_of_fast_and_slow_links)
{
    struct result results[20];
    assert_true(results[grow_to_plateau(results, 500, 370, 8 * GIB) - 1].busbw > 360);
    size_t count = grow_to_plateau(results, 100, 0.025, 8 * GIB);
    assert_true(results[count - 1].busbw > 0.0245);
    assert_true(results[count - 1].size <= 2 * MIB);
    struct result flat[] = {result("", MIB, 100), result("", 2 * MIB, 200),
                            result("", 4 * MIB, 400)};
    assert_false(plateau_reached(flat, 3));
}

static enum outcome outcome_of(double gbytes, size_t max, bool fills_nics, bool has_threshold)
{
    struct result results[20];
    struct checks checks = {0};
    plateau_judge(results, grow_to_plateau(results, 500, gbytes, max),
                  &(struct plateau_params){0.05, 1, fills_nics, has_threshold}, &checks);
    enum outcome outcome = checks.each[0].outcome;
    checks_free(&checks);
    return outcome;
}

TEST(a_shortfall_fails_only_where_nothing_else_explains_it)
{
    assert_int_equal(outcome_of(330, 8 * GIB, true, false), OUTCOME_PASS);
    assert_int_equal(outcome_of(200, 8 * GIB, true, false), OUTCOME_FAIL);
    assert_int_equal(outcome_of(200, 8 * GIB, true, true), OUTCOME_FAIL);
    assert_int_equal(outcome_of(370, 64 * MIB, true, false), OUTCOME_INCONCLUSIVE);
    assert_int_equal(outcome_of(20, 8 * GIB, false, false), OUTCOME_INCONCLUSIVE);
    assert_int_equal(outcome_of(20, 8 * GIB, false, true), OUTCOME_SKIPPED);
}

TEST(a_shortfall_within_the_interval_is_open)
{
    struct result results[20];
    size_t count = grow_to_plateau(results, 500, 250, 8 * GIB);
    results[count - 1].interval = 0.33;
    struct checks checks = {0};
    plateau_judge(results, count, &(struct plateau_params){0.05, 1, true, false}, &checks);
    assert_int_equal(checks.each->outcome, OUTCOME_INCONCLUSIVE);
    checks_free(&checks);
}

TEST(junit_keeps_text_as_text_and_doubt_as_failure)
{
    struct checks checks = {0};
    checks_add(&checks, "a\"<b>&", OUTCOME_INCONCLUSIVE, "\x01\xef\xbf\xbf\xc3\xa9]]>");
    checks_add(&checks, "\xff", OUTCOME_PASS, "fine");
    char *text = junit_text(&checks);
    assert_contains(text, "tests=\"2\" failures=\"1\" errors=\"0\"");
    assert_contains(text, "name=\"a&#34;&#60;b&#62;&#38;\"");
    assert_contains(text, ">?"
                          "?\xc3\xa9]]&#62;</failure>");
    assert_contains(text, "name=\"?\"");
    free(text);
    checks_free(&checks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_agree),
        cmocka_unit_test(mistakes_name_the_line_and_the_cause),
        cmocka_unit_test(thresholds_hold_in_every_result_that_matches),
        cmocka_unit_test(a_threshold_within_the_interval_is_open),
        cmocka_unit_test(an_imprecise_figure_neither_fails_nor_sets_a_threshold),
        cmocka_unit_test(a_shortfall_within_the_interval_is_open),
        cmocka_unit_test(hardware_is_compared_with_what_is_expected),
        cmocka_unit_test(derived_criteria_pass_a_like_run_and_fail_a_slower),
        cmocka_unit_test(growth_ends_at_the_plateau_of_fast_and_slow_links),
        cmocka_unit_test(a_shortfall_fails_only_where_nothing_else_explains_it),
        cmocka_unit_test(junit_keeps_text_as_text_and_doubt_as_failure)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
