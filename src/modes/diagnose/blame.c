// Hosts and their devices, and the fleet as a whole.
#include "modes/diagnose/blame.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/ranges.h"
#include "base/units.h"
#include "stats/quantile.h"

#define MIN_SHARE_OF_LINK 0.7 // that a pair on a healthy fabric reaches
#define MIN_SHARE_OF_ALL_LINKS 0.55
#define MAX_SLOW_SHARE 0.3

void diagnosis_add(struct diagnosis *diagnosis, struct finding finding)
{
    APPEND(diagnosis->findings, diagnosis->count, finding);
}

size_t diagnosis_count(const struct diagnosis *diagnosis, enum severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < diagnosis->count; i++)
        count += diagnosis->findings[i].severity == severity;
    return count;
}

void add_shortfall(struct finding *finding, double seen, double expected, const char *against,
                   int trials)
{
    text_append(&finding->message, " %.3g GB/s, %.0f%% below the %.3g GB/s of %s, in %d trial%s",
                seen, 100 * (1 - seen / expected), expected, against, trials,
                plural((size_t)trials));
    if (!finding->evidence)
        finding->evidence = json_object();
    json_object_update_new(finding->evidence,
                           json_pack("{so so ss si}", "seen", json_number(seen), "expected",
                                     json_number(expected), "unit", "GB/s", "trials", trials));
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

struct finding about_port(const struct cluster *cluster, enum finding_kind kind, int host, int port,
                          bool whole_host)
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
    bool by_bandwidth = scoreboard_health(&ports->bandwidth, port) == HEALTH_SLOW;
    const struct scoreboard *scoreboard = by_bandwidth ? &ports->bandwidth : &ports->latency;
    bool out = scoreboard_way(scoreboard, port, WAY_OUT) == HEALTH_SLOW;
    bool in = scoreboard_way(scoreboard, port, WAY_IN) == HEALTH_SLOW;
    const struct part_score *score = &scoreboard->scores[port][out ? WAY_OUT : WAY_IN];
    double seen = score->median, expected = score->expected;
    if (by_bandwidth) {
        text_append(&finding->message, " %s at",
                    out && in ? "sends and receives"
                    : out     ? "sends"
                              : "receives");
        add_shortfall(finding, seen, expected, "its peers", score->slow);
    } else {
        text_append(&finding->message,
                    " takes %.1f us for a small message, against its peers' %.1f us, in %d trials",
                    1 / seen, 1 / expected, score->slow);
        finding->evidence = json_pack("{sf sf ss si}", "seen", 1 / seen, "expected", 1 / expected,
                                      "unit", "us", "trials", score->slow);
    }
    text_append(&finding->message, " with good partners");
}

static const char port_advice[] =
    ".\nCheck its NIC, cable, switch port and PCIe link; `collbench doctor` shows their state";

void doubt_for_cpu(struct finding *finding)
{
    finding->severity = SEVERITY_DOUBT;
    text_append(&finding->message, ".\nRanks had to wait for their CPUs, which could explain that. "
                                   "Stop other work there, check the CPU binding, and run again");
}

const char *advice_for_noise(const struct cluster *cluster)
{
    return cluster->has_trial_options ? "raise --size, --repeats or --tolerance"
                                      : "run `collbench diagnose`, whose trials are longer";
}

// By host: the mean share of the time that its ranks lacked a CPU, beside few other pairs.
static double *find_cpu_waits(const struct cluster *cluster, const struct trials *trials)
{
    double *waits = NEW(double, cluster->host_count);
    int *counts = NEW(int, cluster->host_count);
    EACH_FLOW (flow, trials) {
        if (flow->kind != ROUND_NEAR && flow->kind != ROUND_RETEST)
            continue;
        waits[flow->from] += (flow->cpu_waits[0] - waits[flow->from]) / ++counts[flow->from];
        waits[flow->to] += (flow->cpu_waits[1] - waits[flow->to]) / ++counts[flow->to];
    }
    free(counts);
    return waits;
}

// Ends the message, and keeps the host out of jobs unless its waits for a CPU could be the cause.
static void blame_host(struct diagnosis *diagnosis, struct finding finding, int host,
                       bool cpu_explains, const char *advice)
{
    if (cpu_explains)
        doubt_for_cpu(&finding);
    else
        text_append(&finding.message, "%s", advice);
    diagnosis->bad_hosts[host] |= !cpu_explains;
    diagnosis_add(diagnosis, finding);
}

