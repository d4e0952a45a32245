// Interfaces, counters, the path taken, and the ceiling.
#include "harness/network/ceiling.h"
#include "harness/network/path_analysis.h"
#include "probe/nic_counters.h"
#include "tests/unit/tree.h"

#define PORT "sys/class/infiniband/mlx5_0/ports/1/"

static const struct nic port = {.device = "mlx5_0", .port = 1};

TEST(a_virtual_interface_has_no_rate)
{
    static const char *const files[][2] = {{"bond0/type", "1"},
                                           {"bond0/carrier", "1"},
                                           {"bond0/lower_eth0", ""},
                                           {"eth0/type", "1"},
                                           {"eth0/carrier", "1"},
                                           {"eth0/speed", "25000"},
                                           {"eth0/device/uevent", "PCI_SLOT_NAME=0000:30:00.0"},
                                           {"lo/type", "772"},
                                           {"lo/carrier", "1"},
                                           {"veth0/type", "1"},
                                           {"veth0/carrier", "1"},
                                           {"veth0/speed", "10000"}};
    char *root = tree_new();
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char *name = text_format("sys/class/net/%s", files[i][0]);
        tree_put(root, name, files[i][1]);
        free(name);
    }
    size_t count;
    struct interface *found = probe_interfaces(root, &count);
    assert_int_equal(count, 2);
    assert_true(found[0].gbps == 25 && found[1].up && found[1].gbps == 0);
    free(found);
    tree_free(root);
}

TEST(counters_wrap_stick_reset_and_vanish)
{
    static const struct {
        const char *file, *before, *after;
        uint64_t change;
        enum counter_state state;
    } cases[] = {
        {PORT "counters/port_xmit_data", "10", "5000000010", 20000000000, COUNTER_EXACT},
        {PORT "counters/port_xmit_data", "4294967295", "4294967295", 0, COUNTER_SATURATED},
        {PORT "counters/port_xmit_data", "900", "2", 8, COUNTER_RESET},
        {PORT "counters/symbol_error", "65530", "65535", 5, COUNTER_SATURATED},
        {PORT "counters/link_downed", "255", "255", 0, COUNTER_SATURATED},
        {PORT "counters/port_xmit_wait", "4294967290", "4", 4, COUNTER_RESET},
        {PORT "counters/symbol_error", "7", "N/A (no PMA)", 0, COUNTER_ABSENT},
        {PORT "hw_counters/out_of_sequence", "4294967290", "4", 10, COUNTER_EXACT},
        {PORT "hw_counters/out_of_sequence", "5000", "4", 4, COUNTER_RESET},
        {PORT "hw_counters/tx_bytes", "1", "11", 10, COUNTER_EXACT},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *root = tree_new();
        tree_put(root, cases[i].file, cases[i].before);
        struct nic_counters counters = counters_open(root, &port, COUNTER_ALL);
        assert_int_equal(counters.count, 1);
        tree_put(root, cases[i].file, cases[i].after);
        counters_sample(&counters);
        struct counter_sum sum = counters_sum(&counters, counters.each->kind);
        assert_int_equal(sum.change, cases[i].change);
        assert_int_equal(sum.state, cases[i].state);
        assert_int_equal(counters_sum(&counters, COUNTER_RECEIVED).state, COUNTER_ABSENT);
        counters_close(&counters);
        tree_free(root);
    }
}

struct run {
    int ranks, ports_used;
    double crossed, parallel, ethernet; // GB
    bool blind;
    const char *kind;
};

static void check_path(const struct run *run)
{
    struct nic_traffic nics[9] = {
        [8] = {.name = {"eth0"}, .known = true, .sent = (uint64_t)(run->ethernet * 1e9)}};
    for (int i = 0; i < 8; i++) {
        nics[i] = (struct nic_traffic){.rdma = true, .in_fabric = true, .known = !run->blind};
        nics[i].sent = i < run->ports_used ? (uint64_t)(run->crossed * 1e9 / run->ports_used) : 999;
    }
    struct host_traffic host = {"a", run->ranks, run->crossed * 1e9, run->parallel * 1e9, nics, 9};
    struct host_findings findings_by_host = {0};
    path_judge(&findings_by_host, &host, 1);
    assert_string_equal(
        findings_by_host.count ? finding_kinds[findings_by_host.each->spec.kind].name : "",
        run->kind);
    for (size_t i = 0; i < findings_by_host.count; i++) {
        struct finding finding = host_finding_to_finding(&findings_by_host.each[i]);
        assert_false(strstr(finding.message, " on ") || strstr(finding.message, "bandwidth"));
        finding_free(&finding);
    }
    host_findings_free(&findings_by_host);
}

