#include "tests/unit/test_workload.h"

#define HEADER "comm_type,comm_group,comm_group_size,msg_size,dst,additional\n"
#define END "CommType.epoch_end,None,None,0,None,\n"
#define CALL(type, group, ranks, size)                                                             \
    "CommType." #type ",CommGroup." #group "," #ranks "," #size ",None,\n"
#define SEND(way, size) "CommType.isend,CommGroup.pp_group,1," #size ",None,send_" #way "\n"
#define RECV(way, size) "CommType.irecv,CommGroup.pp_group,1," #size ",None,recv_" #way "\n"
#define STEP(rows) HEADER END rows END
#define TP(size) CALL(all_reduce, tp_group, 2, size)
#define DP CALL(all_gather_into_tensor, dp_group, 4, 9)
#define BANNER "[rank0 ~ rank7]\n"
#define STAGES(first, second)                                                                      \
    "[ pp_stage0: [rank0, rank1] ]\n" STEP(first) "[ pp_stage1: [rank2, rank3] ]\n" STEP(second)
#define OWN PARAMS(.ranks = 0)

TEST(the_first_step_after_the_set_up_runs)
{
    const char *text = BANNER HEADER TP(1) END TP(2) DP CALL(barrier, all, None, 0)
        CALL(computation, None, None, ((2 3)(3 4))) END TP(3) END;
    assert_plan(text, OWN, "all_reduce TP 2; all_gather DP 9; all_reduce ALL 4");
    assert_note(text, OWN, "1 set-up row (line 3)");
    assert_note(text, OWN, "1 row (line 10) of further steps");
    assert_note(text, OWN, "1 computation row (line 8)");
    assert_note(HEADER DP, OWN, "no epoch_end closes the step");
}

TEST(a_spreadsheet_may_save_the_file)
{
    assert_plan("sep=;\r\n\"[rank0 ~ rank7]\";;\r\n\"MSG_SIZE\";Comm_Type; comm_group;stage;;\r\n"
                ";;;;\r\n\"8\"; commtype.ALL_TO_ALL ;\"CommGroup.dp_group\";\"a;b\";;\r\n",
                OWN, "alltoall DP 8");
}

static void assert_grid(const char *text, const struct workload_params *params,
                        const char *expected)
{
    struct workload workload = parsed(text, params);
    struct grid grid = workload.grid;
    assert_text(text_format("tp %d ep %d dp %d pp %d", grid.tp, grid.ep, grid.dp, grid.pp),
                expected);
    workload_free(&workload);
}

TEST(the_grid_comes_from_the_file_and_the_terms)
{
    assert_grid(STEP(TP(1) DP), OWN, "tp 2 ep 1 dp 4 pp 1");
    assert_grid(BANNER STEP(DP), OWN, "tp 2 ep 1 dp 4 pp 1");
    assert_grid(BANNER STEP(DP), PARAMS(.pp = 2), "tp 1 ep 1 dp 4 pp 2");
    assert_grid("[rank0 ~ rank15]\n" STEP(TP(1) DP), OWN, "tp 2 ep 1 dp 4 pp 2");
    assert_grid(STEP(DP CALL(all_reduce, ep_dp_group, 2, 1)), OWN, "tp 1 ep 2 dp 4 pp 1");
    assert_grid(STEP(CALL(all_reduce, tp_group, None, 1)), PARAMS(.ranks = 8, .tp = 4),
                "tp 4 ep 1 dp 2 pp 1");
    assert_grid(BANNER STEP(TP(1) DP), PARAMS(.ranks = 4, .rescale = true), "tp 2 ep 1 dp 2 pp 1");
    assert_refused(BANNER STEP(TP(1)), PARAMS(.tp = 4), "the file has tp 2, but --tp is 4");
    assert_refused(BANNER STEP(TP(1)), PARAMS(.ranks = 4), "w:1: the file is for 8 GPUs");
}

TEST(a_root_stays_in_its_group)
{
    const char *text = STEP("reduce,dp_group,4,8,3,\n");
    assert_plan(text, OWN, "reduce DP 8 +3");
    assert_plan(text, PARAMS(.ranks = 2, .rescale = true), "reduce DP 8 +1");
    assert_refused(STEP("reduce,dp_group,4,8,4,\n"), OWN, "w:3: dst is 4, but the group has 4");
}

