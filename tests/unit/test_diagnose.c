// Seeded properties of the strategy and the blame logic together.
#include "tests/unit/diagnose_cases.h"

TEST(a_healthy_fleet_has_no_finding)
{
    struct model model;
    EACH_CASE (hosts, seed) {
        make(&model, hosts, 1 + (int)(seed % 3), seed);
        model.spikes = hosts > 8 ? 0.02 : 0;
        expect(&model, text_format("%s", ""));
    }
}

TEST(a_host_that_is_a_tenth_slower_is_named_alone)
{
    struct model model;
    EACH_CASE (hosts, seed) {
        make(&model, hosts, hosts < 6 ? 1 : 1 + (int)(seed % 3), seed);
        model_slow_host(&model, (int)(seed % hosts), 0.9);
        expect(&model, text_format("slow_host n%zu", seed % hosts));
    }
}

TEST(a_device_that_is_slow_one_way_or_late_is_no_slow_host)
{
    struct model model;
    EACH_CASE (hosts, seed) {
        model_make(&model, (int)hosts, 4, 4, false, seed);
        size_t port = seed % (4 * hosts);
        model.ports[port].out = seed % 3 == 0 ? 0.8 * WIRE : WIRE;
        model.ports[port].in = seed % 3 == 1 ? 0.5 * WIRE : WIRE;
        model.ports[port].latency_us = seed % 3 == 2 ? 20 : 1;
        expect(&model, text_format("slow_device n%zu rank %zu", port / 4, port));
    }
}

TEST(a_host_that_is_slow_inside_is_named)
{
    struct model model;
    EACH_CASE (hosts, seed) {
        model_make(&model, (int)hosts, 2, 4, false, seed);
        model.intra_host[seed % hosts] *= 0.8;
        expect(&model, text_format("slow_host n%zu", seed % hosts));
    }
}

TEST(a_slow_link_blames_neither_end)
{
    struct model model;
    EACH_CASE (hosts, seed) {
        if (hosts < 4 || hosts > 64)
            continue;
        make(&model, hosts, 1, seed);
        model.cluster.all_pairs = true;
        model.slow_link = (struct pair){(int)(seed % 3), (int)hosts - 1 - (hosts % 4 == 1)};
        expect(&model, text_format("slow_link n%d n%d", model.slow_link.a, model.slow_link.b));
    }
}

TEST(a_slow_uplink_is_named_or_its_hosts_are_a_group)
{
    struct model model;
    EACH_CASE (hosts, seed) {
        if (hosts < 13)
            continue;
        make(&model, hosts, 1, seed);
        bool only_under_load = seed % 4 > 1 && (hosts > 16 || model.cluster.topology);
        model.uplinks[1] = only_under_load ? 2 : 0.7;
        expect(&model, text_format("slow_switch%s", model.cluster.topology ? " s1"
                                                    : only_under_load      ? "? n[4-7]"
                                                                           : " n[4-7]"));
    }
}

TEST(between_two_switches_neither_is_singled_out)
{
    struct model model;
    for (size_t seed = 0; seed < SEEDS; seed++) {
        make(&model, 8, 1, seed);
        model.uplinks[1] = seed % 4 == 3 ? 2 : 0.7;
        expect(&model, text_format(seed % 4 == 3 ? "slow_switch?"
                                   : seed % 2    ? "slow_switch"
                                                 : "slow_switch n[4-7]"));
    }
}

TEST(oversubscription_by_design_is_a_note_unless_it_exceeds_what_was_stated)
{
    const char *const outcomes[] = {"oversubscribed", "slow_switch", ""};
    struct model model;
    for (size_t seed = 0; seed < SEEDS; seed++) {
        make(&model, 64, 1, seed);
        for (int leaf = 0; leaf < 16; leaf++)
            model.uplinks[leaf] = 2;
        model.cluster.oversubscription = (double)(seed % 3);
        expect(&model, text_format("%s", outcomes[seed % 3]));
    }
}

