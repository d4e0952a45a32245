// Hosts and their devices, and the fleet as a whole.
#include "diagnosis/blame.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/statistics.h"
#include "base/alloc.h"
#include "base/ranges.h"
#include "base/units.h"

#define LEAST_SHARE_OF_LINK 0.7 // that a pair on a healthy fabric reaches
#define LEAST_SHARE_OF_BEST_RAIL 0.7
#define MOST_UNREST 0.3

void diagnosis_add(struct diagnosis *diagnosis, enum weight weight, struct finding finding)
{
    diagnosis->faults += weight == WEIGHT_FAULT;
    diagnosis->doubts += weight == WEIGHT_DOUBT;
    APPEND(diagnosis->findings, diagnosis->count, finding);
}

void add_shortfall(struct finding *finding, double seen, double expected, const char *against,
                   int trials)
{
    text_append(&finding->message, " %.3g GB/s, %.0f%% below the %.3g GB/s of %s, in %d trial%s",
                seen, 100 * (1 - seen / expected), expected, against, trials,
                plural((size_t)trials));
    json_decref(finding->evidence);
    finding->evidence = json_pack("{so so ss si}", "seen", json_number(seen), "expected",
                                  json_number(expected), "unit", "GB/s", "trials", trials);
}

char *name_hosts(const struct cluster *cluster, const bool *chosen, size_t limit)
{
    const char **names = NULL;
    size_t count = 0;
    for (int host = 0; host < cluster->host_count; host++)
        if (chosen[host])
            APPEND(names, count, cluster->hosts[host].name);
    char *text = host_ranges(names, count, limit);
    free(names);
    return text;
}

static struct finding about_port(const struct cluster *cluster, const char *kind, int host,
                                 int port, bool whole_host)
{
    const struct cluster_host *owner = &cluster->hosts[host];
    const struct cluster_port *own = &cluster->ports[port];
    struct finding finding =
        whole_host && owner->rails > 1
            ? finding_new(kind, "host %s, with all %d ranks,", owner->name, owner->rails)
            : finding_new(kind, "rank %d (host %s%s%s)", own->rank, owner->name,
                          own->device ? ", device " : "", own->device ? own->device : "");
    finding.host = owner->name;
    finding.rank = whole_host && owner->rails > 1 ? NOBODY : own->rank;
    finding.device = whole_host ? NULL : own->device;
    return finding;
}

static void describe_slow_port(struct finding *finding, const struct port_evidence *ports, int port)
{
    bool by_bandwidth = ledger_standing(&ports->bandwidth, port) == STANDING_SLOW;
    const struct ledger *ledger = by_bandwidth ? &ports->bandwidth : &ports->latency;
    bool out = ledger_way(ledger, port, WAY_OUT) == STANDING_SLOW;
    bool in = ledger_way(ledger, port, WAY_IN) == STANDING_SLOW;
    const struct account *account = &ledger->accounts[port][out ? WAY_OUT : WAY_IN];
    double seen = account->sum / account->slow, expected = account->expected / account->slow;
    if (by_bandwidth) {
        text_append(&finding->message, " %s at",
                    out && in ? "sends and receives"
                    : out     ? "sends"
                              : "receives");
        add_shortfall(finding, seen, expected, "its peers", account->slow);
    } else {
        text_append(&finding->message,
                    " takes %.1f us for a small message, against its peers' %.1f us, in %d trials",
                    1 / seen, 1 / expected, account->slow);
        finding->evidence = json_pack("{sf sf ss si}", "seen", 1 / seen, "expected", 1 / expected,
                                      "unit", "us", "trials", account->slow);
    }
    text_append(&finding->message,
                " with good partners.\nCheck its NIC, cable, switch port and PCIe "
                "link; `collbench doctor` shows their state");
}

static bool is_slow(const struct port_evidence *ports, int port)
{
    return ledger_standing(&ports->bandwidth, port) == STANDING_SLOW ||
           ledger_standing(&ports->latency, port) == STANDING_SLOW;
}

static bool is_wholly_slow(const struct cluster *cluster, const struct port_evidence *ports,
                           int host)
{
    const struct cluster_host *owner = &cluster->hosts[host];
    for (int port = owner->first_port; port < owner->first_port + owner->rails; port++)
        if (!is_slow(ports, port))
            return false;
    return true;
}

static void blame_slow_ports(struct diagnosis *diagnosis, const struct cluster *cluster,
                             const struct port_evidence *ports, int host)
{
    const struct cluster_host *owner = &cluster->hosts[host];
    bool whole = is_wholly_slow(cluster, ports, host);
    for (int port = owner->first_port; port < owner->first_port + (whole ? 1 : owner->rails);
         port++) {
        if (!is_slow(ports, port))
            continue;
        struct finding finding =
            about_port(cluster, whole ? "slow_host" : "slow_device", host, port, whole);
        describe_slow_port(&finding, ports, port);
        diagnosis->bad_hosts[host] = true;
        diagnosis_add(diagnosis, WEIGHT_FAULT, finding);
    }
}