TEST(stages_are_woven_into_one_list)
{
#define TIE CALL(all_reduce, embedding_group, 2, 7)
    const char *text = STAGES(TP(1) SEND(next, 2) SEND(next, 3) RECV(next, 4) TIE,
                              RECV(prev, 2) TP(5) SEND(prev, 4) RECV(prev, 3) TIE);
    assert_plan(text, OWN,
                "0:all_reduce TP 1; 0:sendrecv PP 2 +1; 1:all_reduce TP 5; 0:sendrecv PP 3 +1; "
                "1:sendrecv PP 4 -1; all_reduce EMBEDDING 7");
    assert_plan(text, PARAMS(.ranks = 2, .rescale = true, .pp = 1), "0:all_reduce TP 5");
    assert_refused(text, PARAMS(.ranks = 8, .rescale = true, .pp = 4), "2 stages, but --pp is 4");
    assert_note(STAGES(RECV(prev, 1) TP(1), TP(1)), OWN, "there is no stage on that side");
}

TEST(one_list_serves_all_stages)
{
    assert_plan(STEP(RECV(prev, 1) SEND(next, 2) RECV(next, 3) SEND(prev, 4)),
                PARAMS(.ranks = 4, .pp = 2), "sendrecv PP 2 +1; sendrecv PP 3 -1");
}

TEST(mistakes_name_their_line)
{
    static const char *const cases[][2] = {
        {DP, "w:1: this row has no header"},
        {"comm_type,comm_group\n", "w:1: the header has no msg_size column"},
        {"comm_type,msg_size,msg_size\n", "w:1: columns 2 and 3 are both msg_size"},
        {HEADER "all_reduce,all,2\n", "w:2: the row has 3 fields, but the header has 6"},
        {HEADER "all_reduce,all,2,1,024,None,x\n", "w:2: the row has 7 fields"},
        {HEADER CALL(gossip, all, 2, 1), "w:2: unknown comm_type 'CommType.gossip'"},
        {HEADER CALL(reduce, cp_group, 2, 1), "w:2: unknown comm_group 'CommGroup.cp_group'"},
        {HEADER TP(None), "w:2: msg_size is 'None'"},
        {HEADER SEND(up, 1), "w:2: additional is 'send_up'; write send_next or send_prev"},
        {HEADER TP(1) CALL(reduce, tp_group, 4, 1), "w:3: tp_group has 4 ranks here, but 2 on"},
        {"[rank0 ~ rank11]\n" STEP(TP(1) DP), "w:1: the file is for 12 GPUs, but tp 2 x dp 4"},
        {HEADER TP(1) CALL(reduce, dp_group, 1000000, 1), "is more than 1048576 ranks"},
        {HEADER DP CALL(reduce, ep_dp_group, 3, 1), "w:3: comm_group_size is 3, but"},
        {"[ranks]\n" HEADER, "w:1: the banner needs ranks"},
        {"[ pp_stage1: [rank0] ]\n" HEADER, "w:1: the banner is for stage 1, but stage 0 is next"},
        {HEADER DP "[ pp_stage1: [rank0] ]\n", "w:3: the rows above belong to no stage"},
        {HEADER DP END, "w:3: nothing is left to run: the rows before the first epoch_end"},
        {BANNER HEADER, "nothing is left to run"},
        {STAGES(SEND(next, 1), RECV(prev, 2)), "w:4: msg_size is 1, but its counterpart on line 9"},
        {STAGES(RECV(next, 1) TP(1) SEND(next, 1), RECV(prev, 1) TP(1) SEND(prev, 1)),
         "w:4: the schedule cannot complete: stage 0"},
        {STAGES(TP(1), CALL(barrier, all, None, 0)), "w:9: the schedule cannot complete: stage 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], OWN, cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_step_after_the_set_up_runs),
        cmocka_unit_test(a_spreadsheet_may_save_the_file),
        cmocka_unit_test(the_grid_comes_from_the_file_and_the_terms),
        cmocka_unit_test(a_root_stays_in_its_group),
        cmocka_unit_test(stages_are_woven_into_one_list),
        cmocka_unit_test(one_list_serves_all_stages),
        cmocka_unit_test(mistakes_name_their_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