TEST(wrong_data_is_traced_to_its_sender_its_receiver_or_its_path)
{
    struct model model;
    EACH_CASE (hosts, seed) {
        if (hosts < 4)
            continue;
        make(&model, hosts, 1, seed);
        model.ports[2].corrupts_sent = model.ports[3].corrupts_sent = seed % 3 == 0;
        model.ports[1].corrupts_received = seed % 3 == 1;
        model.corrupt_link = (struct pair){0, seed % 3 == 2};
        const char *const outcomes[] = {"corrupt_sender n2; corrupt_sender n3",
                                        "corrupt_receiver n1", "corrupt_path n1 n0"};
        expect(&model, text_format("%s", outcomes[seed % 3]));
    }
}

TEST(a_rate_that_the_library_can_explain_is_a_doubt)
{
    struct model model;
    for (int slow = 0; slow < 2; slow++) {
        make(&model, 8, 1, 0);
        model.cluster.pair_limit = 42;
        for (int host = 0; host < 8; host++) {
            model.cluster.hosts[host].link_rate = 100;
            model_slow_host(&model, host, slow ? 0.5 : 0.875);
        }
        expect(&model, text_format(slow ? "below_threshold" : "inconclusive"));
    }
}

TEST(that_doubt_hides_no_slow_rail)
{
    struct model model;
    make(&model, 8, 2, 0);
    model.cluster.pair_limit = 42;
    for (int host = 0; host < 8; host++) {
        model.cluster.hosts[host].link_rate = 100;
        model.ports[2 * host + 1].out = WIRE / 4;
    }
    expect(&model, text_format("inconclusive; slow_rail"));
}

TEST(a_fleet_that_is_slow_throughout_does_not_pass)
{
    struct model model;
    make(&model, 8, 1, 0);
    for (int host = 0; host < 8; host++)
        model_slow_host(&model, host, 0.5);
    expect(&model, text_format("below_threshold"));
    make(&model, 8, 2, 0);
    for (int port = 1; port < 16; port += 2)
        model.ports[port].out = WIRE / 2;
    expect(&model, text_format("slow_rail"));
}

TEST(a_slow_majority_does_not_become_the_measure)
{
    struct model model;
    make(&model, 8, 1, 0);
    for (int host = 0; host < 5; host++)
        model_slow_host(&model, host, 0.8);
    expect(&model,
           text_format("slow_host n0; slow_host n1; slow_host n2; slow_host n3; slow_host n4"));
}

TEST(a_leaf_whose_hosts_are_all_slow_is_the_cause)
{
    struct model model;
    make(&model, 32, 1, 1);
    for (int host = 8; host < 12; host++)
        model_slow_host(&model, host, 0.5);
    expect(&model, text_format("slow_switch s2"));
}

TEST(too_few_hosts_or_too_much_noise_blame_nobody)
{
    struct model model;
    for (size_t hosts = 1; hosts < 3; hosts++) {
        make(&model, hosts, 2, 0);
        expect(&model, text_format("inconclusive"));
    }
    EACH_CASE (hosts, seed) {
        make(&model, hosts, 1, seed);
        model.noise = seed % 4 > 1 ? 0.1 : 0.01;
        model.spikes = seed % 4 > 1 ? 0 : 0.5;
        char *found = model_diagnose(&model, NULL);
        for (const char *kind = found; (kind = strstr(kind, "slow_")); kind++)
            assert_string_equal(kind[strcspn(kind, "? ;")] == '?' ? "" : kind, "");
        if (hosts > 16)
            assert_contains(found, "inconclusive");
        free(found);
        model_free(&model);
    }
}

