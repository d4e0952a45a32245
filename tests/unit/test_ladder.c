#include "tests/unit/unit.h"

#include "modes/sweep/ladder_analysis.h"

enum { RUNGS = 6 };

// Groups of 2, 4 and 8 of 8 hosts at two sizes, all at 40 GB/s.
static void healthy(struct rung *rungs, int level)
{
    for (int i = 0; i < RUNGS; i++)
        rungs[i] = (struct rung){.collective = "all_reduce",
                                 .service_level = level,
                                 .hosts = 2 << i / 2,
                                 .crossing = 1,
                                 .groups = 4 >> i / 2,
                                 .size = (size_t)1 << (29 + i % 2),
                                 .alone = {39, 40, 41},
                                 .together = {38, 39, 41},
                                 .slowest = "n[3-4]"};
}

static void run_at(struct rung *rung, double busbw)
{
    rung->alone = rung->together = (struct extremes){busbw, busbw, busbw};
}

static void assert_kinds(const struct rung *rungs, size_t count, const char *expected)
{
    size_t found;
    struct finding *findings = ladder_explain(rungs, count, &found);
    char *kinds = text_format("%s", "");
    for (size_t i = 0; i < found; i++) {
        text_append(&kinds, "%s%s", i ? " " : "", findings[i].kind);
        finding_free(&findings[i]);
    }
    free(findings);
    assert_text(kinds, expected);
}

TEST(a_flat_ladder_needs_no_explanation)
{
    struct rung rungs[RUNGS];
    healthy(rungs, NOBODY);
    run_at(&rungs[4], 10);
    assert_kinds(rungs, RUNGS, "");
    assert_kinds(NULL, 0, "");
    run_at(&rungs[5], 22);
    rungs[1].crossing = 0.53; // an alltoall
    assert_kinds(rungs, RUNGS, "");
}

TEST(each_cause_of_a_loss_is_told_from_the_others)
{
    struct rung rungs[RUNGS];
    healthy(rungs, NOBODY);
    run_at(&rungs[4], 30);
    run_at(&rungs[5], 30);
    assert_kinds(rungs, RUNGS, "loss_at_scale");
    run_at(&rungs[4], 20);
    assert_kinds(rungs, RUNGS, "message_too_small");
    rungs[3].together.median = 25;
    assert_kinds(rungs, RUNGS, "shared_uplinks");
    rungs[3].together.median = 40;
    rungs[1].alone.least = rungs[3].alone.least = 30;
    assert_kinds(rungs, RUNGS, "slow_group");
}

TEST(a_better_service_level_is_pointed_out)
{
    struct rung rungs[2 * RUNGS];
    healthy(rungs, 0);
    healthy(rungs + RUNGS, 1);
    assert_kinds(rungs, COUNT_OF(rungs), "");
    run_at(&rungs[2 * RUNGS - 1], 50);
    assert_kinds(rungs, COUNT_OF(rungs), "service_level");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flat_ladder_needs_no_explanation),
        cmocka_unit_test(each_cause_of_a_loss_is_told_from_the_others),
        cmocka_unit_test(a_better_service_level_is_pointed_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
