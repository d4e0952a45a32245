// One host's sampler, on made-up trees and the stand-in for NVML.
#include <libgen.h>

#include "probe/monitor.h"
#include "probe/nvml.h"
#include "probe/port_events.h"
#include "tests/unit/tree.h"

#define PORT "sys/class/infiniband/mlx5_0/ports/1/"
#define NET "sys/class/net/"
#define NO_NVML "/no/such/library"

// These take the place of the product's, and play the events in `pending`.
static struct port_event_counts pending;

struct port_events *port_events_open(const char *root, const struct nic *nic)
{
    (void)root, (void)nic;
    return (struct port_events *)&pending;
}

struct port_event_counts port_events_take(struct port_events *events)
{
    (void)events;
    struct port_event_counts taken = pending;
    pending = (struct port_event_counts){0};
    return taken;
}

void port_events_close(struct port_events *events)
{
    (void)events;
}

static void put_net(const char *root, const char *name, const char *file, const char *content)
{
    char *path = text_format(NET "%s/%s", name, file);
    tree_put(root, path, content);
    free(path);
}

// Virtual without `mbps`.
static void add_interface(const char *root, const char *name, const char *mbps)
{
    static const char *const counters[] = {"carrier_down_count", "statistics/tx_bytes",
                                           "statistics/rx_crc_errors", "statistics/rx_dropped"};
    put_net(root, name, "type", "1");
    put_net(root, name, "carrier", "1");
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        put_net(root, name, counters[i], "5");
    if (mbps) {
        put_net(root, name, "speed", mbps);
        put_net(root, name, "device/uevent", "PCI_SLOT_NAME=0000:01:00.0");
    }
}

static char *host_with_port(const char *layer)
{
    char *root = tree_new();
    tree_put(root, "sys/class/infiniband/mlx5_0/device/uevent", "PCI_SLOT_NAME=0000:1a:00.0");
    tree_put(root, PORT "state", "4: ACTIVE");
    tree_put(root, PORT "rate", "400 Gb/sec (4X NDR)");
    tree_put(root, PORT "link_layer", layer);
    tree_put(root, PORT "counters/symbol_error", "7");
    tree_put(root, PORT "counters/link_downed", "2");
    tree_put(root, PORT "counters/port_xmit_wait", "100");
    tree_put(root, PORT "hw_counters/out_of_sequence", "4294967290");
    return root;
}

// Takes a sample, and compares what moved.
static void expect(struct monitor *monitor, const char *expected)
{
    char *text = text_format("%s", "");
    monitor_sample(monitor);
    for (size_t i = 0; i < monitor->count; i++)
        for (enum health_counter which = 0; which < HEALTH_COUNT; which++) {
            struct reading reading = monitor->devices[i].of[which];
            if (reading.change)
                text_append(&text, "%s %s %d%s;", monitor->devices[i].device,
                            health_counter_name(which), (int)reading.change,
                            reading.state == READING_AT_LEAST ? "+" : "");
        }
    assert_text(text, expected);
}

static void finish(struct monitor *monitor, char *root)
{
    monitor_close(monitor);
    tree_free(root);
}

TEST(counters_may_wrap_saturate_be_reset_or_vanish)
{
    char *root = host_with_port("InfiniBand");
    struct monitor monitor = monitor_open(root, NO_NVML, false);
    assert_null(monitor.links.saturated);
    expect(&monitor, "");
    tree_put(root, PORT "counters/symbol_error", "19");
    tree_put(root, PORT "counters/port_xmit_wait", "150");
    tree_put(root, PORT "hw_counters/out_of_sequence", "4");
    expect(&monitor, "mlx5_0 symbol_error 12;mlx5_0 port_xmit_wait 50;mlx5_0 out_of_sequence 10;");
    tree_put(root, PORT "counters/symbol_error", "3");
    tree_put(root, PORT "counters/link_downed", "0");
    expect(&monitor, "mlx5_0 symbol_error 3+;");
    tree_put(root, PORT "counters/symbol_error", "N/A (no PMA)");
    expect(&monitor, "");
    tree_put(root, PORT "counters/symbol_error", "3");
    expect(&monitor, "");
    tree_put(root, PORT "counters/symbol_error", "65535");
    expect(&monitor, "mlx5_0 symbol_error 65532+;");
    monitor_close(&monitor);
    monitor = monitor_open(root, NO_NVML, false);
    assert_string_equal(monitor.links.saturated, "symbol_error of mlx5_0");
    expect(&monitor, "");
    finish(&monitor, root);
}

TEST(a_flap_with_three_witnesses_is_one_flap)
{
    char *root = host_with_port("Ethernet");
    tree_put(root, PORT "gid_attrs/ndevs/0", "eth2");
    add_interface(root, "eth2", NULL);
    struct monitor monitor = monitor_open(root, NO_NVML, false);
    pending.downs = 1;
    put_net(root, "eth2", "carrier_down_count", "6");
    expect(&monitor, "mlx5_0 link_flap 1;");
    tree_put(root, PORT "counters/link_downed", "3");
    expect(&monitor, "");
    put_net(root, "eth2", "carrier_down_count", "7");
    put_net(root, "eth2", "statistics/rx_crc_errors", "9");
    expect(&monitor, "mlx5_0 link_flap 1;mlx5_0 rx_crc_errors 4;");
    pending = (struct port_event_counts){.downs = 1, .fatal = 1, .changes = 2};
    expect(&monitor, "mlx5_0 device_fatal 1;mlx5_0 fabric_change 2;");
    finish(&monitor, root);
}

