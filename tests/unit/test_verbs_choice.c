// Which ports the verbs back end may use, on a made-up host.
#include "tests/unit/tree.h"

#if HAVE_verbs
#include "backends/verbs/port_choice.h"

static void put_port(const char *root, const char *port, const char *state, const char *layer,
                     const char *rate)
{
    const char *const files[][2] = {{"state", state},
                                    {"link_layer", layer},
                                    {"rate", rate},
                                    {"gids/0", "::ffff:10.0.0.1"},
                                    {"gid_attrs/types/0", "RoCE v2"}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char *path = text_format("sys/class/infiniband/%s/%s", port, files[i][0]);
        tree_put(root, path, files[i][1]);
        free(path);
    }
}

// The ports' names, or the exit code and the message.
static char *outcome(const char *root, const char *ports, int gid_index)
{
    struct port_choice choice;
    struct rdma_settings settings = {.ports = ports, .gid_index = gid_index};
    struct error *error = port_choice_make(&choice, root, &settings);
    char *text = error ? text_format("%d %.60s", (int)error->code, error->message) : NULL;
    for (size_t i = 0; !error && i < choice.count; i++)
        text_append(&text, "%s ", port_name(&choice.ports[i]).text);
    error_free(error);
    free(choice.ports);
    return text;
}

TEST(the_fastest_kind_is_taken_unless_ports_are_named)
{
    char *root = tree_new();
    put_port(root, "b/ports/1", "2: INIT", "InfiniBand", "400 Gb/sec (4X NDR)");
    assert_text(outcome(root, NULL, -1), "5 no usable RDMA port: b:1 is INIT ()");
    put_port(root, "a/ports/1", "4: ACTIVE", "Ethernet", "100 Gb/sec (4X EDR)");
    put_port(root, "b/ports/2", "4: ACTIVE", "InfiniBand", "400 Gb/sec (4X NDR)");
    // A degraded port stays in, so that a run shows it.
    put_port(root, "c/ports/1", "4: ACTIVE", "InfiniBand", "10 Gb/sec (4X SDR)");
    assert_text(outcome(root, NULL, -1), "b:2 c:1 ");
    assert_text(outcome(root, "c,a:1,b,c", -1), "c:1 a:1 b:2 c:1 ");
    assert_text(outcome(root, "a,b:1", -1), "5 b:1 is INIT ()");
    assert_text(outcome(root, "a", 1), "6 --gid-index: a:1 has no RoCE v2 GID at index 1");
    assert_text(outcome(root, "a,", -1),
                "6 --rdma-port: there is no port \"\"; there is a:1, b:1, b:2, c:");
    tree_free(root);
}
#endif

int main(void)
{
#if HAVE_verbs
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fastest_kind_is_taken_unless_ports_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
#endif
}
