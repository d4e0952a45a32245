#include "tests/unit/unit.h"

#include "modes/sweep/ladder_analysis.h"

enum { ROWS = 6 };

// Groups of 2, 4 and 8 of 8 hosts at two sizes, all at 40 GB/s.
static void healthy(struct ladder_row *rows, int level)
{
    for (int i = 0; i < ROWS; i++)
        rows[i] = (struct ladder_row){.collective = "all_reduce",
                                      .service_level = level,
                                      .hosts = 2 << i / 2,
                                      .crossing = 1,
                                      .groups = 4 >> i / 2,
                                      .size = (size_t)1 << (29 + i % 2),
                                      .alone = {39, 40, 41},
                                      .together = {38, 39, 41},
                                      .slowest = "n[3-4]"};
}

static void run_at(struct ladder_row *row, double busbw)
{
    row->alone = row->together = (struct extremes){busbw, busbw, busbw};
}

static void assert_kinds(const struct ladder_row *rows, size_t count, const char *expected)
{
    size_t found;
    struct finding *findings = ladder_explain(rows, count, &found);
    char *kinds = text_format("%s", "");
    for (size_t i = 0; i < found; i++) {
        text_append(&kinds, "%s%s", i ? " " : "", findings[i].name);
        finding_free(&findings[i]);
    }
    free(findings);
    assert_text(kinds, expected);
}

TEST(a_flat_ladder_needs_no_explanation)
{
    struct ladder_row rows[ROWS];
    healthy(rows, NOBODY);
    run_at(&rows[4], 10);
    assert_kinds(rows, ROWS, "");
    assert_kinds(NULL, 0, "");
    run_at(&rows[5], 22);
    rows[1].crossing = 0.53; // an alltoall
    assert_kinds(rows, ROWS, "");
}

TEST(each_cause_of_a_loss_is_told_from_the_others)
{
    struct ladder_row rows[ROWS];
    healthy(rows, NOBODY);
    run_at(&rows[4], 30);
    run_at(&rows[5], 30);
    assert_kinds(rows, ROWS, "loss_at_scale");
    run_at(&rows[4], 20);
    assert_kinds(rows, ROWS, "message_too_small");
    rows[3].together.median = 25;
    assert_kinds(rows, ROWS, "shared_uplinks");
    rows[3].together.median = 40;
    rows[1].alone.min = rows[3].alone.min = 30;
    assert_kinds(rows, ROWS, "slow_group");
}

TEST(a_slow_group_is_a_fault_only_where_its_routes_cannot_explain_it)
{
    static const struct {
        double busbw;
        size_t size;
        enum severity severity;
    } cases[] = {
        {20, 1 << 30, SEVERITY_FAULT}, {32, 1 << 30, SEVERITY_DOUBT}, {20, 8, SEVERITY_DOUBT}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ladder_row rows[ROWS];
        healthy(rows, NOBODY);
        rows[1].alone.min = cases[i].busbw;
        rows[1].size = cases[i].size;
        size_t found;
        struct finding *findings = ladder_explain(rows, ROWS, &found);
        assert_int_equal(found, 1);
        assert_int_equal(findings->severity, cases[i].severity);
        finding_free(findings);
        free(findings);
    }
}

TEST(a_better_service_level_is_pointed_out)
{
    struct ladder_row rows[2 * ROWS];
    healthy(rows, 0);
    healthy(rows + ROWS, 1);
    assert_kinds(rows, COUNT_OF(rows), "");
    run_at(&rows[2 * ROWS - 1], 50);
    assert_kinds(rows, COUNT_OF(rows), "service_level");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flat_ladder_needs_no_explanation),
        cmocka_unit_test(each_cause_of_a_loss_is_told_from_the_others),
        cmocka_unit_test(a_slow_group_is_a_fault_only_where_its_routes_cannot_explain_it),
        cmocka_unit_test(a_better_service_level_is_pointed_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
