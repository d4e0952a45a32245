#include "tests/unit/unit.h"

#include "modes/diagnose/slurm_topology.h"

static const char *const hosts[] = {"r1n08", "r1n10.example.org", "r2n09", "login"};

static struct error *parse(struct topology *topology, const char *text)
{
    char *copy = text_format("%s", text);
    struct error *error = topology_parse(topology, copy, hosts, COUNT_OF(hosts));
    free(copy);
    return error;
}

TEST(a_topology_reads_alike_however_it_was_typed)
{
    const char *const texts[] = {
        "SwitchName=a Nodes=r1n[08-10]\nSwitchName=b Nodes=r[2-3]n[01,09],login\n"
        "SwitchName=top Switches=a,b\nSwitchName=top2 Switches=a,b\n",
        "# Our fabric\r\n\r\n  switchname = a\tnodes=\"R1N08,r1n10\" LinkSpeed=400 # rack 1\r\n"
        "SWITCHNAME=b NODES=login.example.org,\\\r\nr2n09,r1n08\r\nSwitchName=top Switches=b,a"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct topology topology;
        assert_no_error(parse(&topology, texts[i]));
        assert_memory_equal(topology.leaf_of, ((int[]){0, 0, 1, 1}), 4 * sizeof(int));
        assert_int_equal(topology_height(&topology), 2);
        assert_string_equal(topology.switches[topology_above(&topology, 3, 1)].name, "top");
        topology_free(&topology);
    }
}

TEST(a_bad_topology_is_refused_with_its_cause)
{
    const char *const cases[][2] = {
        {"", "no SwitchName"},
        {"Our fabric\nSwitchName=a Nodes=x", "line 1: 'Our' is not KEY=VALUE"},
        {"SwitchName=a Hosts=x", "unknown key 'Hosts'"},
        {"SwitchName=a Nodes=r1n[08-10]", "no switch lists login,r2n09"},
        {"\nSwitchName=a Nodes=n[3-1]", "line 2: 'n[3-1]' is not a list"},
        {"SwitchName=a Nodes=n[1-", "is not a list"},
        {"SwitchName=a Nodes=n[]", "is not a list"},
        {"SwitchName=a Nodes=n[0-999999999]m[0-999999999]", "more than 4000000 names"},
        {"SwitchName=a Switches=b", "no line defines the switch 'b'"},
        {"SwitchName=a Nodes=x\nSwitchName=a Nodes=y", "two lines define"},
        {"SwitchName=a Switches=b\nSwitchName=b Switches=a", "loop"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct topology topology;
        assert_error(parse(&topology, cases[i][0]), CODE_USAGE, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_topology_reads_alike_however_it_was_typed),
        cmocka_unit_test(a_bad_topology_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
