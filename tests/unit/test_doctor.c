// Doctor's findings, on made-up trees of 64 hosts. Each has four GPUs and four 400 Gb/s ports, a
// slower port for storage, a port without a cable, and Ethernet for management.
#include <unistd.h>

#include "base/numbers.h"
#include "modes/doctor/checks.h"
#include "modes/doctor/inventory_text.h"
#include "tests/unit/tree.h"

enum { HOSTS = 64, GPUS = 4, PORTS = 6 };

#define IB "sys/class/infiniband/"
#define PCI "sys/bus/pci/devices/"

struct cluster {
    char *roots[HOSTS];
    char names[HOSTS][16];
    struct inventory *healthy[HOSTS], *hosts[HOSTS];
};

static void put(const char *root, const char *folder, const char *name, const char *content)
{
    char *path = text_format("%s/%s", folder, name);
    tree_put(root, path, content);
    free(path);
}

static void put_link(const char *root, const char *folder, const char *speed)
{
    put(root, folder, "current_link_width", "16");
    put(root, folder, "max_link_width", "16");
    put(root, folder, "current_link_speed", speed);
    put(root, folder, "max_link_speed", "32.0 GT/s PCIe");
}

// Beneath a root port and a switch, which all of a host's devices share.
static void put_device(const char *root, const char *bus_id, const char *vendor, const char *speed)
{
    char *folder = text_format("sys/devices/root/up/down/%s", bus_id);
    char *target = text_format("../../../../%s", folder);
    char *link = text_format("%s/" PCI "%s", root, bus_id);
    put_link(root, folder, speed);
    put(root, folder, "vendor", vendor);
    put(root, folder, "class", "0x030200");
    put(root, folder, "device", "0x2330");
    assert_int_equal(symlink(target, link), 0);
    free(link);
    free(target);
    free(folder);
}

static void put_port(const char *root, int index)
{
    char folder[64], bus_id[32], uevent[64];
    snprintf(folder, sizeof folder, IB "mlx5_%d", index);
    snprintf(bus_id, sizeof bus_id, "0000:2%d:00.0", index);
    snprintf(uevent, sizeof uevent, "PCI_SLOT_NAME=%s", bus_id);
    put_device(root, bus_id, "0x15b3", "32.0 GT/s PCIe");
    put(root, folder, "device/uevent", uevent);
    put(root, folder, "fw_ver", index < 4 ? "28.39.1002" : "20.31.1014");
    put(root, folder, "ports/1/state", index < 5 ? "4: ACTIVE" : "1: DOWN");
    put(root, folder, "ports/1/phys_state", index < 5 ? "5: LinkUp" : "2: Polling");
    put(root, folder, "ports/1/rate", index < 4 ? "400 Gb/sec (4X NDR)" : "100 Gb/sec (4X EDR)");
    put(root, folder, "ports/1/counters/symbol_error", "3");
}

static void put_host(const char *root)
{
    tree_put(root, PCI ".keep", "");
    put_link(root, "sys/devices/root", "32.0 GT/s PCIe");
    put_link(root, "sys/devices/root/up", "32.0 GT/s PCIe");
    put_link(root, "sys/devices/root/up/down", "32.0 GT/s PCIe");
    for (int i = 0; i < PORTS; i++)
        put_port(root, i);
    for (int i = 0; i < GPUS; i++) {
        char bus_id[32];
        snprintf(bus_id, sizeof bus_id, "0000:1%d:00.0", i);
        put_device(root, bus_id, "0x10de", i % 2 ? "2.5 GT/s PCIe" : "32.0 GT/s PCIe"); // idle
    }
    put(root, "sys/class/net/eno1", "type", "1");
    put(root, "sys/class/net/eno1", "carrier", "1");
    put(root, "sys/class/net/eno1", "speed", "10000");
    put(root, "sys/class/net/eno1", "device/uevent", "PCI_SLOT_NAME=0000:30:00.0");
    tree_put(root, "sys/module/nvidia/version", "550.90.07");
    tree_put(root, "sys/module/nvidia_peermem/initstate", "live");
    tree_put(root, "proc/self/limits", "Max locked memory  unlimited  unlimited  bytes");
    tree_put(root, "proc/self/status", "CapEff:\t0000000000000000");
}

