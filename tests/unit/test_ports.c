// RDMA ports and their locality, on made-up trees.
#include "probe/locality.h"
#include "probe/ports.h"
#include "tests/unit/tree.h"

static void put_in(const char *root, const char *folder, const char *name, const char *content)
{
    char *path = text_format("%s/%s", folder, name);
    tree_put(root, path, content);
    free(path);
}

#define DEVICES "sys/class/infiniband"
#define PORT DEVICES "/mlx5_0/ports/1"

static struct port only_port(const char *root)
{
    size_t count;
    struct port *ports = probe_ports(root, &count);
    assert_int_equal(count, 1);
    struct port port = ports[0];
    free(ports);
    return port;
}

TEST(ports_come_in_natural_order)
{
    char *root = tree_new();
    size_t count = 1;
    assert_null(probe_ports(root, &count));
    assert_int_equal(count, 0);
    put_in(root, DEVICES, "mlx5_10/ports/1/state", "2: INIT");
    put_in(root, DEVICES, "mlx5_2/ports/2/phys_state", "2: Polling");
    put_in(root, DEVICES, "mlx5_2/ports/1/state", "4: ACTIVE");
    put_in(root, DEVICES, "mlx5_2/fw_ver", "28.39.1002");
    put_in(root, DEVICES, "mlx5_2/device/uevent", "DRIVER=x\nPCI_SLOT_NAME=0000:1a:00.1\nA=b");
    put_in(root, DEVICES, "rxe0/ports/1/state", "4: ACTIVE");
    put_in(root, DEVICES, "rxe0/parent", "eth0");
    put_in(root, DEVICES, "rxe0/device/uevent", "PCI_SLOT_NAME=0000:00:03.0");
    struct port *ports = probe_ports(root, &count);
    assert_int_equal(count, 4);
    assert_true(ports[0].active && ports[1].number == 2 && !ports[2].active);
    assert_string_equal(ports[1].physical_state, "Polling");
    assert_string_equal(ports[1].firmware, "28.39.1002");
    assert_string_equal(ports[1].bus_id, "0000:1a:00.1");
    assert_string_equal(ports[2].device, "mlx5_10");
    assert_string_equal(ports[2].state, "INIT");
    assert_string_equal(ports[3].bus_id, "");
    free(ports);
    tree_free(root);
}

TEST(rates_are_net_of_the_line_code)
{
    static const char *const cases[][3] = {
        {"InfiniBand", "2.5 Gb/sec (1X SDR)", "2.0 1"},
        {"InfiniBand", "10 Gb/sec (4X)", "8.0 4"},
        {"InfiniBand", "40 Gb/sec (4X QDR)", "32.0 4"},
        {"InfiniBand", "40 Gb/sec (4X FDR10)", "40.0 4"},
        {"InfiniBand", "56 Gb/sec (4X FDR)", "54.5 4"},
        {"InfiniBand", "100 Gb/sec (2X HDR)", "100.0 2"},
        {"InfiniBand", "800 Gb/sec (4X XDR)", "800.0 4"},
        {"Ethernet", "40 Gb/sec (4X QDR)", "40.0 4"},
        {"InfiniBand", "junk", "0.0 0"},
    };
    char *root = tree_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_in(root, PORT, "link_layer", cases[i][0]);
        put_in(root, PORT, "rate", cases[i][1]);
        struct port port = only_port(root);
        assert_text(text_format("%.1f %d", port.gbps, port.lanes), cases[i][2]);
    }
    tree_free(root);
}