TEST(a_port_in_software_shares_its_interfaces_flap)
{
    char *root = host_with_port("Ethernet");
    tree_put(root, "sys/class/infiniband/mlx5_0/parent", "eth0");
    tree_put(root, PORT "gid_attrs/ndevs/0", "eth0");
    add_interface(root, "eth0", "25000");
    struct monitor monitor = monitor_open(root, NO_NVML, false);
    pending.downs = 1;
    put_net(root, "eth0", "carrier_down_count", "6");
    expect(&monitor, "mlx5_0 link_flap 1;");
    finish(&monitor, root);
}

TEST(slower_nics_and_those_that_were_down_are_left_out)
{
    static const char *const names[] = {"eth0", "eno1", "spare", "veth1"};
    char *root = tree_new();
    add_interface(root, "eth0", "100000");
    add_interface(root, "eno1", "1000");
    add_interface(root, "spare", "100000");
    put_net(root, "spare", "carrier", "0");
    add_interface(root, "veth1", NULL);
    struct monitor monitor = monitor_open(root, NO_NVML, false);
    struct monitor alone = monitor_open(root, NO_NVML, true);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        put_net(root, names[i], "carrier_down_count", "6");
    expect(&monitor, "eth0 link_flap 1;");
    expect(&alone, "");
    monitor_close(&alone);
    finish(&monitor, root);
}

TEST(among_virtual_interfaces_only_the_busy_one_counts)
{
    static const char *const names[] = {"eth0", "mgmt0", "veth1", "docker0", "lo"};
    char *root = tree_new();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        add_interface(root, names[i], NULL);
    put_net(root, "veth1", "brport/state", "3");
    put_net(root, "docker0", "lower_veth1/type", "1");
    put_net(root, "lo", "type", "772");
    struct monitor monitor = monitor_open(root, NO_NVML, false);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        put_net(root, names[i], "statistics/tx_bytes", i == 1 ? "9000" : "9000000");
        put_net(root, names[i], "carrier_down_count", "6");
        put_net(root, names[i], "statistics/rx_dropped", "8");
    }
    expect(&monitor, "eth0 link_flap 1;eth0 rx_dropped 3;");
    assert_false(class_is_fault(health_counter_class(health_counter_of_file("rx_dropped"))));
    finish(&monitor, root);
}

static struct monitor open_gpus(const char *fault)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *library = text_format("%s/nvml/" NVML_LIBRARY, dirname(self));
    setenv("NVML_FAULT", fault, 1);
    struct monitor monitor = monitor_open("/no/such/root", library, false);
    free(library);
    free(self);
    return monitor;
}

#define LAST "GPU 000f:a3:00.0 "

TEST(each_gpu_fault_shows)
{
    static const char *const cases[][3] = {
        {"none", "", ""},
        {"ecc", LAST "gpu_ecc_uncorrected 1;", ""},
        {"corrected", LAST "gpu_ecc_corrected 1;", ""},
        {"hot", LAST "gpu_hot 1;", LAST "gpu_hot 1;"},
        {"brake", LAST "gpu_power_brake 1;", LAST "gpu_power_brake 1;"},
        {"lost", LAST "gpu_lost 1;", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct monitor monitor = open_gpus("none");
        expect(&monitor, "");
        assert_int_equal(monitor.devices[0].clock_mhz, 0);
        assert_int_equal(monitor.devices[3].clock_mhz, 1980);
        assert_int_equal(monitor.devices[3].temperature_c, 55);
        setenv("NVML_FAULT", cases[i][0], 1);
        expect(&monitor, cases[i][1]);
        expect(&monitor, cases[i][2]);
        monitor_close(&monitor);
    }
}

TEST(old_errors_and_other_jobs_gpus_do_not_count)
{
    static const char *const faults[] = {"ecc", "foreign", "lost"};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct monitor monitor = open_gpus(faults[i]);
        assert_int_equal(monitor.count, i == 0 ? 4 : 3);
        expect(&monitor, "");
        monitor_close(&monitor);
    }
}

TEST(an_applications_xid_is_no_fault)
{
    static const char *const xids[] = {"79", "48", "13", "31", "43", "45", "999"};
    for (size_t i = 0; i < COUNT_OF(xids); i++) {
        setenv("NVML_XID", xids[i], 1);
        struct monitor monitor = open_gpus("none");
        expect(&monitor, i < 2 ? LAST "gpu_xid_hardware 1;" : LAST "gpu_xid_other 1;");
        expect(&monitor, "");
        monitor_close(&monitor);
    }
    unsetenv("NVML_XID");
    assert_false(class_is_fault(health_counter_class(HEALTH_XID_OTHER)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counters_may_wrap_saturate_be_reset_or_vanish),
        cmocka_unit_test(a_flap_with_three_witnesses_is_one_flap),
        cmocka_unit_test(a_port_in_software_shares_its_interfaces_flap),
        cmocka_unit_test(slower_nics_and_those_that_were_down_are_left_out),
        cmocka_unit_test(among_virtual_interfaces_only_the_busy_one_counts),
        cmocka_unit_test(each_gpu_fault_shows),
        cmocka_unit_test(old_errors_and_other_jobs_gpus_do_not_count),
        cmocka_unit_test(an_applications_xid_is_no_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
