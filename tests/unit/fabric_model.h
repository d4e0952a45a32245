// A made-up cluster for the strategy to measure: hosts under leaves under a spine, with planted
// faults and seeded noise.
#ifndef TESTS_UNIT_FABRIC_MODEL_H
#define TESTS_UNIT_FABRIC_MODEL_H

#include <math.h>

#include "tests/unit/unit.h"

#include "modes/diagnose/blame.h"
#include "modes/diagnose/strategy.h"

#define WIRE 48.0 // GB/s

struct model_port {
    double out, in, latency_us;
    bool corrupts_sent, corrupts_received;
};

struct model {
    struct cluster cluster;
    struct topology topology;
    struct model_port *ports;
    double *intra_host; // by host
    double *uplinks;    // by leaf, in wires for each rail
    struct pair slow_link, corrupt_link;
    // Host `odd` runs at half speed in these cases:
    int odd;
    bool odd_under_load;
    int odd_from_round;         // if not 0
    int corrupt_leaf;           // if not 0: for all that crosses its uplink
    int corrupt_host;           // if not 0: among its own ranks
    int odd_rounds, odd_period; // it is, for so many rounds in each period, if not 0
    int odd_phase;              // the rounds of a period that have passed at the start
    int odd_peer;               // if not 0: only with that host
    int odd_leaf;               // if not 0: its uplink is, instead of a host
    double odd_stall;           // seconds that it then stalls for instead, if not 0
    double odd_cpu_wait;        // its ranks' share of waiting for a CPU
    bool cpu_contended;
    int nics_in_use;    // by each host, if not 0
    double within_leaf; // pairs there are this many times as fast, if not 0
    double noise;       // the relative deviation of a flow
    double spikes;      // the share of flows that something else slows by up to a half
    uint64_t random;
};

static inline double model_uniform(struct model *model)
{
    return ((double)next_random(&model->random) + 0.5) / 2147483648.0;
}

static inline double model_noise(struct model *model)
{
    double normal = 0;
    for (int i = 0; i < 3; i++)
        normal += 2 * model_uniform(model) - 1;
    double spike = model_uniform(model) < model->spikes ? 1 - model_uniform(model) / 2 : 1;
    return (1 + model->noise * normal) * spike;
}

// Every third host has a rail less if `unequal`.
static inline void model_make(struct model *model, int hosts, int rails, int per_leaf, bool unequal,
                              uint64_t seed)
{
    int leaves = (hosts + per_leaf - 1) / per_leaf;
    *model = (struct model){
        .cluster = {.hosts = NEW(struct cluster_host, hosts),
                    .ports = allocate((size_t)hosts * (size_t)rails, sizeof(struct cluster_port)),
                    .host_count = hosts,
                    .tolerance = 0.05},
        .topology = {NEW(struct network_switch, leaves + 1), leaves + 1, NEW(int, hosts)},
        .ports = allocate((size_t)hosts * (size_t)rails, sizeof *model->ports),
        .intra_host = NEW(double, hosts),
        .uplinks = NEW(double, leaves),
        .noise = 0.01,
        .random = seed * 7919 + 1};
    for (int host = 0; host < hosts; host++) {
        int own = rails - (unequal && host % 3 == 1);
        model->cluster.hosts[host] = (struct cluster_host){text_format("n%d", host),
                                                           model->cluster.port_count, own, 50, own};
        for (; own > 0; own--) {
            int port = model->cluster.port_count++;
            model->cluster.ports[port].rank = port;
            model->ports[port] = (struct model_port){.out = WIRE, .in = WIRE, .latency_us = 1};
        }
        model->intra_host[host] = 400;
        model->topology.leaf_of[host] = host / per_leaf;
    }
    for (int leaf = 0; leaf < leaves; leaf++) {
        model->topology.switches[leaf] =
            (struct network_switch){text_format("s%d", leaf), leaves, 0};
        model->uplinks[leaf] = per_leaf;
    }
    model->topology.switches[leaves] = (struct network_switch){text_format("spine"), -1, 1};
}

static inline void model_free(struct model *model)
{
    for (int host = 0; host < model->cluster.host_count; host++)
        free((char *)model->cluster.hosts[host].name);
    free(model->cluster.hosts);
    free(model->cluster.ports);
    topology_free(&model->topology);
    free(model->ports);
    free(model->intra_host);
    free(model->uplinks);
}

static inline void model_slow_host(struct model *model, int host, double share)
{
    const struct cluster_host *owner = &model->cluster.hosts[host];
    for (int port = owner->first_port; port < owner->first_port + owner->rails; port++)
        model->ports[port].out = model->ports[port].in = WIRE * share;
}

static inline bool model_joins(struct pair pair, const struct flow *flow)
{
    return (pair.a == flow->from && pair.b == flow->to) ||
           (pair.b == flow->from && pair.a == flow->to);
}

