#include "tests/unit/unit.h"

#include "base/ranges.h"
#include "harness/watchdog/hang_analysis.h"

enum { COUNT = 8 };

// Two processes a host, all stalled in the same call.
static void all_waiting(struct peer_status peers[COUNT])
{
    for (int i = 0; i < COUNT; i++)
        peers[i] = (struct peer_status){.state = PEER_ANSWERS,
                                        .host = i / 2,
                                        .phase = 5,
                                        .advances = 3,
                                        .iteration = 7,
                                        .activity = ACTIVITY_CALLING,
                                        .stack = STACK_IN_LIBRARY};
}

static void assert_verdict(const struct peer_status *peers, enum hang_cause cause, const char *who)
{
    struct hang hang = hang_judge(peers, COUNT);
    assert_int_equal(hang.cause, cause);
    assert_text(number_ranges(hang.suspects, hang.count, 0), who);
    free(hang.suspects);
}

TEST(ranks_that_look_alike_single_out_nobody)
{
    struct peer_status w[COUNT];
    all_waiting(w);
    assert_verdict(w, HANG_UNCLEAR, "0-7");
    w[1].iteration = w[6].iteration = 6;
    assert_verdict(w, HANG_UNCLEAR, "1,6");
}

TEST(the_one_furthest_behind_is_named_unless_another_could_not_be_asked)
{
    struct peer_status w[COUNT];
    all_waiting(w);
    w[3].advances = 2;
    w[3].iteration = 99;
    assert_verdict(w, HANG_BEHIND, "3");
    w[7].state = PEER_UNKNOWN;
    assert_verdict(w, HANG_UNCLEAR, "3");
}

TEST(silence_outweighs_being_behind)
{
    struct peer_status w[COUNT];
    all_waiting(w);
    w[3].iteration = 1;
    w[5].state = PEER_FROZEN;
    assert_verdict(w, HANG_FROZEN, "5");
    w[0].state = PEER_GONE;
    assert_verdict(w, HANG_GONE, "0");
}

TEST(the_smaller_side_of_a_cut_is_the_one_cut_off)
{
    struct peer_status w[COUNT];
    all_waiting(w);
    w[6].state = w[7].state = PEER_UNREACHABLE;
    assert_verdict(w, HANG_CUT_OFF, "6-7");
    w[4].state = w[5].state = PEER_UNREACHABLE;
    assert_verdict(w, HANG_SPLIT, "4-7");
    w[2].state = w[3].state = PEER_UNREACHABLE;
    assert_verdict(w, HANG_CUT_OFF, "0-1");
}

TEST(one_broken_link_blames_no_host)
{
    struct peer_status w[COUNT];
    all_waiting(w);
    w[2].lost_next_host = true;
    w[0].iteration = 1;
    assert_verdict(w, HANG_RING, "2");
    w[4].only_through_others = w[5].only_through_others = true;
    assert_verdict(w, HANG_LINK, "4-5");
}

TEST(a_host_that_lost_one_network_is_named_unless_more_links_broke)
{
    struct peer_status w[COUNT];
    all_waiting(w);
    w[6].lost_next_host = w[0].lost_next_host = true;
    assert_verdict(w, HANG_CUT_OFF, "0-1");
    w[2].lost_next_host = true;
    assert_verdict(w, HANG_RING, "0,2,6");
}

TEST(a_stack_counts_only_where_the_library_shows_in_others)
{
    struct peer_status w[COUNT];
    all_waiting(w);
    w[4].stack = STACK_ELSEWHERE;
    w[1].iteration = 6;
    assert_verdict(w, HANG_STUCK, "4");
    all_waiting(w);
    for (int i = 0; i < COUNT; i++)
        w[i].stack = STACK_ELSEWHERE;
    assert_verdict(w, HANG_UNCLEAR, "0-7");
    w[2].stack = STACK_BLOCKED;
    assert_verdict(w, HANG_STUCK, "2");
}

TEST(a_job_in_which_someone_moves_does_not_hang)
{
    struct peer_status w[COUNT];
    all_waiting(w);
    assert_true(hang_time_left(w, COUNT) == 0);
    w[5].time_left = 4;
    assert_true(hang_time_left(w, COUNT) == 4);
    w[5].time_left = 0;
    w[0].printing = true;
    assert_true(hang_time_left(w, COUNT) > 0);
}

TEST(waiting_for_those_that_cannot_be_asked_takes_longer_to_be_a_hang)
{
    struct peer_status w[COUNT];
    all_waiting(w);
    w[7].state = PEER_UNKNOWN;
    assert_true(hang_time_left(w, COUNT) == 0);
    for (int i = 0; i < COUNT; i++) {
        w[i].activity = ACTIVITY_BARRIER;
        w[i].limit = 2;
    }
    assert_true(hang_time_left(w, COUNT) == 40);
}

TEST(a_group_hangs_although_another_moves)
{
    struct peer_status w[COUNT];
    all_waiting(w);
    for (int i = 0; i < COUNT; i++)
        w[i].group = i % 2;
    w[0].time_left = 4;
    assert_true(hang_time_left(w, COUNT) == 0);
    for (int i = 1; i < COUNT; i += 2)
        w[i].activity = ACTIVITY_BARRIER;
    assert_true(hang_time_left(w, COUNT) == 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_that_look_alike_single_out_nobody),
        cmocka_unit_test(the_one_furthest_behind_is_named_unless_another_could_not_be_asked),
        cmocka_unit_test(silence_outweighs_being_behind),
        cmocka_unit_test(the_smaller_side_of_a_cut_is_the_one_cut_off),
        cmocka_unit_test(one_broken_link_blames_no_host),
        cmocka_unit_test(a_host_that_lost_one_network_is_named_unless_more_links_broke),
        cmocka_unit_test(a_stack_counts_only_where_the_library_shows_in_others),
        cmocka_unit_test(a_job_in_which_someone_moves_does_not_hang),
        cmocka_unit_test(waiting_for_those_that_cannot_be_asked_takes_longer_to_be_a_hang),
        cmocka_unit_test(a_group_hangs_although_another_moves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