TEST(the_best_gid_is_roce_v2_and_routable)
{
    // Each row adds a slot: its index, type and GID, and the index that is then the best.
    static const char *const slots[][4] = {
        {"0", "IB/RoCE v1", "0000:0000:0000:0000:0000:ffff:0a00:0001", "-1"},
        {"1", "RoCE v2", "0000:0000:0000:0000:0000:0000:0000:0000", "-1"},
        {"2", "RoCE v2", "fe80:0000:0000:0000:0000:00ff:fe00:0001", "2"},
        {"3", "RoCE v2", "0000:0000:0000:0000:0000:ffff:a9fe:0001", "3"},
        {"4", "RoCE v2", "fd00:0000:0000:0000:0000:0000:0000:0001", "4"},
        {"10", "RoCE v2", "0000:0000:0000:0000:0000:ffff:0a00:0002", "10"},
        {"7", "RoCE v2", "0000:0000:0000:0000:0000:ffff:0a00:0001", "7"},
    };
    char *root = tree_new();
    put_in(root, PORT, "link_layer", "Ethernet");
    put_in(root, PORT, "gid_attrs/ndevs/7", "eth2");
    for (size_t i = 0; i < COUNT_OF(slots); i++) {
        put_in(root, PORT "/gid_attrs/types", slots[i][0], slots[i][1]);
        put_in(root, PORT "/gids", slots[i][0], slots[i][2]);
        assert_text(text_format("%d", only_port(root).gid_index), slots[i][3]);
    }
    struct port port = only_port(root);
    assert_string_equal(port.gid, "::ffff:10.0.0.1");
    assert_string_equal(port.netdev, "eth2");
    put_in(root, PORT, "link_layer", "InfiniBand");
    assert_int_equal(only_port(root).gid_index, 0);
    tree_free(root);
}

// A bridge leads to the buses from `first` to `last`; other devices have 0 for both.
static void put_pci(const char *root, const char *bus_id, const char *cpus, int first, int last)
{
    char *folder = text_format("sys/bus/pci/devices/%s", bus_id);
    put_in(root, folder, "class", first ? "0x060400" : "0x020700");
    put_in(root, folder, "local_cpus", cpus);
    unsigned char config[256] = {[0x0e] = first > 0,
                                 [0x18] = (unsigned char)strtol(bus_id + 5, NULL, 16),
                                 [0x19] = (unsigned char)first,
                                 [0x1a] = (unsigned char)last};
    char *path = text_format("%s/%s/config", root, folder);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fwrite(config, 1, sizeof config, file);
    fclose(file);
    free(path);
    free(folder);
}

static void put_socket(const char *root, int index, const char *cpus)
{
    char *cpu = text_format("sys/devices/system/cpu/cpu%d/topology", index);
    char *node = text_format("sys/devices/system/node/node%d", index);
    put_in(root, cpu, "core_cpus", cpus);
    put_in(root, cpu, "package_cpus", cpus);
    put_in(root, node, "cpumap", cpus);
    free(cpu);
    free(node);
}

TEST(nearness_follows_switches_and_nodes)
{
    char *root = tree_new();
    assert_int_equal(locality_between(locality_load(root), "", "0000:03:00.0"), NEAR_UNKNOWN);
    tree_put(root, "sys/devices/system/cpu/online", "0-1");
    put_socket(root, 0, "1");
    put_socket(root, 1, "2");
    put_pci(root, "0000:00:01.0", "1", 1, 3);
    put_pci(root, "0000:01:00.0", "1", 2, 2);
    put_pci(root, "0000:01:01.0", "1", 3, 3);
    put_pci(root, "0000:02:00.0", "1", 0, 0);
    put_pci(root, "0000:03:00.0", "1", 0, 0);
    put_pci(root, "0000:00:02.0", "1", 0, 0);
    put_pci(root, "0000:80:00.0", "2", 0, 0);
    struct locality *locality = locality_load(root);
    tree_free(root);
#if HAVE_hwloc
    const char *gpu = "0000:02:00";
    assert_int_equal(locality_between(locality, gpu, "0000:03:00.0"), NEAR_SAME_SWITCH);
    assert_int_equal(locality_between(locality, gpu, "0000:00:02.0"), NEAR_SAME_NUMA_NODE);
    assert_int_equal(locality_between(locality, gpu, "0000:80:00.0"), NEAR_OTHER_NUMA_NODE);
#endif
    assert_int_equal(locality_between(locality, "0000:02:00", "0000:99:00.0"), NEAR_UNKNOWN);
    assert_int_equal(locality_between(locality, "0000:02:00", ""), NEAR_UNKNOWN);
    assert_int_equal(locality_between(locality, "", "0000:80:00.0"), NEAR_UNKNOWN);
    locality_free(locality);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ports_come_in_natural_order),
        cmocka_unit_test(rates_are_net_of_the_line_code),
        cmocka_unit_test(the_best_gid_is_roce_v2_and_routable),
        cmocka_unit_test(nearness_follows_switches_and_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