// Where all of a leaf's hosts are slow, and there are several, the leaf is the simpler cause.
static bool *blame_whole_leaves(struct diagnosis *diagnosis, const struct cluster *cluster,
                                const struct port_evidence *ports)
{
    const struct topology *topology = cluster->topology;
    bool *explained = NEW(bool, cluster->host_count);
    if (!topology)
        return explained;
    int *hosts = NEW(int, topology->count), *slow = NEW(int, topology->count);
    for (int host = 0; host < cluster->host_count; host++) {
        hosts[topology->leaf_of[host]]++;
        slow[topology->leaf_of[host]] += is_wholly_slow(cluster, ports, host);
    }
    for (int host = 0; host < cluster->host_count; host++) {
        int leaf = topology->leaf_of[host];
        explained[host] = hosts[leaf] >= 3 && slow[leaf] >= hosts[leaf];
        if (!explained[host] || slow[leaf]++ > hosts[leaf]) // once for each leaf
            continue;
        struct finding finding =
            finding_new("slow_switch", "each of the %d hosts under switch %s, such as %s,",
                        hosts[leaf], topology->switches[leaf].name, cluster->hosts[host].name);
        finding.switch_name = topology->switches[leaf].name;
        describe_slow_port(&finding, ports, cluster->hosts[host].first_port);
        diagnosis_add(diagnosis, WEIGHT_FAULT, finding);
    }
    free(slow);
    free(hosts);
    return explained;
}

static void blame_corrupting_ports(struct diagnosis *diagnosis, const struct cluster *cluster,
                                   const struct port_evidence *ports, int host)
{
    const struct cluster_host *owner = &cluster->hosts[host];
    for (int i = 0; i < owner->rails * WAY_COUNT; i++) {
        int port = owner->first_port + i / WAY_COUNT;
        bool sends = i % WAY_COUNT == WAY_OUT;
        const struct corruption *seen = &ports->corruption[port][i % WAY_COUNT];
        if (!is_corrupting(seen))
            continue;
        struct finding finding =
            about_port(cluster, sends ? "corrupt_sender" : "corrupt_receiver", host, port, false);
        text_append(&finding.message,
                    " %s several hosts, in %d of %d trials.\nTake it out of service, and test its "
                    "memory, GPU, NIC and PCIe link",
                    sends ? "sent wrong data to" : "got wrong data from", seen->wrong, seen->seen);
        finding.evidence = json_pack("{si si}", "wrong_trials", seen->wrong, "trials", seen->seen);
        diagnosis->bad_hosts[host] = true;
        diagnosis_add(diagnosis, WEIGHT_FAULT, finding);
    }
}

// Wrong data fails the run even where no one part explains it.
static void blame_other_corruption(struct diagnosis *diagnosis, const struct cluster *cluster,
                                   const struct trials *trials, const struct port_evidence *ports)
{
    bool *reported = NEW(bool, cluster->host_count);
    EACH_FLOW (flow, trials) {
        bool inside = flow->kind == ROUND_INSIDE;
        if (!flow->wrong || reported[flow->from] ||
            is_corrupting(&ports->corruption[flow->from_port][WAY_OUT]) ||
            is_corrupting(&ports->corruption[flow->to_port][WAY_IN]))
            continue;
        reported[flow->from] = reported[flow->to] = true;
        const char *from = cluster->hosts[flow->from].name, *to = cluster->hosts[flow->to].name;
        struct finding finding =
            inside ? finding_new("corrupt_host", "host %s got wrong data among its own ranks", to)
                   : finding_new(
                         "corrupt_path",
                         "data from host %s reached host %s wrong, though each was right with "
                         "others.\nCheck the path between them, or run again to see more cases",
                         from, to);
        finding.host = to;
        finding.peer_host = inside ? NULL : from;
        diagnosis->bad_hosts[flow->to] |= inside;
        diagnosis_add(diagnosis, WEIGHT_FAULT, finding);
    }
    free(reported);
}

static void blame_insides(struct diagnosis *diagnosis, const struct cluster *cluster,
                          const struct trials *trials, bool *doubtful)
{
    struct ledger ledger = inside_read(cluster, trials);
    for (int host = 0; host < cluster->host_count; host++) {
        enum standing standing = ledger_standing(&ledger, host);
        doubtful[host] |= standing == STANDING_DOUBTFUL;
        if (standing != STANDING_SLOW)
            continue;
        const struct account *account = &ledger.accounts[host][WAY_OUT];
        struct finding finding =
            finding_new("slow_host", "host %s runs a collective among its own ranks at",
                        cluster->hosts[host].name);
        finding.host = cluster->hosts[host].name;
        add_shortfall(&finding, account->sum / account->slow, account->expected / account->slow,
                      "hosts with as many ranks", account->slow);
        text_append(&finding.message, ".\nCheck its NVLink and PCIe links, clocks and CPU binding");
        diagnosis->bad_hosts[host] = true;
        diagnosis_add(diagnosis, WEIGHT_FAULT, finding);
    }
    ledger_free(&ledger);
}