TEST(only_a_wrong_path_is_a_finding)
{
    static const struct run runs[] = {
        {8, 8, 10, 10, 0, false, ""},
        {8, 8, 10, 10, 50, false, ""}, // beside someone's download
        {8, 0, 10, 10, 11, false, "slow_path"},
        {1, 0, 10, 0, 11, false, "slow_path"},
        {8, 0, 10, 10, 11, true, ""},
        {8, 0, 0.01, 0.01, 11, false, ""},
        {8, 0, 10, 10, 0, false, ""}, // NVLink between hosts
        {8, 1, 10, 10, 0, false, "idle_nics"},
        {8, 1, 10, 0, 0, false, ""}, // sendrecv
        {1, 1, 10, 10, 0, false, ""},
        {2, 1, 10, 10, 0, false, ""},
    };
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        check_path(&runs[i]);
}

// Of 1 GiB in 10 ms, where each host has eight ranks and eight NICs, the last host's at `gbps`.
static struct ceiling ceiling_for(const char *name, int hosts, double gbps)
{
    struct host_share each[4];
    int of_rank[32], limit;
    for (int i = 0; i < 8 * hosts; i++)
        of_rank[i] = i / 8;
    for (int i = 0; i < hosts; i++)
        each[i] = (struct host_share){i, 8, 1, i == hosts - 1 ? gbps : 400, 8, 1};
    const struct collective *collective = collective_named(name, strlen(name));
    struct traffic even = {0};
    struct shape shape = shape_for(collective, 1 << 30, VF_FLOAT, 8 * hosts, 0, &even);
    return ceiling_of(collective, &shape, &(struct host_shares){each, hosts, of_rank}, 1e4, &limit);
}

TEST(ceilings_follow_from_the_port_rates)
{
    static const struct {
        const char *name;
        double busbw;
    } cases[] = {{"all_reduce", 400},
                 {"all_gather", 400},
                 {"reduce_scatter", 400},
                 {"broadcast", 400},
                 {"reduce", 400},
                 {"sendrecv", 50},
                 {"alltoall", 50 * 31.0 / 24},
                 {"alltoallv", 50 * 31.0 / 24},
                 {"gather", 50 * 31.0 / 24},
                 {"scatter", 50 * 31.0 / 24},
                 {"hypercube", 400 * 31.0 / 24}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_float_equal(ceiling_for(cases[i].name, 4, 400).busbw, cases[i].busbw, 1e-3);
        assert_true(ceiling_for(cases[i].name, 1, 400).busbw == 0);
        assert_true(ceiling_for(cases[i].name, 4, 0).busbw == 0);
    }
    assert_float_equal(ceiling_for("all_reduce", 4, 200).busbw, 200, 1e-3);
}

TEST(two_hosts_can_move_far_less_than_a_ring)
{
    struct ceiling ceiling = ceiling_for("all_reduce", 2, 400);
    double busbw = (1 << 30) / 1e7 * 2 * 15 / 16;
    assert_float_equal(ceiling.share, busbw / 400, 1e-6);
    assert_float_equal(ceiling.nic_gbps, busbw, 1e-3);
    assert_float_equal(ceiling.min_nic_gbps, (8 * busbw / 15), 1e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_virtual_interface_has_no_rate),
        cmocka_unit_test(counters_wrap_stick_reset_and_vanish),
        cmocka_unit_test(only_a_wrong_path_is_a_finding),
        cmocka_unit_test(ceilings_follow_from_the_port_rates),
        cmocka_unit_test(two_hosts_can_move_far_less_than_a_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