TEST(several_faults_at_once_in_few_rounds_at_any_size)
{
    for (int hosts = 64; hosts <= 16384; hosts *= 4) {
        struct model model;
        model_make(&model, hosts, 1, 16, false, (uint64_t)hosts);
        model.cluster.topology = &model.topology;
        model_slow_host(&model, 5, 0.9);
        model_slow_host(&model, 6, 0.5);
        model_slow_host(&model, hosts - 1, 0.9);
        model.ports[20].corrupts_sent = true;
        model.uplinks[2] = 8;
        model.slow_link = (struct pair){24, 25};
        int rounds;
        char *expected =
            text_format("slow_host n5; slow_host n6; slow_host n%d; corrupt_sender n20; "
                        "slow_switch s2; slow_link n24 n25",
                        hosts - 1);
        assert_text(model_diagnose(&model, &rounds), expected);
        assert_in_range(rounds, 1, 48 + (hosts <= ALWAYS_ALL_PAIRS ? hosts : 0));
        free(expected);
        model_free(&model);
    }
}

TEST(a_host_that_is_slow_only_under_load_or_only_later_is_not_taken_for_its_switch)
{
    struct model model;
    EACH_CASE (hosts, seed) {
        if (hosts < 16)
            continue;
        model_make(&model, (int)hosts, 4, 8, false, seed);
        model.cluster.topology = seed % 2 ? &model.topology : NULL;
        model.odd = 5;
        model.odd_under_load = seed % 4 > 1;
        model.odd_from_round = seed % 4 > 1 ? 0 : 6;
        expect(&model, text_format("slow_host n5"));
    }
}

TEST(wrong_data_among_its_own_ranks_is_the_hosts_fault)
{
    struct model model;
    for (size_t seed = 0; seed < SEEDS; seed++) {
        make(&model, 8, 4, seed);
        model.corrupt_host = 5;
        expect(&model, text_format("corrupt_host n5"));
    }
}

TEST(an_uplink_that_corrupts_puts_no_host_out_of_service)
{
    struct model model;
    for (size_t seed = 0; seed < SEEDS; seed++) {
        make(&model, 16 << seed % 3, 1, seed);
        model.corrupt_leaf = 1;
        expect(&model, text_format("corrupt_path n[4-7]"));
    }
}

TEST(neighbours_with_nvlink_make_no_other_pair_slow)
{
    struct model model;
    for (size_t seed = 0; seed < 2; seed++) {
        make(&model, 36, 4, seed);
        model.within_leaf = 10;
        expect(&model, text_format("%s", ""));
    }
}

TEST(a_fast_minority_calls_the_rest_into_question)
{
    struct model model;
    make(&model, 32, 1, 0);
    for (int host = 4; host < 32; host++)
        model_slow_host(&model, host, 0.78);
    expect(&model, text_format("inconclusive"));
}

TEST(hosts_that_use_one_nic_of_several_do_not_pass)
{
    struct model model;
    make(&model, 8, 4, 0);
    model.nics_in_use = 1;
    expect(&model, text_format("below_threshold"));
}

TEST(without_a_topology_a_slow_middle_fails)
{
    struct model model;
    model_make(&model, 32, 1, 16, false, 0);
    model.uplinks[1] = 0.3;
    expect(&model, text_format("slow_switch n[16-31]"));
}

TEST(where_all_share_their_cpus_no_host_is_late_or_slow_inside)
{
    struct model model;
    make(&model, 8, 2, 0);
    model.cpu_contended = true;
    model.ports[3].latency_us = 400;
    model.intra_host[4] /= 3;
    expect(&model, text_format("%s", ""));
}

TEST(a_lone_host_beside_a_slow_uplink_stays_in_service)
{
    struct model model;
    model_make(&model, 81, 1, 8, false, 0);
    model.cluster.topology = &model.topology;
    model.uplinks[9] = 0.7;
    expect_no_exclusion(&model);
}

TEST(three_times_the_latency_may_be_a_longer_route)
{
    struct model model;
    make(&model, 4, 1, 0);
    model.ports[3].latency_us = 5;
    expect(&model, text_format("%s", ""));
}

TEST(hosts_that_share_narrow_uplinks_in_twos_are_cleared_under_load)
{
    struct model model;
    for (int hosts = 6; hosts <= 12; hosts += 2) {
        model_make(&model, hosts, 2, 2, false, 0);
        model.cluster.oversubscription = 2;
        for (int leaf = 0; leaf < hosts / 2; leaf++)
            model.uplinks[leaf] = 1;
        expect(&model, text_format("%s", ""));
    }
}