static const struct part_score *slow_way(const struct scoreboard *scoreboard, int part)
{
    return &scoreboard
                ->scores[part][scoreboard_way(scoreboard, part, WAY_OUT) == HEALTH_SLOW ? WAY_OUT
                                                                                        : WAY_IN];
}

// Where all share their CPUs, an unfair share hardly shows in the waits, but costs only little.
static bool cpu_explains(const struct port_evidence *ports, const struct part_score *score,
                         double cpu_wait)
{
    return cpu_wait_explains(cpu_wait, ports->usual_cpu_wait,
                             1 - score->median / score->expected) ||
           (cpu_wait > CONTENDED_CPU_WAIT && score->fast > 0 &&
            score->median > 0.8 * score->expected);
}

static int first_slow_port(const struct port_evidence *ports, const struct cluster_host *host)
{
    int port = host->first_port;
    while (!port_is_slow(ports, port))
        port++;
    return port;
}

static void blame_slow_ports(struct diagnosis *diagnosis, const struct cluster *cluster,
                             const struct port_evidence *ports, int host, double cpu_wait)
{
    const struct cluster_host *owner = &cluster->hosts[host];
    bool whole = host_is_wholly_slow(cluster, ports, host);
    for (int port = owner->first_port; port < owner->first_port + owner->rails; port++) {
        if (whole ? port != first_slow_port(ports, owner) : !port_is_slow(ports, port))
            continue;
        struct finding finding =
            about_port(cluster, whole ? FINDING_SLOW_HOST : FINDING_SLOW_DEVICE, host, port, whole);
        describe_slow_port(&finding, ports, port);
        blame_host(diagnosis, finding, host,
                   scoreboard_health(&ports->bandwidth, port) == HEALTH_SLOW &&
                       cpu_explains(ports, slow_way(&ports->bandwidth, port), cpu_wait),
                   port_advice);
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
        slow[topology->leaf_of[host]] += host_is_wholly_slow(cluster, ports, host);
    }
    for (int host = 0; host < cluster->host_count; host++) {
        int leaf = topology->leaf_of[host];
        explained[host] = hosts[leaf] >= 3 && slow[leaf] >= hosts[leaf];
        if (!explained[host] || slow[leaf]++ > hosts[leaf]) // once for each leaf
            continue;
        struct finding finding =
            finding_new(FINDING_SLOW_SWITCH, "each of the %d hosts under switch %s, such as %s,",
                        hosts[leaf], topology->switches[leaf].name, cluster->hosts[host].name);
        finding.switch_name = topology->switches[leaf].name;
        describe_slow_port(&finding, ports, first_slow_port(ports, &cluster->hosts[host]));
        text_append(&finding.message, "%s", port_advice);
        diagnosis_add(diagnosis, finding);
    }
    free(slow);
    free(hosts);
    return explained;
}

static void doubt_the_majority(struct diagnosis *diagnosis, const struct scoreboard *scoreboard,
                               const char *what)
{
    int faster = scoreboard_outstanding(scoreboard);
    if (faster > 1)
        diagnosis_add(diagnosis,
                      finding_new(FINDING_INCONCLUSIVE,
                                  "%d %s far faster than the rest, so either the rest are slow or "
                                  "the hardware differs. "
                                  "The pair records of --results show which they are; check each "
                                  "kind in its own launch",
                                  faster, what));
}

static void note_unjudged_intra_host(struct diagnosis *diagnosis, const struct cluster *cluster)
{
    int max, *counts = count_rails(cluster, &max);
    bool *lonely = NEW(bool, cluster->host_count);
    for (int host = 0; host < cluster->host_count; host++)
        lonely[host] =
            cluster->hosts[host].rails > 1 && !has_intra_host_peers(cluster, counts, host);
    char *names = name_hosts(cluster, lonely, 8);
    if (*names && cluster->host_count > 2)
        diagnosis_add(
            diagnosis,
            finding_new(FINDING_SKIPPED,
                        "%s: too few hosts have as many ranks to compare their own collective with",
                        names));
    free(names);
    free(lonely);
    free(counts);
}

static bool was_contended_inside(const struct trials *trials, int host)
{
    int excess = 0;
    EACH_FLOW (flow, trials)
        if (flow->kind == ROUND_INTRA_HOST && flow->from == host)
            excess += flow->cpu_contended ? 1 : -1;
    return excess > 0;
}

