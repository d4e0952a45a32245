#include "tests/unit/tree.h"

#include "base/numbers.h"
#include "probe/environment.h"
#include "probe/gpus.h"
#include "probe/memory.h"

TEST(free_memory_is_the_least_of_host_and_cgroups)
{
    char *root = tree_new();
    tree_put(root, "proc/meminfo", "MemTotal: 99999999 kB\nMemAvailable:    8388608 kB");
    tree_put(root, "proc/self/cgroup", "0::/job/step");
    tree_put(root, "sys/fs/cgroup/job/step/memory.max", "max");
    assert_int_equal(probe_free_memory(root), 8 * GIB);

    tree_put(root, "sys/fs/cgroup/job/memory.max", "1000000");
    tree_put(root, "sys/fs/cgroup/job/memory.current", "400000");
    tree_put(root, "sys/fs/cgroup/job/memory.stat", "anon 5\ninactive_file 100000");
    assert_int_equal(probe_free_memory(root), 700000);

    tree_put(root, "proc/self/cgroup", "5:cpu:/other\n4:memory:/box");
    tree_put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
    tree_put(root, "sys/fs/cgroup/memory/box/memory.limit_in_bytes", "5000");
    tree_put(root, "sys/fs/cgroup/memory/box/memory.usage_in_bytes", "6000");
    assert_int_equal(probe_free_memory(root), 0);
    tree_free(root);
}

static size_t count_gpus(const char *root)
{
    size_t count;
    free(probe_gpus(root, PCI_VENDOR_NVIDIA, &count));
    return count;
}

TEST(only_nvidia_display_controllers_are_gpus)
{
    char *root = tree_new();
    assert_int_equal(count_gpus(root), 0);
    tree_put(root, "sys/bus/pci/devices/0000:01:00.0/vendor", "0x10de");
    tree_put(root, "sys/bus/pci/devices/0000:01:00.0/class", "0x068000");
    tree_put(root, "sys/bus/pci/devices/0000:02:00.0/vendor", "0x1a03");
    tree_put(root, "sys/bus/pci/devices/0000:02:00.0/class", "0x030000");
    assert_int_equal(count_gpus(root), 0);
    tree_put(root, "sys/bus/pci/devices/0000:01:00.0/class", "0x030200");
    assert_int_equal(count_gpus(root), 1);
    tree_free(root);
}

TEST(only_steering_variables_without_secrets_are_public)
{
    char *environment[] = {"PATH=/bin",
                           "NCCL_IB_PKEY=1",
                           "NCCL_API_KEY=x",
                           "FI_CXI_AUTH=x",
                           "UCX_Password=x",
                           "UCX_TLS=rc",
                           "OMPI_MCA_orte_precondition_transports=x",
                           NULL};
    const char **kept = public_variables(environment);
    assert_string_equal(kept[0], "NCCL_IB_PKEY=1");
    assert_string_equal(kept[1], "UCX_TLS=rc");
    assert_null(kept[2]);
    free(kept);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(free_memory_is_the_least_of_host_and_cgroups),
        cmocka_unit_test(only_nvidia_display_controllers_are_gpus),
        cmocka_unit_test(only_steering_variables_without_secrets_are_public),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