TEST(a_slow_rail_does_not_split_a_slow_host_into_devices)
{
    struct model model;
    make(&model, 8, 4, 0);
    model_slow_host(&model, 3, 0.7);
    for (int port = 0; port < 32; port += 4)
        model.ports[port].out = 0.5 * WIRE;
    expect(&model, text_format("slow_host n3; slow_rail"));
}

TEST(a_loss_under_load_within_the_design_hides_no_slow_link)
{
    struct model model;
    model_make(&model, 31, 1, 20, false, 0);
    model.cluster.oversubscription = 4;
    model.uplinks[0] = model.uplinks[1] = 5;
    model.slow_link = (struct pair){22, 29};
    expect(&model, text_format("slow_link n22 n29"));
}

TEST(noise_that_hides_a_small_loss_hides_no_large_one)
{
    struct model model;
    for (size_t seed = 0; seed < SEEDS; seed++) {
        make(&model, 8, 1, seed);
        model.noise = 0.08;
        model_slow_host(&model, 2, 0.3);
        char *found = model_diagnose(&model, NULL);
        assert_contains(found, "slow_host n2");

        free(found);
        model_free(&model);
    }
}

TEST(a_rail_that_is_a_quarter_slower_than_the_others_fails)
{
    struct model model;
    make(&model, 8, 8, 0);
    for (int port = 5; port < 64; port += 8)
        model.ports[port].out = 0.75 * WIRE;
    expect(&model, text_format("slow_rail"));
}

TEST(one_slow_pair_among_64_hosts_is_found_also_behind_congestion)
{
    struct model model;
    for (size_t seed = 0; seed < 4; seed++) {
        model_make(&model, 64, 1, 16, false, seed);
        model.cluster.topology = seed % 2 ? &model.topology : NULL;
        model.cluster.oversubscription = seed > 1 ? 4 : 0;
        for (int leaf = 0; leaf < 4 && seed > 1; leaf++)
            model.uplinks[leaf] = 4;
        model.slow_link = (struct pair){7, 41};
        expect(&model, text_format("slow_link n7 n41"));
    }
}

TEST(a_loss_that_a_busy_cpu_could_explain_is_a_doubt)
{
    struct model model;
    for (int busy = 0; busy < 2; busy++) {
        make(&model, 8, 1, 0);
        model_slow_host(&model, 2, 0.9);
        model.odd = 2;
        model.odd_cpu_wait = busy * 0.15;
        struct diagnosis diagnosis = model_blame(&model, NULL);
        assert_int_equal(diagnosis.count, 1);
        assert_int_equal(diagnosis.findings->severity, busy ? SEVERITY_DOUBT : SEVERITY_FAULT);
        assert_int_equal(diagnosis.bad_hosts[2], !busy);
        diagnosis_free(&diagnosis);
        model_free(&model);
    }
}

TEST(advice_names_only_options_that_the_command_has)
{
    struct model model;
    for (int has = 0; has < 2; has++) {
        make(&model, 32, 1, 0);
        model.noise = 0.1;
        model.cluster.has_trial_options = has;
        struct diagnosis diagnosis = model_blame(&model, NULL);
        const char *message = diagnosis.findings[diagnosis.count - 1].message;
        assert_contains(message, "too much noise");
        assert_int_equal(strstr(message, "--size") != NULL, has);
        diagnosis_free(&diagnosis);
        model_free(&model);
    }
}

TEST(a_slow_part_is_quoted_by_its_median)
{
    struct observations seen = {NEW(struct observation, 6), 0};
    for (int i = 0; i < 6; i++)
        seen.items[seen.count++] =
            (struct observation){i / 3, i / 3, 0, i % 3, true, i < 3 ? 1 : 0.2 + i / 10.0};
    struct scoreboard scoreboard = scoreboard_build(&seen, 2, 1, 0.05, 1);
    assert_float_equal(scoreboard.scores[1][WAY_OUT].median, 0.6, 1e-6);
    scoreboard_free(&scoreboard);
    free(seen.items);
}