static void blame_intra_host(struct diagnosis *diagnosis, const struct cluster *cluster,
                             const struct trials *trials, bool *doubtful)
{
    struct scoreboard scoreboard = intra_host_read(cluster, trials);
    for (int host = 0; host < cluster->host_count; host++) {
        enum health health = scoreboard_health(&scoreboard, host);
        doubtful[host] |= health == HEALTH_DOUBTFUL;
        if (health != HEALTH_SLOW)
            continue;
        const struct part_score *score = &scoreboard.scores[host][WAY_OUT];
        struct finding finding =
            finding_new(FINDING_SLOW_HOST, "host %s runs a collective among its own ranks at",
                        cluster->hosts[host].name);
        finding.host = cluster->hosts[host].name;
        add_shortfall(&finding, score->median, score->expected, "hosts with as many ranks",
                      score->slow);
        blame_host(diagnosis, finding, host, was_contended_inside(trials, host),
                   ".\nCheck its NVLink and PCIe links, clocks and CPU binding");
    }
    doubt_the_majority(diagnosis, &scoreboard, "hosts run their own collective");
    scoreboard_free(&scoreboard);
    note_unjudged_intra_host(diagnosis, cluster);
}

// A fault of a host that none of its ports shows by itself.
static void blame_loaded_host(struct diagnosis *diagnosis, const struct cluster *cluster,
                              const struct port_evidence *ports, int host, double cpu_wait)
{
    const struct part_score *score = slow_way(&ports->loaded, host);
    struct finding finding =
        finding_new(FINDING_SLOW_HOST, "host %s runs its slowest rail, when all run at once, at",
                    cluster->hosts[host].name);
    finding.host = cluster->hosts[host].name;
    add_shortfall(&finding, score->median, score->expected, "its peers", score->slow);
    blame_host(diagnosis, finding, host, cpu_explains(ports, score, cpu_wait),
               ".\nCheck which NIC each rank uses, and the PCIe links that they share");
}

static void blame_all_hosts(struct diagnosis *diagnosis, const char *how, double seen,
                            double expected, int trials)
{
    struct finding finding = finding_new(FINDING_BELOW_THRESHOLD, "even the good %s only", how);
    add_shortfall(&finding, seen, expected, "their links", trials);
    text_append(&finding.message,
                ".\nAll hosts share this: check that RDMA and GPUDirect are in use, "
                "which NICs the ranks take, the PCIe settings, and the fabric's");
    diagnosis_add(diagnosis, finding);
}

static void doubt_library(struct diagnosis *diagnosis, double seen, double expected, int trials)
{
    struct finding finding = finding_new(FINDING_INCONCLUSIVE, "even the good pairs reach only");
    add_shortfall(&finding, seen, expected, "their links", trials);
    text_append(&finding.message,
                ".\nNCCL's channels for a pair may be all that limits it. Use NCCL 2.28 or later, "
                "or set NCCL_NCHANNELS_PER_NET_PEER=8, and unset any lower limit on channels");
    diagnosis_add(diagnosis, finding);
}

// Peers say nothing of a fault that all share, so rails are held against the links and each other.
static void blame_rails(struct diagnosis *diagnosis, const struct cluster *cluster,
                        const struct trials *trials, const struct port_evidence *ports)
{
    struct link_rates rates = usual_link_rates(cluster);
    const double *baselines = ports->bandwidth.baselines;
    double best = ports_best_rail(ports), all_rails = 0;
    for (int rail = 0; rail < ports->classes; rail++)
        all_rails = fmax(all_rails, (rail + 1) * ports->loaded.baselines[rail]);
    if (best > 0 && best < MIN_SHARE_OF_LINK * rates.one) {
        if (cluster->pair_limit > 0 && best >= MIN_SHARE_OF_LINK * cluster->pair_limit)
            doubt_library(diagnosis, best, rates.one, trials->rounds);
        else
            blame_all_hosts(diagnosis, "pairs reach", best, rates.one, trials->rounds);
        rates = (struct link_rates){0}; // the rails can still be held against each other
    }
    size_t before = diagnosis->count;
    for (int rail = 0; rail < ports->classes; rail++) {
        bool below_others = rail_is_slow(ports, rail);
        if (ports->class_of_rail[rail] != rail || best == 0 ||
            (!below_others && baselines[rail] >= MIN_SHARE_OF_LINK * rates.one))
            continue;
        struct finding finding =
            finding_new(FINDING_SLOW_RAIL, "rail %d reaches, between all hosts,", rail);
        finding.evidence = json_pack("{si}", "rail", rail);
        add_shortfall(&finding, baselines[rail], below_others ? best : rates.one,
                      below_others ? "the best rail" : "its link", trials->rounds);
        text_append(&finding.message, ".\nCheck that rail's switches, and which NIC its ranks use");
        diagnosis_add(diagnosis, finding);
    }
    if (before == diagnosis->count && all_rails > 0 &&
        all_rails < MIN_SHARE_OF_ALL_LINKS * rates.usable)
        blame_all_hosts(diagnosis, "hosts, with all rails at once, reach", all_rails, rates.usable,
                        FIRST_ROUNDS);
}