static inline void model_flow(struct model *model, const int *crossing, struct flow *flow)
{
    const struct model_port *from = &model->ports[flow->from_port],
                            *to = &model->ports[flow->to_port];
    int leaves[] = {model->topology.leaf_of[flow->from], model->topology.leaf_of[flow->to]};
    double rate = fmin(from->out, to->in);
    for (int i = 0; i < 2 && leaves[0] != leaves[1]; i++)
        rate = fmin(rate, WIRE * model->uplinks[leaves[i]] / crossing[leaves[i]]);
    if (model_joins(model->slow_link, flow))
        rate *= 0.8;
    if ((flow->from == model->odd || flow->to == model->odd) &&
        ((model->odd_under_load && round_is_loaded(flow->kind)) ||
         (model->odd_from_round && flow->round >= model->odd_from_round)))
        rate /= 2;
    bool is_odd = model->odd_leaf ? (leaves[0] == model->odd_leaf) != (leaves[1] == model->odd_leaf)
                                  : flow->from == model->odd || flow->to == model->odd;
    is_odd &= !model->odd_peer || flow->from == model->odd_peer || flow->to == model->odd_peer;
    if (is_odd && model->odd_period &&
        (flow->round + model->odd_phase) % model->odd_period < model->odd_rounds) {
        flow->stall = flow->longest = (float)model->odd_stall;
        rate *= model->odd_stall > 0 ? 1 : 0.3;
    }
    flow->cpu_waits[0] = flow->from == model->odd ? (float)model->odd_cpu_wait : 0;
    flow->cpu_waits[1] = flow->to == model->odd ? (float)model->odd_cpu_wait : 0;
    if (model->nics_in_use && round_is_loaded(flow->kind))
        rate *= (double)model->nics_in_use / model->cluster.hosts[flow->from].rails;
    if (model->within_leaf > 0 && leaves[0] == leaves[1])
        rate *= model->within_leaf;
    bool crosses_corrupt_leaf = model->corrupt_leaf && (leaves[0] == model->corrupt_leaf) !=
                                                           (leaves[1] == model->corrupt_leaf);
    flow->bandwidth = (float)(rate * model_noise(model));
    if (!round_is_loaded(flow->kind))
        flow->latency_us = (float)((from->latency_us + to->latency_us + (leaves[0] != leaves[1])) /
                                   model_noise(model));
    flow->wrong = crosses_corrupt_leaf || from->corrupts_sent || to->corrupts_received ||
                  model_joins(model->corrupt_link, flow);
}

static inline double model_measure(void *context, const struct round *round, struct flow *flows,
                                   size_t count)
{
    struct model *model = context;
    int *crossing = NEW(int, model->topology.count);
    bool *busy = NEW(bool, model->cluster.host_count);
    for (const struct pair *pair = round->pairs; pair < round->pairs + round->count; pair++) {
        assert_false(busy[pair->a] || busy[pair->b]);
        assert_true((pair->a == pair->b) == (round->kind == ROUND_INTRA_HOST));
        busy[pair->a] = busy[pair->b] = true;
        int a = model->topology.leaf_of[pair->a], b = model->topology.leaf_of[pair->b];
        crossing[a] += a != b;
        crossing[b] += a != b;
    }
    for (struct flow *flow = flows; flow < flows + count; flow++) {
        flow->cpu_contended = model->cpu_contended;
        flow->wrong = model->corrupt_host && flow->from == model->corrupt_host;
        if (round->kind == ROUND_INTRA_HOST)
            flow->bandwidth = (float)(model->intra_host[flow->from] * model_noise(model));
        else
            model_flow(model, crossing, flow);
    }
    free(busy);
    free(crossing);
    return 0.3;
}

static inline struct diagnosis model_blame(struct model *model, int *rounds)
{
    struct trials trials = investigate(&model->cluster, model_measure, model);
    struct diagnosis diagnosis = blame(&model->cluster, &trials);
    if (rounds)
        *rounds = trials.rounds;
    trials_free(&trials);
    return diagnosis;
}

// The findings, less remarks, in short, such as "slow_host n3; slow_link? n1 n5", where a
// question mark stands for a doubt. Free it.
static inline char *model_diagnose(struct model *model, int *rounds)
{
    struct diagnosis diagnosis = model_blame(model, rounds);
    char *text = text_format("%s", "");
    for (size_t i = 0; i < diagnosis.count; i++) {
        const struct finding *finding = &diagnosis.findings[i];
        const char *names[] = {finding->host, finding->peer_host, finding->switch_name,
                               json_string_value(json_object_get(finding->evidence, "hosts"))};
        if (finding->severity < SEVERITY_DOUBT && finding->kind != FINDING_OVERSUBSCRIBED)
            continue;
        text_append(&text, "%s%s%s", *text ? "; " : "", finding->name,
                    finding->severity == SEVERITY_DOUBT && finding->kind != FINDING_INCONCLUSIVE
                        ? "?"
                        : "");
        for (size_t k = 0; k < COUNT_OF(names); k++)
            if (names[k])
                text_append(&text, " %s", names[k]);
        if (finding->kind == FINDING_SLOW_DEVICE)
            text_append(&text, " rank %d", finding->rank);
    }

    diagnosis_free(&diagnosis);

    return text;
}

#endif