TEST(a_tournament_holds_each_pair_once)
{
    enum { MOST = 12 };
    int parts[MOST];
    for (int count = 2; count <= MOST; count++) {
        int met[MOST][MOST] = {0};
        struct round round = {0};
        for (int i = 0; i < count; i++)
            parts[i] = i;
        for (int number = 0; number < count - 1 + count % 2; number++)
            add_tournament_round(&round, parts, count, number);
        assert_int_equal(round.count, count * (count - 1) / 2);
        for (size_t i = 0; i < round.count; i++)
            assert_int_equal(met[round.pairs[i].a][round.pairs[i].b]++ +
                                 met[round.pairs[i].b][round.pairs[i].a]++,
                             0);
        free(round.pairs);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_fleet_has_no_finding),
        cmocka_unit_test(a_host_that_is_a_tenth_slower_is_named_alone),
        cmocka_unit_test(a_device_that_is_slow_one_way_or_late_is_no_slow_host),
        cmocka_unit_test(a_host_that_is_slow_inside_is_named),
        cmocka_unit_test(a_slow_link_blames_neither_end),
        cmocka_unit_test(a_slow_uplink_is_named_or_its_hosts_are_a_group),
        cmocka_unit_test(between_two_switches_neither_is_singled_out),
        cmocka_unit_test(oversubscription_by_design_is_a_note_unless_it_exceeds_what_was_stated),
        cmocka_unit_test(wrong_data_is_traced_to_its_sender_its_receiver_or_its_path),
        cmocka_unit_test(a_rate_that_the_library_can_explain_is_a_doubt),
        cmocka_unit_test(that_doubt_hides_no_slow_rail),
        cmocka_unit_test(a_fleet_that_is_slow_throughout_does_not_pass),
        cmocka_unit_test(a_slow_majority_does_not_become_the_measure),
        cmocka_unit_test(a_leaf_whose_hosts_are_all_slow_is_the_cause),
        cmocka_unit_test(too_few_hosts_or_too_much_noise_blame_nobody),
        cmocka_unit_test(several_faults_at_once_in_few_rounds_at_any_size),
        cmocka_unit_test(
            a_host_that_is_slow_only_under_load_or_only_later_is_not_taken_for_its_switch),
        cmocka_unit_test(wrong_data_among_its_own_ranks_is_the_hosts_fault),
        cmocka_unit_test(an_uplink_that_corrupts_puts_no_host_out_of_service),
        cmocka_unit_test(neighbours_with_nvlink_make_no_other_pair_slow),
        cmocka_unit_test(a_fast_minority_calls_the_rest_into_question),
        cmocka_unit_test(hosts_that_use_one_nic_of_several_do_not_pass),
        cmocka_unit_test(without_a_topology_a_slow_middle_fails),
        cmocka_unit_test(where_all_share_their_cpus_no_host_is_late_or_slow_inside),
        cmocka_unit_test(a_lone_host_beside_a_slow_uplink_stays_in_service),
        cmocka_unit_test(three_times_the_latency_may_be_a_longer_route),
        cmocka_unit_test(hosts_that_share_narrow_uplinks_in_twos_are_cleared_under_load),
        cmocka_unit_test(a_slow_rail_does_not_split_a_slow_host_into_devices),
        cmocka_unit_test(a_loss_under_load_within_the_design_hides_no_slow_link),
        cmocka_unit_test(noise_that_hides_a_small_loss_hides_no_large_one),
        cmocka_unit_test(a_rail_that_is_a_quarter_slower_than_the_others_fails),
        cmocka_unit_test(one_slow_pair_among_64_hosts_is_found_also_behind_congestion),
        cmocka_unit_test(a_loss_that_a_busy_cpu_could_explain_is_a_doubt),
        cmocka_unit_test(advice_names_only_options_that_the_command_has),
        cmocka_unit_test(a_slow_part_is_quoted_by_its_median),
        cmocka_unit_test(a_tournament_holds_each_pair_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
