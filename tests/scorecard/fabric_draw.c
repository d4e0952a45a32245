// Which fabrics and faults there are.
#include <stdlib.h>

#include "base/alloc.h"
#include "tests/scorecard/fabric.h"
#include "tests/scorecard/random.h"

const char *const part_labels[] = {"host", "device", "link", "uplink", "rail"};
const char *const timing_labels[] = {"steady", "flapping", "late"};

#define ONE_OF(random, choices) ((choices)[draw_below(random, COUNT_OF(choices))])

static void make_switches(struct fabric *fabric)
{
    int hosts = fabric->cluster.host_count, leaves = fabric->leaves;
    int groups = (leaves + fabric->leaves_per_group - 1) / fabric->leaves_per_group;
    int count = leaves + groups + (groups > 1);
    struct network_switch *switches = NEW(struct network_switch, count);
    for (int leaf = 0; leaf < leaves; leaf++)
        switches[leaf] = (struct network_switch){text_format("leaf%d", leaf),
                                                 leaves + leaf / fabric->leaves_per_group, 0};
    for (int group = 0; group < groups; group++)
        switches[leaves + group] =
            (struct network_switch){text_format("group%d", group), groups > 1 ? count - 1 : -1, 1};
    if (groups > 1)
        switches[count - 1] = (struct network_switch){text_format("top"), -1, 2};
    fabric->topology = (struct topology){switches, count, NEW(int, hosts)};
    for (int host = 0; host < hosts; host++)
        fabric->topology.leaf_of[host] = host / fabric->hosts_per_leaf;
}

static void draw_network(struct fabric *fabric)
{
    static const int leaf_sizes[] = {2, 4, 4, 6, 8, 8, 10, 16, 16, 20, 32};
    uint64_t *random = &fabric->random;
    int hosts = fabric->cluster.host_count;
    do
        fabric->hosts_per_leaf = ONE_OF(random, leaf_sizes);
    while (hosts > 64 * fabric->hosts_per_leaf);
    fabric->leaves = (hosts + fabric->hosts_per_leaf - 1) / fabric->hosts_per_leaf;
    int ratio = draw_chance(random, 0.4) ? 1 : 2 + draw_below(random, 4);
    fabric->cables = (fabric->hosts_per_leaf + ratio - 1) / ratio;
    bool dragonfly = fabric->leaves >= 8 && draw_chance(random, 0.4);
    fabric->leaves_per_group = dragonfly ? 4 << (fabric->leaves > 32) : fabric->leaves;
    fabric->global_cables = (fabric->leaves_per_group * fabric->cables + 1) / 2;
    fabric->hashed = draw_chance(random, 0.4);
    make_switches(fabric);
    fabric->cluster.topology = draw_chance(random, 0.7) ? &fabric->topology : NULL;
    if (draw_chance(random, 0.5))
        fabric->cluster.oversubscription = ratio * (dragonfly ? 2 : 1);
}

static void draw_hosts(struct fabric *fabric)
{
    static const double link_rates[] = {1.25, 3.125, 12.5, 25, 50};
    uint64_t *random = &fabric->random;
    struct cluster *cluster = &fabric->cluster;
    double link_rate = ONE_OF(random, link_rates), stated = draw_chance(random, 0.8) * link_rate;
    fabric->wire = link_rate * draw_between(random, 0.88, 0.98);
    double kind = draw_uniform(random);
    double busy_hosts = kind < 0.7 ? 0 : kind < 0.85 ? 0.1 : 1;
    for (int host = 0; host < cluster->host_count; host++) {
        cluster->hosts[host] = (struct cluster_host){text_format("n%d", host), host * fabric->rails,
                                                     fabric->rails, stated, fabric->rails};
        fabric->busy[host] = draw_chance(random, busy_hosts) * draw_between(random, 0.05, 0.2);
    }
    for (int port = 0; port < cluster->port_count; port++) {
        cluster->ports[port].rank = port;
        fabric->port_speeds[port] = draw_between(random, 0.985, 1);
    }
}

void fabric_draw(struct fabric *fabric, uint64_t seed, int max_hosts)
{
    static const int rail_counts[] = {1, 1, 1, 2, 2, 4, 8};
    *fabric = (struct fabric){.seed = seed, .random = seed};
    uint64_t *random = &fabric->random;
    *random = draw_bits(random);
    // Most jobs are small, and small ones give the least evidence.
    int hosts = (int)draw_scale(random, 3,
                                draw_chance(random, 0.8) ? fmin(max_hosts, 64) + 1 : max_hosts + 1);
    fabric->rails = ONE_OF(random, rail_counts);
    int ports = hosts * fabric->rails;
    fabric->cluster = (struct cluster){.hosts = NEW(struct cluster_host, hosts),
                                       .ports = NEW(struct cluster_port, ports),
                                       .host_count = hosts,
                                       .port_count = ports,
                                       .tolerance = 0.05};
    fabric->port_speeds = NEW(double, ports);
    fabric->busy = NEW(double, hosts);
    fabric->hop = draw_scale(random, 0.5e-6, 10e-6);
    fabric->jitter = draw_scale(random, 0.002, 0.02);
    fabric->hiccups = draw_scale(random, 1e-4, 0.03);
    draw_network(fabric);
    draw_hosts(fabric);
}

