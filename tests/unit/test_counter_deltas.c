// What moved on the hosts, what that suggests, and when it becomes a finding.
#include "modes/soak/counter_deltas.h"
#include "modes/soak/counter_events.h"
#include "tests/unit/unit.h"

static struct process processes[] = {{.host_name = "a"}, {.host_name = "b"}, {.host_name = "c"}};
static const struct job job = {.processes = processes};

static void add(struct counter_deltas *sum, enum health_counter which, double change, int process)
{
    struct counter_deltas more = {0};
    more.of[which] = (struct counter_delta){change, change, process, READING_EXACT};
    counter_deltas_add(sum, &more);
}

// Ten seconds against the hundred before.
static void expect(const struct counter_deltas *during, const struct counter_deltas *before,
                   const char *part, const char *suspect)
{
    const char *host = "unset";
    char *text = counter_deltas_explain(during, 10, before, 100, &job, &host);
    assert_contains(text ? text : "nothing", part);
    assert_string_equal(host ? host : "nobody", suspect);
    free(text);
}

TEST(congestion_tells_only_when_unusual_and_blames_nobody)
{
    enum health_counter wait = health_counter_of_file("port_xmit_wait");
    struct counter_deltas before = {0}, during = {0};
    add(&before, wait, 10000, 1);
    add(&during, wait, 1500, 1);
    expect(&during, &before, "nothing", "nobody");
    add(&during, wait, 8500, 1);
    expect(&during, &before, "10000 (usually 1000) on host b, which suggests congestion", "nobody");
    assert_null(counter_deltas_explain(&during, 10, &before, 0, &job, NULL));
}

TEST(link_errors_blame_a_host_that_has_many_and_most)
{
    enum health_counter symbol = health_counter_of_file("symbol_error");
    struct counter_deltas before = {0}, during = {0};
    add(&during, symbol, 5, 1);
    expect(&during, &before, "symbol_error rose by 5 on host b.", "nobody");
    for (int i = 0; i < 100; i++)
        add(&during, symbol, 1, 2);
    expect(&during, &before, "mostly on host c, which suggests a bad cable", "c");
    add(&during, symbol, 90, 0);
    expect(&during, &before, "on several hosts", "nobody");
    add(&before, symbol, 2000, 2);
    expect(&during, &before, "nothing", "nobody");
}

TEST(evidence_against_two_hosts_names_neither)
{
    struct counter_deltas before = {0}, during = {0};
    add(&during, HEALTH_GPU_HOT, 10, 2);
    expect(&during, &before, "a hot GPU", "c");
    add(&during, HEALTH_FLAP, 1, 1);
    expect(&during, &before, "link_flap rose by 1 on host b", "nobody");
    add(&before, HEALTH_GPU_HOT, 100, 2);
    add(&before, HEALTH_FLAP, 10, 1);
    expect(&during, &before, "link_flap", "b");
}

static void list(void *text, const char *name, const char *class, double value, bool is_gauge)
{
    text_append(text, "%s %s %g %d;", name, class, value, is_gauge);
}

TEST(json_has_what_moved_and_the_visit_what_exists)
{
    struct counter_deltas sum = {0},
                          gpus = {.min_clock_mhz = {1410, 1}, .max_temperature_c = {71, 2}};
    gpus.of[HEALTH_FLAP].state = READING_AT_LEAST;
    counter_deltas_add(&sum, &gpus);
    add(&sum, HEALTH_FLAP, 2, 1);
    add(&sum, HEALTH_GPU_HOT, 0, 0);
    json_t *json = counter_deltas_to_json(&sum, &job);
    assert_text(json_dumps(json, JSON_COMPACT),
                "{\"link_flap\":{\"change\":2,\"class\":\"link_flap\",\"host\":\"b\","
                "\"at_least\":true},\"gpu_clock_mhz\":{\"least\":1410,\"host\":\"b\"},"
                "\"gpu_temperature_c\":{\"most\":71,\"host\":\"c\"}}");
    json_decref(json);
    char *text = NULL;
    counter_deltas_each(&sum, list, (void *)&text);
    assert_text(text, "link_flap link_flap 2 0;gpu_hot gpu_throttle 0 0;"
                      "gpu_clock_mhz gpu 1410 1;gpu_temperature_c gpu 71 1;");
}

TEST(a_counter_that_grows_for_days_gives_a_handful_of_findings)
{
    struct readings readings = {.device = "mlx5_0"};
    readings_add(&readings, health_counter_of_file("symbol_error"), 1);
    readings_add(&readings, health_counter_of_file("port_xmit_wait"), 1000);
    readings_add(&readings, health_counter_of_file("tx_dropped"), 1000);
    struct device_totals past = {0};
    struct counter_event *counter_events = NULL;
    size_t count = 0;
    for (int second = 0; second < 3 * 86400; second++)
        counter_events_collect(&counter_events, &count, &past, &readings, 0);
    assert_int_equal(count, 6);
    struct finding finding = counter_events_finding(&counter_events[2], "b");
    assert_contains(finding.message, "host b, mlx5_0: symbol_error rose by 100 since the start. C");
    finding_free(&finding);
    free(counter_events);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(congestion_tells_only_when_unusual_and_blames_nobody),
        cmocka_unit_test(link_errors_blame_a_host_that_has_many_and_most),
        cmocka_unit_test(evidence_against_two_hosts_names_neither),
        cmocka_unit_test(json_has_what_moved_and_the_visit_what_exists),
        cmocka_unit_test(a_counter_that_grows_for_days_gives_a_handful_of_findings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