static void state_doubts(struct diagnosis *diagnosis, const struct cluster *cluster,
                         const struct trials *trials, const struct port_evidence *ports,
                         const bool *doubtful)
{
    const struct scoreboard *scoreboard = &ports->bandwidth;
    char *names = name_hosts(cluster, doubtful, 8);
    struct finding finding = {0};
    if (cluster->host_count < 3)
        finding = finding_new(cluster->has_other_standard ? FINDING_SKIPPED : FINDING_INCONCLUSIVE,
                              "%d host%s cannot be compared with peers; run with 3 or more",
                              cluster->host_count, plural((size_t)cluster->host_count));
    else if (scoreboard_is_too_noisy(scoreboard, cluster->tolerance) ||
             (scoreboard->slow_share > MAX_SLOW_SHARE &&
              one_way_share(trials, ports) > MAX_SLOW_SHARE &&
              diagnosis_count(diagnosis, SEVERITY_FAULT) == 0))
        finding = finding_new(
            FINDING_INCONCLUSIVE,
            "too much noise to see a loss of %.0f%%: a pair's two directions differ by %.1f%%, and "
            "%.0f%% of the trials between good hosts were slow. Stop other traffic, or %s",
            100 * cluster->tolerance, 100 * scoreboard->noise, 100 * scoreboard->slow_share,
            advice_for_noise(cluster));
    else if (*names)
        finding = finding_new(FINDING_INCONCLUSIVE,
                              "%s could be neither cleared nor blamed. Run again with more good "
                              "hosts beside them, or %s",
                              names, advice_for_noise(cluster));
    if (finding.message)
        diagnosis_add(diagnosis, finding);
    free(names);
}

struct diagnosis blame(const struct cluster *cluster, const struct trials *trials)
{
    struct port_evidence ports = ports_read(cluster, trials);
    double latency = ports.latency.baselines[0];
    struct diagnosis diagnosis = {.bad_hosts = NEW(bool, cluster->host_count),
                                  .bandwidth = ports_slowest_rail(&ports),
                                  .watched_seconds = trials->watched_seconds,
                                  .longest_stall = trials->longest_stall,
                                  .latency_us = latency > 0 ? 1 / latency : 0,
                                  .noise = ports.bandwidth.noise};
    bool *doubtful = NEW(bool, cluster->host_count);
    bool *explained = blame_whole_leaves(&diagnosis, cluster, &ports);
    double *cpu_waits = find_cpu_waits(cluster, trials);
    for (int host = 0; host < cluster->host_count; host++) {
        if (explained[host])
            continue;
        size_t before = diagnosis.count;
        blame_slow_ports(&diagnosis, cluster, &ports, host, cpu_waits[host]);
        if (ports.unsteady_hosts[host])
            continue;
        enum health health = host_health(cluster, &ports, host);
        enum health loaded = scoreboard_health(&ports.loaded, host);
        if (diagnosis.count == before && loaded == HEALTH_SLOW)
            blame_loaded_host(&diagnosis, cluster, &ports, host, cpu_waits[host]);
        doubtful[host] =
            health == HEALTH_DOUBTFUL || (health == HEALTH_GOOD && loaded == HEALTH_DOUBTFUL);
    }
    blame_corruption(&diagnosis, cluster, trials, &ports);
    doubt_the_majority(&diagnosis, &ports.bandwidth, "ranks send");
    blame_intra_host(&diagnosis, cluster, trials, doubtful);
    blame_rails(&diagnosis, cluster, trials, &ports);
    bool *excused = blame_fabric(&diagnosis, cluster, trials, &ports);
    blame_unsteady_parts(&diagnosis, cluster, trials, excused);
    free(excused);
    diagnosis.cpu_contended_latency = is_cpu_contended(trials, false);
    diagnosis.cpu_contended_intra_host = is_cpu_contended(trials, true);
    state_doubts(&diagnosis, cluster, trials, &ports, doubtful);
    free(cpu_waits);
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