// Only an uplink that the job can fill has a loss, and only a third switch shows whose it is.
static bool can_have(const struct fabric *fabric, const struct planted_fault *fault)
{
    int hosts = fabric->cluster.host_count, full_leaves = hosts / fabric->hosts_per_leaf;
    int first_sibling = fault->leaf - fault->leaf % fabric->leaves_per_group;
    switch (fault->part) {
    case PART_DEVICE:
    case PART_RAIL:
        return fabric->rails > 1;
    case PART_LINK:
        return hosts <= 128 && fault->host != fault->peer;
    case PART_UPLINK:
        return fault->leaf < full_leaves && full_leaves - first_sibling >= 3;
    default:
        return true;
    }
}

// Faults that share a part have no one right answer.
static bool overlaps(const struct planted_fault *a, const struct planted_fault *b)
{
    bool wide = a->part >= PART_UPLINK && b->part >= PART_UPLINK;
    return wide || a->host == b->host || a->host == b->peer || a->peer == b->host ||
           a->peer == b->peer ||
           (a->part != b->part && a->rail == b->rail &&
            (a->part == PART_RAIL || b->part == PART_RAIL));
}

static struct planted_fault draw_fault(struct fabric *fabric, double latest_start)
{
    uint64_t *random = &fabric->random;
    struct planted_fault fault = {.part = (enum part)draw_below(random, PART_COUNT)};
    fault.host = draw_below(random, fabric->cluster.host_count);
    fault.peer =
        fault.part == PART_LINK ? draw_below(random, fabric->cluster.host_count) : fault.host;
    fault.rail = draw_below(random, fabric->rails);
    fault.leaf = fabric->topology.leaf_of[fault.host];
    fault.loss = draw_scale(random, 0.2, 0.9);
    fault.timing = (enum timing)draw_below(random, TIMING_COUNT);
    if (fault.timing == TIMING_LATE)
        fault.start = draw_between(random, 0, latest_start);
    if (fault.timing == TIMING_FLAPPING) {
        fault.period = draw_between(random, 3, 10);
        fault.length = draw_between(random, 1, fault.period / 2);
        fault.start = -draw_between(random, 0, fault.period);
        fault.loss = draw_chance(random, 0.3) ? 1 : fault.loss;
    }
    return fault;
}

void fabric_draw_faults(struct fabric *fabric, double latest_start)
{
    bool several = fabric->cluster.host_count >= 8 && draw_chance(&fabric->random, 0.25);
    int wanted = several ? 2 + draw_below(&fabric->random, MAX_FAULTS - 1) : 1;
    while (fabric->fault_count < wanted) {
        struct planted_fault fault = draw_fault(fabric, latest_start);
        bool fits = can_have(fabric, &fault);
        for (int i = 0; i < fabric->fault_count; i++)
            fits &= !overlaps(&fault, &fabric->faults[i]);
        if (fits)
            fabric->faults[fabric->fault_count++] = fault;
    }
}

static void describe_fault(char **text, const struct planted_fault *fault)
{
    text_append(text, "; %s %s", timing_labels[fault->timing], part_labels[fault->part]);
    if (fault->part <= PART_LINK)
        text_append(text, " n%d", fault->host);
    if (fault->part == PART_LINK)
        text_append(text, " n%d", fault->peer);
    if (fault->part == PART_DEVICE || fault->part == PART_RAIL)
        text_append(text, " #%d", fault->rail);
    if (fault->part == PART_UPLINK)
        text_append(text, " leaf%d", fault->leaf);
    text_append(text, " -%.0f%%", 100 * fault->loss);
    if (fault->timing == TIMING_FLAPPING)
        text_append(text, " for %.1f s in %.1f", fault->length, fault->period);
    if (fault->timing == TIMING_LATE)
        text_append(text, " from %.1f s", fault->start);
}

char *fabric_describe(const struct fabric *fabric)
{
    const struct cluster *cluster = &fabric->cluster;
    int busy = 0;
    for (int host = 0; host < cluster->host_count; host++)
        busy += fabric->busy[host] > 0;
    char *text = text_format(
        "%d hosts (%d busy) x %d rails, %.0f GB/s, %s %d:%d%s%s%s, jitter %.1f%%, hiccups %.1f%%",
        cluster->host_count, busy, fabric->rails, fabric->wire,
        fabric->leaves_per_group < fabric->leaves ? "dragonfly" : "fat tree",
        fabric->hosts_per_leaf, fabric->cables, cluster->oversubscription > 0 ? " stated" : "",
        fabric->hashed ? ", hashed" : "", cluster->topology ? "" : ", no topology",
        100 * fabric->jitter, 100 * fabric->hiccups);
    for (int i = 0; i < fabric->fault_count; i++)
        describe_fault(&text, &fabric->faults[i]);
    return text;
}

void fabric_free(struct fabric *fabric)
{
    for (int host = 0; host < fabric->cluster.host_count; host++)
        free((char *)fabric->cluster.hosts[host].name);
    free(fabric->cluster.hosts);
    free(fabric->cluster.ports);
    topology_free(&fabric->topology);
    free(fabric->port_speeds);
    free(fabric->busy);
}
