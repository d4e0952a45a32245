#include "tests/unit/test_workload.h"

#include <math.h>

#define TP2 "HYBRID_TRANSFORMER model_parallel_NPU_group: 2 "
#define ROW "a -1 10 ALLGATHER 1 20 REDUCESCATTER 2 30 ALLREDUCE 3 100\n"
#define ONE_ROW "\n1\n" ROW
#define TWO_ROWS "\n2\n" ROW "b -1 40 ALLTOALL_EP 4 50 NONE 0 60 ALLGATHER_DP_EP 6 100\n"
#define FORWARD(call) TP2 "\n1\na -1 1 " call " 1 NONE 0 1 NONE 0 1\n"
#define EIGHT PARAMS(.ranks = 8)
#define ROW_PLAN "all_gather TP 1; reduce_scatter TP 2; all_reduce DP 3 &"

TEST(groups_follow_megatrons_order)
{
    struct grid grid = {.ranks = 72, .tp = 2, .ep = 3, .dp = 12, .pp = 3};
    for (int rank = 0; rank < grid.ranks; rank++) {
        int t = rank % 2, e = rank / 2 % 3, d = rank / 6 % 4, p = rank / 24;
        const int expected[GROUP_KIND_COUNT] = {
            [GROUP_TP] = e + 3 * (d + 4 * p),
            [GROUP_DP] = t + 2 * p,
            [GROUP_EP] = t + 2 * (d + 4 * p),
            [GROUP_DP_EP] = t + 2 * (e + 3 * p),
            [GROUP_PP] = rank % 24,
            [GROUP_EP_TP] = d + 4 * p,
            [GROUP_EMBEDDING] = p == 1 ? NOBODY : rank % 24,
        };
        for (enum group_kind kind = 0; kind < GROUP_KIND_COUNT; kind++) {
            assert_int_equal(grid_group_of(&grid, kind, rank), expected[kind]);
            assert_true(expected[kind] < grid_group_count(&grid, kind));
        }
        assert_int_equal(grid_stage_of(&grid, rank), p);
    }
}

TEST(rows_run_forward_and_then_backward)
{
    const char *plan = "all_gather TP 1; alltoall EP 4; all_gather DP_EP 6 &; "
                       "reduce_scatter TP 2; all_reduce DP 3 &";
    assert_plan(TP2 "ep: 2" TWO_ROWS, EIGHT, plan);
    assert_plan(TP2 "expert_parallel_npu_group: 2" TWO_ROWS, EIGHT, plan);
    assert_plan(TP2 TWO_ROWS, PARAMS(.ranks = 8, .ep = 2), plan);
    assert_plan(FORWARD("BROADCAST 38654705664"), EIGHT, "broadcast TP 38654705664");
}

TEST(spelling_and_spacing_do_not_matter)
{
    assert_plan(FORWARD("ALLREDUCE\u00a08"), EIGHT, "all_reduce TP 8");
    assert_plan("\r\n hybrid_transformer\tPP_COMM 8.0 model_parallel_npu_group:2 \r\n\r 1 \r"
                "a\t-1  10 AllGather 1 20 reducescatter 2 30 ALLREDUCE 3 100 \r\n\t",
                EIGHT, ROW_PLAN);
}

TEST(skipped_collectives_keep_their_compute_time)
{
    struct workload workload = parsed(TP2 "ep: 1" TWO_ROWS, EIGHT);
    const double nanoseconds[] = {10, 100 + 40 + 50 + 60, 100 + 20, 100 + 30, 100};
    assert_int_equal(workload.count, COUNT_OF(nanoseconds));
    for (size_t i = 0; i < workload.count; i++)
        assert_true(fabs(1e9 * workload.actions[i].compute_seconds - nanoseconds[i]) < 1e-6);
    assert_int_equal(workload.skipped, 1);
    workload_free(&workload);
    assert_note(TP2 TWO_ROWS, EIGHT, "1 collective (line 4) skipped: each EP group has one rank");
    const char *odd = TP2 "colour: 3\n1\na -1 1 ALLGATHER 0 1 NONE 5 1 ALLREDUCE 1 1";
    assert_note(odd, EIGHT, "skipped: the size is 0");
    assert_note(odd, EIGHT, "the keyword is NONE");
    assert_note(odd, EIGHT, "unknown key 'colour'");
}

TEST(policies_choose_the_groups)
{
    assert_plan("MICRO" ONE_ROW, EIGHT, "all_gather ALL 1; reduce_scatter ALL 2; all_reduce ALL 3");
    assert_plan("DATA" ONE_ROW, EIGHT, "all_reduce DP 3 &");
    assert_plan("MODEL" ONE_ROW, EIGHT, "all_gather TP 1; reduce_scatter TP 2");
    assert_plan("DISTRIBUTED_INFERENCE" ONE_ROW, EIGHT, "all_gather TP 1");
    assert_plan(TP2 "mode: 1" ONE_ROW, EIGHT, "all_gather TP 1");
    assert_refused("HYBRID_DLRM" ONE_ROW, EIGHT, "w:1: policy HYBRID_DLRM cannot be replayed");
    assert_refused("\nDear reader", EIGHT, "w:2: unknown policy 'Dear'");
    assert_refused(" \n", EIGHT, "w:1: the file is empty");
}

TEST(checkpoints_redo_forward_work)
{
    assert_plan(TP2 "ep: 2 checkpoints: 1 0 checkpoint_initiates: 1 1" TWO_ROWS, EIGHT,
                "all_gather TP 1; alltoall EP 4; all_gather TP 1; alltoall EP 4; "
                "all_gather DP_EP 6 &; reduce_scatter TP 2; all_reduce DP 3 &");
    assert_refused(TP2 "checkpoints: 2 0 ga: 1" ONE_ROW, EIGHT, "announces 2 rows, but lists 1");
    assert_refused(TP2 "checkpoints: 1 1" ONE_ROW, EIGHT, "names row 1, but the file has 1");
    assert_refused(TP2 "checkpoint_initiates: 1 0" ONE_ROW, EIGHT, "has no checkpoint");
}