// With what a tree cannot give: NVML's answers, a port's MTU, and /dev/shm.
static struct inventory *probe(const char *root)
{
    struct inventory *host = probe_inventory(root, true);
    host->nvml.loaded = true;
    host->shm = 64 * GIB;
    for (size_t i = 0; i < host->nic_count; i++)
        host->nics[i].mtu = 4096;
    for (size_t i = 0; i < host->gpu_count; i++) {
        inventory_gpus(host)[i].answered = true;
        inventory_gpus(host)[i].nvlinks_up = 18;
    }
    return host;
}

static void heal(struct cluster *cluster)
{
    for (int i = 0; i < HOSTS; i++) {
        free(cluster->hosts[i]);
        size_t bytes = inventory_bytes(cluster->healthy[i]);
        cluster->hosts[i] = memcpy(allocate(1, bytes), cluster->healthy[i], bytes);
    }
}

static int build_cluster(void **state)
{
    struct cluster *cluster = *state = NEW(struct cluster, 1);
    for (int i = 0; i < HOSTS; i++) {
        snprintf(cluster->names[i], sizeof cluster->names[i], "gpu%02d", i);
        put_host(cluster->roots[i] = tree_new());
        cluster->healthy[i] = probe(cluster->roots[i]);
    }
    heal(cluster);
    return 0;
}

static int free_cluster(void **state)
{
    struct cluster *cluster = *state;
    for (int i = 0; i < HOSTS; i++) {
        tree_free(cluster->roots[i]);
        free(cluster->healthy[i]);
        free(cluster->hosts[i]);
    }
    free(cluster);
    return 0;
}

// Probes the hosts from `first` to `last` with a file changed or, without `content`, gone.
static void plant(struct cluster *cluster, int first, int last, const char *name,
                  const char *content)
{
    for (int i = first; i <= last; i++) {
        char *path = text_format("%s/%s", cluster->roots[i], name);
        char *aside = text_format("%s/aside", cluster->roots[i]);
        assert_int_equal(rename(path, aside), 0);
        if (content)
            tree_put(cluster->roots[i], name, content);
        free(cluster->hosts[i]);
        cluster->hosts[i] = probe(cluster->roots[i]);
        assert_int_equal(rename(aside, path), 0);
        free(aside);
        free(path);
    }
}

static struct inventories inventories_of(struct cluster *cluster, size_t count)
{
    struct inventories inventories = {count, NEW(const char *, count),
                                      NEW(const struct inventory *, count), NULL};
    for (size_t i = 0; i < count; i++) {
        inventories.names[i] = cluster->names[i];
        inventories.hosts[i] = cluster->hosts[i];
    }
    return inventories;
}

// Compares the findings on the first `count` hosts, as "fault KIND HOSTS DEVICE;", and heals.
static void expect_among(struct cluster *cluster, size_t count, const char *expected,
                         const char *words)
{
    struct inventories inventories = inventories_of(cluster, count);
    struct host_findings findings_by_host = {0};
    compare_hosts(&findings_by_host, &inventories);
    check_each_host(&findings_by_host, &inventories);
    char *found = text_format("%s", ""), *messages = text_format("%s", "");
    for (size_t i = 0; i < findings_by_host.count; i++) {
        struct finding finding = host_finding_to_finding(&findings_by_host.each[i]);
        const char *hosts = json_string_value(json_object_get(finding.evidence, "hosts"));
        text_append(&found, "%s %s %s %s;", severity_names[finding.severity], finding.name,
                    hosts ? hosts : "-", finding.device ? finding.device : "-");
        text_append(&messages, "%s\n", finding.message);
        finding_free(&finding);
    }
    heal(cluster);
    assert_text(found, expected);
    assert_contains(messages, words);
    free(messages);
    host_findings_free(&findings_by_host);
    inventories_free(&inventories);
}

static void expect(struct cluster *cluster, const char *expected, const char *words)
{
    expect_among(cluster, HOSTS, expected, words);
}