// Peers say nothing of a fault that all share, so rails are held against the links and each other.
static void blame_rails(struct diagnosis *diagnosis, const struct cluster *cluster,
                        const struct trials *trials, const struct port_evidence *ports)
{
    double *rates = NEW(double, cluster->host_count), best = 0;
    for (int host = 0; host < cluster->host_count; host++)
        rates[host] = cluster->hosts[host].link_rate;
    double link_rate = quantile(rates, (size_t)cluster->host_count, 0.5);
    free(rates);
    const double *baselines = ports->bandwidth.baselines;
    for (int rail = 0; rail < ports->classes; rail++)
        best = fmax(best, baselines[rail]);
    if (best > 0 && best < LEAST_SHARE_OF_LINK * link_rate) {
        struct finding finding = finding_new("below_threshold", "even the good pairs reach only");
        add_shortfall(&finding, best, link_rate, "their links", trials->rounds);
        text_append(&finding.message,
                    ".\nAll hosts share this: check that RDMA and GPUDirect are in "
                    "use, the PCIe settings, and the fabric's");
        diagnosis_add(diagnosis, WEIGHT_FAULT, finding);
    }
    for (int rail = 0; rail < ports->classes; rail++) {
        if (ports->class_of_rail[rail] != rail ||
            baselines[rail] >= LEAST_SHARE_OF_BEST_RAIL * best)
            continue;
        struct finding finding =
            finding_new("slow_rail", "rail %d reaches, between all hosts,", rail);
        add_shortfall(&finding, baselines[rail], best, "the best rail", trials->rounds);
        text_append(&finding.message, ".\nCheck that rail's switches, and which NIC its ranks use");
        diagnosis_add(diagnosis, WEIGHT_FAULT, finding);
    }
}

static void state_doubts(struct diagnosis *diagnosis, const struct cluster *cluster,
                         const struct port_evidence *ports, const bool *doubtful)
{
    const struct ledger *ledger = &ports->bandwidth;
    char *names = name_hosts(cluster, doubtful, 8);
    struct finding finding = {0};
    if (cluster->host_count < 3)
        finding = finding_new("inconclusive",
                              "%d host%s cannot be compared with peers; run with 3 or more",
                              cluster->host_count, plural((size_t)cluster->host_count));
    else if (ledger_is_blunt(ledger, cluster->tolerance) ||
             (ledger->unrest > MOST_UNREST && diagnosis->faults == 0))
        finding = finding_new(
            "inconclusive",
            "too much noise to see a loss of %.0f%%: a pair's two directions differ by %.1f%%, and "
            "%.0f%% of the trials between good hosts were slow. Stop other traffic, or raise "
            "--size, --repeats or --tolerance",
            100 * cluster->tolerance, 100 * ledger->noise, 100 * ledger->unrest);
    else if (*names)
        finding = finding_new("inconclusive",
                              "%s could be neither cleared nor blamed. Run again with more good "
                              "hosts beside them, or raise --repeats",
                              names);
    if (finding.message)
        diagnosis_add(diagnosis, WEIGHT_DOUBT, finding);
    free(names);
}

struct diagnosis blame(const struct cluster *cluster, const struct trials *trials)
{
    struct port_evidence ports = ports_read(cluster, trials);
    double latency = ports.latency.baselines[0];
    struct diagnosis diagnosis = {.bad_hosts = NEW(bool, cluster->host_count),
                                  .bandwidth = ports.bandwidth.baselines[0],
                                  .latency_us = latency > 0 ? 1 / latency : 0,
                                  .noise = ports.bandwidth.noise};
    bool *doubtful = NEW(bool, cluster->host_count);
    bool *explained = blame_whole_leaves(&diagnosis, cluster, &ports);
    for (int host = 0; host < cluster->host_count; host++) {
        blame_corrupting_ports(&diagnosis, cluster, &ports, host);
        if (!explained[host])
            blame_slow_ports(&diagnosis, cluster, &ports, host);
        doubtful[host] = host_standing(cluster, &ports, host) == STANDING_DOUBTFUL;
    }
    blame_other_corruption(&diagnosis, cluster, trials, &ports);
    blame_insides(&diagnosis, cluster, trials, doubtful);
    blame_rails(&diagnosis, cluster, trials, &ports);
    blame_fabric(&diagnosis, cluster, trials, &ports);
    state_doubts(&diagnosis, cluster, &ports, doubtful);
    free(explained);
    free(doubtful);
    ports_free(&ports);
    return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->count; i++)
        finding_free(&diagnosis->findings[i]);
    free(diagnosis->findings);
    free(diagnosis->bad_hosts);
}