TEST(pipeline_messages_are_optional)
{
    const char *text = TP2 "pp: 2 ga: 2 pp_comm: 9" TWO_ROWS;
    assert_plan(text, PARAMS(.ranks = 4, .pipeline = true),
                "all_gather TP 1; sendrecv PP 9 +1; sendrecv PP 9 +1; sendrecv PP 9 -1; "
                "reduce_scatter TP 2; sendrecv PP 9 -1");
    assert_note(text, PARAMS(.ranks = 4, .pipeline = true), "adds 2 transfers of 9 B");
    assert_note(text, EIGHT, "left out; --pipeline adds them");
    assert_note(TP2 "pp: 2" ONE_ROW, EIGHT, "needs a pp_comm");
}

TEST(the_grid_must_fit_the_ranks)
{
    const char *big = TP2 "ep: 16 pp: 4 all_gpus: 512" ONE_ROW;
    assert_refused(big, EIGHT, "w:1: the file is for 512 GPUs, but the run has 8 ranks");
    assert_refused(big, EIGHT, "fit it with --rescale --ep 2 --pp 1");
    assert_refused(big, PARAMS(.ranks = 4, .rescale = true), "= 8 does not divide 4 ranks");
    assert_refused(big, PARAMS(.ranks = 8, .rescale = true), "ep 16 does not divide dp 1");
    assert_refused(big, PARAMS(.ep = 2), "the file has ep 16, but --ep is 2");
    assert_refused(TP2 ONE_ROW, PARAMS(.ranks = 0), "--ranks");
    assert_note(big, PARAMS(.ranks = 8, .rescale = true, .ep = 2, .pp = 1),
                "512 GPUs (dp 64) to 8 ranks (dp 4)");
    assert_plan(big, PARAMS(.ranks = 0), ROW_PLAN);
}

TEST(sizes_scale_but_never_vanish)
{
    struct workload_params params = {.ranks = 8, .size_scale = 0.25};
    assert_plan(FORWARD("ALLREDUCE 1"), &params, "all_reduce TP 1");
    assert_note(FORWARD("ALLREDUCE 4096"), &params, "from 4 KiB to 1 KiB");
    params.size_scale = 1e15;
    assert_refused(FORWARD("ALLREDUCE 4096"), &params, "lower --size-scale");
}

TEST(mistakes_name_their_line)
{
    static const char *const cases[][2] = {
        {TP2 "\n2\n" ROW, "w:2: the file declares 2 rows, but holds 1"},
        {TP2 ONE_ROW ROW, "w:2: the file declares 1 row, but holds 2"},
        {TP2, "w:1: the file ends here"},
        {TP2 "\n" ROW, "w:2: the row count is 'a -1"},
        {TP2 "ep: 1 ep: 1" ONE_ROW, "w:1: the header gives ep twice"},
        {TP2 "4" ONE_ROW, "w:1: the header's value 4 has no key"},
        {TP2 "ga: 0" ONE_ROW, "w:1: ga is 0; it must be from 1"},
        {TP2 "mode: 2" ONE_ROW, "w:1: mode is 2"},
        {FORWARD("ALLREDUCE"), "w:3: the row has 11 fields, not 12"},
        {FORWARD("ALLREDUCEALLTOALL 8"), "w:3: unknown keyword 'ALLREDUCEALLTOALL' in column 4"},
        {FORWARD("ALLREDUCE -8"), "w:3: column 5 (size) is -8"},
        {FORWARD("ALLREDUCE 1.5"), "w:3: column 5 (size) is '1.5'"},
        {FORWARD("ALLREDUCE 512.000"), "in plain digits"},
        {FORWARD("ALLREDUCE 6.4E+09"), "in plain digits"},
        {FORWARD("ALLREDUCE 99999999999999999999"), "it must be from 0 to"},
        {FORWARD("ALLREDUCE 0"), "nothing is left to run: the step needs"},
        {FORWARD("ALLTOALL_EP 8"), "w:3: nothing is left to run: on 8 ranks"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], EIGHT, cases[i][1]);
}

TEST(a_step_has_a_limit)
{
    assert_refused(TP2 "pp: 2 ga: 600000 pp_comm: 9" ONE_ROW, PARAMS(.ranks = 4, .pipeline = true),
                   "more than 1000000 actions");
    char *text = text_format(TP2 "checkpoints: 1 0 checkpoint_initiates: 1500");
    for (int row = 0; row < 1500; row++)
        text_append(&text, " %d", row);
    text_append(&text, "\n1500\n");
    for (int row = 0; row < 1500; row++)
        text_append(&text, ROW);
    assert_refused(text, EIGHT, "the checkpoints redo 1125750 rows");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_follow_megatrons_order),
        cmocka_unit_test(rows_run_forward_and_then_backward),
        cmocka_unit_test(spelling_and_spacing_do_not_matter),
        cmocka_unit_test(skipped_collectives_keep_their_compute_time),
        cmocka_unit_test(policies_choose_the_groups),
        cmocka_unit_test(checkpoints_redo_forward_work),
        cmocka_unit_test(pipeline_messages_are_optional),
        cmocka_unit_test(the_grid_must_fit_the_ranks),
        cmocka_unit_test(sizes_scale_but_never_vanish),
        cmocka_unit_test(mistakes_name_their_line),
        cmocka_unit_test(a_step_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