TEST(a_healthy_fleet_is_quiet_and_of_one_kind)
{
    struct inventories inventories = inventories_of(*state, HOSTS);
    struct host_kinds kinds = inventories_by_kind(&inventories);
    char *screen = inventory_text(&kinds);
    assert_int_equal(kinds.count, 1);
    assert_contains(screen, "64 hosts: gpu[00-63]");
    assert_contains(screen, "4 x InfiniBand ACTIVE, 400 Gb/s (4X)");
    free(screen);
    record_free(&host_kinds_type, &kinds);
    inventories_free(&inventories);
    expect(*state, "", "");
    expect_among(*state, 1, "", "");
}

TEST(planted_files_are_found)
{
    static const struct {
        const char *file, *content, *finding, *words;
    } cases[] = {
        {IB "mlx5_2/ports/1/state", "1: DOWN", "fault port_down gpu17 mlx5_2;", "mlx5_2 is DOWN"},
        {IB "mlx5_2/ports/1/state", "2: INIT",
         "fault port_down gpu17 mlx5_2;warning no_subnet_manager gpu17 mlx5_2;", "INIT/LinkUp"},
        {IB "mlx5_1/ports/1/rate", "200 Gb/sec (2X NDR)", "fault slow_port gpu17 mlx5_1;",
         "1 x 200 Gb/s"},
        {IB "mlx5_4/ports/1/rate", "25 Gb/sec (1X EDR)", "fault slow_port gpu17 mlx5_4;", "63 h"},
        {IB "mlx5_3", NULL, "fault missing_nic gpu17 0000:23:00.0;", "is missing"},
        {IB "mlx5_0/fw_ver", "28.36.1010", "warning mixed_firmware gpu17 -;", "28.36.1010 and"},
        {IB "mlx5_0/ports/1/counters/symbol_error", "4000", "warning counter gpu17 mlx5_0;",
         "4000"},
        {IB "mlx5_0/ports/1/counters/symbol_error", "65535", "warning counter gpu17 mlx5_0;",
         "saturated"},
        {IB "mlx5_0/ports/1/counters/symbol_error", "N/A (no PMA)", "", ""},
        {PCI "0000:11:00.0/current_link_width", "8", "fault pcie_width gpu17 0000:11:00.0;",
         "x8 instead of x16"},
        {PCI "0000:10:00.0/current_link_speed", "2.5 GT/s PCIe", "", ""},
        {PCI "0000:10:00.0/max_link_speed", "16.0 GT/s PCIe",
         "fault pcie_speed gpu17 0000:10:00.0;", "16 GT/s"},
        {PCI "0000:21:00.0/current_link_width", "4", "fault pcie_width gpu17 mlx5_1;", "x4"},
        {PCI "0000:21:00.0/max_link_width", "8", "fault pcie_width gpu17 mlx5_1;", "8 lanes"},
        {PCI "0000:21:00.0/current_link_speed", "8.0 GT/s PCIe", "fault pcie_speed gpu17 mlx5_1;",
         "8 GT/s"},
        {PCI "0000:25:00.0/current_link_width", "4", "", ""},
        {PCI "0000:12:00.0", NULL, "fault missing_gpu gpu17 0000:12:00.0;", "GPUs: 3, where 63"},
        {PCI "0000:10:00.0/device", "0x20b0", "warning mixed_gpus gpu17 -;", "0x20b0"},
        {"sys/class/net/eno1/speed", "1000", "warning slow_port gpu17 eno1;", "1 x 1 Gb/s"},
        {"sys/module/nvidia/version", "535.1", "warning mixed_drivers gpu17 -;", "535.1"},
        {"sys/module/nvidia_peermem", NULL, "fault no_gpudirect gpu17 -;", "host memory"},
        {"proc/self/limits", "Max locked memory  65536  65536  bytes", "fault memlock gpu17 -;",
         "64 KiB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        plant(*state, 17, 17, cases[i].file, cases[i].content);
        expect(*state, cases[i].finding, cases[i].words);
    }
}

TEST(a_narrowed_link_above_a_switch_counts)
{
    struct cluster *cluster = *state;
    plant(cluster, 3, 3, "sys/devices/root/up/current_link_width", "4");
    assert_int_equal(inventory_gpus(cluster->hosts[3])->pcie.width, 4);
    assert_int_equal(inventory_gpus(cluster->hosts[4])->pcie.width, 16);
    heal(cluster);
}

TEST(only_a_real_capability_lifts_the_memlock_limit)
{
    char *root = tree_new();
    tree_put(root, "proc/self/limits", "Max locked memory  65536  65536  bytes");
    tree_put(root, "proc/self/status", "CapEff:\t0000000000004000");
    for (int enclosed = 0; enclosed < 2; enclosed++) {
        tree_put(root, "proc/self/uid_map", enclosed ? "0 1000 1" : "0 0 4294967295");
        struct inventory *host = probe_inventory(root, false);
        assert_int_equal(host->memlock, enclosed ? 65536 : UNLIMITED);
        free(host);
    }
    tree_free(root);
}

TEST(like_faults_are_one_finding)
{
    plant(*state, 8, 11, IB "mlx5_0/ports/1/state", "1: DOWN");
    expect(*state, "fault port_down gpu[08-11] mlx5_0;", "where 60 hosts have");
}

TEST(what_all_hosts_share_is_no_fault)
{
    plant(*state, 0, HOSTS - 1, IB "mlx5_0/ports/1/state", "1: DOWN");
    expect(*state, "", "");
    plant(*state, 0, HOSTS - 1, PCI "0000:11:00.0/current_link_width", "8");
    expect(*state, "warning pcie_width gpu[00-63] 0000:11:00.0;", "design");
    plant(*state, 0, HOSTS - 1, "sys/module/nvidia_peermem", NULL);
    expect(*state, "warning no_gpudirect gpu[00-63] -;", "");
}

TEST(without_a_majority_nobody_is_blamed)
{
    plant(*state, 1, 1, IB "mlx5_0/ports/1/state", "1: DOWN");
    expect_among(*state, 2, "fault hosts_differ - -;", "3 x 400 Gb/s + 1 x 100 Gb/s in gpu01");
    plant(*state, 0, 31, "sys/module/nvidia/version", "535.1");
    expect(*state, "warning hosts_differ - -;", "535.1 in gpu[00-31]");
}

TEST(better_hosts_are_never_blamed)
{
    plant(*state, 0, 39, IB "mlx5_0/ports/1/state", "1: DOWN");
    expect(*state, "fault hosts_differ - -;", "gpu[40-63]");
    plant(*state, 5, 5, IB "mlx5_5/ports/1/state", "4: ACTIVE");
    expect(*state, "warning hosts_differ - -;", "2 x 100 Gb/s in gpu05");
}

TEST(without_rdma_ethernet_matters)
{
    struct cluster *cluster = *state;
    plant(cluster, 0, 2, "sys/class/infiniband", NULL);
    expect_among(cluster, 3, "", "");
    plant(cluster, 0, 2, "sys/class/infiniband", NULL);
    cluster->hosts[1]->nics[0].gbps = 1;
    expect_among(cluster, 3, "fault slow_port gpu01 eno1;", "");
}

TEST(gpus_that_go_unchecked_are_reported)
{
    struct cluster *cluster = *state;
    inventory_gpus(cluster->hosts[9])[2].answered = false;
    expect(cluster, "fault missing_gpu gpu09 0000:12:00.0;warning gpu_unchecked gpu09 -;", "3 of");
    for (int has_driver = 0; has_driver < 2; has_driver++) {
        for (int i = 0; i < GPUS; i++)
            inventory_gpus(cluster->hosts[9])[i].answered = false;
        cluster->hosts[9]->nvml.loaded = false;
        cluster->hosts[9]->driver[has_driver ? sizeof cluster->hosts[9]->driver - 1 : 0] = '\0';
        expect(cluster,
               has_driver ? "warning gpu_unchecked gpu09 -;" : "fault gpu_unusable gpu09 -;", "");
    }
    snprintf(cluster->hosts[9]->nvml.failure, sizeof cluster->hosts[9]->nvml.failure, "mismatch");
    expect(cluster, "fault gpu_unusable gpu09 -;", "mismatch");
}

TEST(nvlinks_are_compared_within_and_between_hosts)
{
    struct cluster *cluster = *state;
    inventory_gpus(cluster->hosts[9])[2].nvlinks_up = 0;
    expect(cluster, "fault nvlink_down gpu09 0000:12:00.0;", "has 0 active");
    for (int i = 0; i < GPUS; i++)
        inventory_gpus(cluster->hosts[9])[i].nvlinks_up = 0;
    expect(cluster, "fault nvlink_down gpu09 -;", "where 63 hosts have 18");
    inventory_gpus(cluster->hosts[0])[2].nvlinks_up = 0; // one bridged pair
    inventory_gpus(cluster->hosts[0])[3].nvlinks_up = 0;
    expect_among(cluster, 1, "", "");
}

TEST(settings_and_locality_are_checked)
{
    struct cluster *cluster = *state;
    cluster->hosts[9]->nics[1].mtu = 1024;
    expect(cluster, "fault mixed_mtu gpu09 mlx5_1;", "1024");
    cluster->hosts[9]->nics[1].kind = NIC_ROCE;
    expect(cluster, "fault no_gid gpu09 mlx5_1;", "GID");
    cluster->hosts[9]->shm = 64 * MIB;
    expect(cluster, "warning small_shm gpu09 -;", "64 MiB");
    cluster->hosts[9]->cpus_to_gpu = NEAR_OTHER_NUMA_NODE;
    expect(cluster, "warning far_binding gpu09 -;", "NUMA");
    inventory_gpus(cluster->hosts[9])[1].nearest_nic = NEAR_OTHER_NUMA_NODE;
    expect(cluster, "warning far_nic gpu09 0000:11:00.0;", "NUMA");
    inventory_gpus(cluster->hosts[9])[1].throttle = THROTTLE_HARDWARE;
    expect(cluster, "warning gpu_throttled gpu09 0000:11:00.0;", "");
}

TEST(the_record_of_4000_hosts_is_small)
{
    enum { MANY = 4000 };
    struct cluster *cluster = *state;
    char(*names)[16] = allocate(MANY, sizeof *names);
    struct inventories inventories = {MANY, NEW(const char *, MANY),
                                      NEW(const struct inventory *, MANY), names};
    plant(cluster, 1, 1, IB "mlx5_0/ports/1/state", "1: DOWN");
    for (int i = 0; i < MANY; i++) {
        snprintf(names[i], sizeof names[i], "n%04d", i);
        inventories.names[i] = names[i];
        inventories.hosts[i] = cluster->hosts[i == 0 ? 1 : 2 + i % 8];
    }
    struct host_kinds kinds = inventories_by_kind(&inventories);
    char *screen = inventory_text(&kinds);
    json_t *json = record_to_json(&host_kinds_type, &kinds);
    assert_in_range(json_dumpb(json, NULL, 0, JSON_COMPACT), 1, 4000);
    json_decref(json);
    assert_contains(screen, "#\n# 3999 hosts: n[0001-3999]\n");
    assert_contains(screen, "# 1 host: n0000\n# - NIC   4 x InfiniBand ACTIVE");
    free(screen);
    record_free(&host_kinds_type, &kinds);
    inventories_free(&inventories);
    heal(cluster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_fleet_is_quiet_and_of_one_kind),
        cmocka_unit_test(planted_files_are_found),
        cmocka_unit_test(a_narrowed_link_above_a_switch_counts),
        cmocka_unit_test(only_a_real_capability_lifts_the_memlock_limit),
        cmocka_unit_test(like_faults_are_one_finding),
        cmocka_unit_test(what_all_hosts_share_is_no_fault),
        cmocka_unit_test(without_a_majority_nobody_is_blamed),
        cmocka_unit_test(better_hosts_are_never_blamed),
        cmocka_unit_test(without_rdma_ethernet_matters),
        cmocka_unit_test(gpus_that_go_unchecked_are_reported),
        cmocka_unit_test(nvlinks_are_compared_within_and_between_hosts),
        cmocka_unit_test(settings_and_locality_are_checked),
        cmocka_unit_test(the_record_of_4000_hosts_is_small),
    };
    return cmocka_run_group_tests(tests, build_cluster, free_cluster);
}
