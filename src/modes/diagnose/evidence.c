#include "modes/diagnose/evidence.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "stats/quantile.h"

// Latency varies with the hops, and a host's own collective with its clocks and neighbours' load.
#define LATENCY_TOLERANCE                                                                          \
    0.7 // 3.3 times the usual: a route over three tiers has 3 times the cables
#define INTRA_HOST_TOLERANCE 0.1
#define RAIL_TOLERANCE 0.12 // rails may differ in their distance from memory
#define USUAL_SHARE_OF_LINK 0.8

enum { FEWEST_PEERS = 3 };

int *count_rails(const struct cluster *cluster, int *max)
{
    *max = 1;
    for (int host = 0; host < cluster->host_count; host++)
        *max = cluster->hosts[host].rails > *max ? cluster->hosts[host].rails : *max;
    int *counts = NEW(int, *max + 1);
    for (int host = 0; host < cluster->host_count; host++)
        counts[cluster->hosts[host].rails]++;
    return counts;
}

struct link_rates usual_link_rates(const struct cluster *cluster)
{
    size_t count = (size_t)cluster->host_count;
    double *rates = NEW(double, 3 * count);
    for (size_t i = 0; i < count; i++) {
        const struct cluster_host *host = &cluster->hosts[i];
        rates[i] = host->link_rate;
        rates[count + i] = host->link_rate * (host->nics < host->rails ? host->nics : host->rails);
        rates[2 * count + i] = host->link_rate * host->nics;
    }
    struct link_rates usual = {quantile(rates, count, 0.5), quantile(rates + count, count, 0.5),
                               quantile(rates + 2 * count, count, 0.5)};
    free(rates);
    return usual;
}

bool is_cpu_contended(const struct trials *trials, bool intra_host)
{
    size_t all = 0, cpu_contended = 0;
    EACH_FLOW (flow, trials) {
        bool counts = flow->kind == (intra_host ? ROUND_INTRA_HOST : ROUND_NEAR);
        all += counts;
        cpu_contended += counts && flow->cpu_contended;
    }
    return 4 * cpu_contended > all;
}

static struct scoreboard port_scoreboard(const struct cluster *cluster, const struct trials *trials,
                                         const struct port_evidence *ports, bool latency)
{
    struct observations seen = {NEW(struct observation, trials->count), 0};
    bool judged = !latency || !is_cpu_contended(trials, false);
    EACH_FLOW (flow, trials)
        if (judged && flow_tests_ports(flow) &&
            (!latency || (flow->latency_us > 0 && !flow->cpu_contended)))
            seen.items[seen.count++] = (struct observation){
                .from = flow->from_port,
                .to = flow->to_port,
                .class = ports->class_of_rail[flow->rail],
                .round = flow->round,
                .quiet = flow->kind == ROUND_NEAR || flow->kind == ROUND_RETEST,
                .value = latency ? 1 / flow->latency_us : flow->bandwidth};
    struct scoreboard scoreboard =
        scoreboard_build(&seen, cluster->port_count, ports->classes,
                         latency ? LATENCY_TOLERANCE : cluster->tolerance, 0);
    // Neighbours that outrun all their NICs have NVLink between them, and are no measure for the
    // rest.
    struct link_rates rates = usual_link_rates(cluster);
    if (!latency && rates.all > 0 && scoreboard.baselines[0] > 1.2 * rates.all) {
        scoreboard_free(&scoreboard);
        scoreboard = scoreboard_build(&seen, cluster->port_count, ports->classes,
                                      cluster->tolerance, USUAL_SHARE_OF_LINK * rates.one);
    }
    free(seen.items);
    return scoreboard;
}

static void count_partner(struct corruption *own, const struct corruption *other, int partner)
{
    // Two bad senders must not make a suspect of the receiver that they share.
    if ((double)other->wrong / other->seen > (double)own->wrong / own->seen && other->wrong > 1)
        return;
    if (own->partners == 0)
        own->first_partner = partner;
    if (own->partners == 0 || (own->partners == 1 && partner != own->first_partner))
        own->partners++;
}

static void read_corruption(const struct trials *trials, struct corruption (*ports)[WAY_COUNT])
{
    for (int pass = 0; pass < 2; pass++) {
        EACH_FLOW (flow, trials) {
            struct corruption *out = &ports[flow->from_port][WAY_OUT];
            struct corruption *in = &ports[flow->to_port][WAY_IN];
            if (flow->kind == ROUND_INTRA_HOST)
                continue;
            if (pass == 0) {
                out->seen++, in->seen++;
                out->wrong += flow->wrong, in->wrong += flow->wrong;
            } else if (flow->wrong) {
                count_partner(out, in, flow->to);
                count_partner(in, out, flow->from);
            }
        }
    }
}

static double find_usual_cpu_wait(const struct trials *trials)
{
    double *waits = NULL;
    size_t count = 0;
    EACH_FLOW (flow, trials)
        if (flow->kind == ROUND_NEAR)
            APPEND(waits, count, fmaxf(flow->cpu_waits[0], flow->cpu_waits[1]));
    double usual = quantile(waits, count, 0.5);
    free(waits);
    return usual;
}

// The ports of a host or rail that the watch has blamed were slow, if at all, for that reason.
static void apply_watch(struct port_evidence *ports, const struct cluster *cluster,
                        const struct trials *trials)
{
    ports->unsteady_hosts = NEW(bool, cluster->host_count);
    ports->unsteady_rails = NEW(bool, ports->classes);
    for (size_t i = 0; i < trials->unsteady_count; i++) {
        const struct unsteady_part *part = &trials->unsteady[i];
        ports->unsteady_hosts[part->host] |= unsteady_part_is_in_host(part);
        const struct cluster_host *host = &cluster->hosts[part->host];
        for (int rail = 0; unsteady_part_is_in_host(part) && rail < host->rails; rail++)
            if (part->kind == UNSTEADY_HOST || host->first_port + rail != part->index)
                scoreboard_clear(&ports->bandwidth, host->first_port + rail);
        if (part->kind == UNSTEADY_RAIL && part->certainty == CERTAINTY_PROVEN)
            ports->unsteady_rails[part->index] = true;
    }
    for (int host = 0; host < cluster->host_count; host++)
        for (int rail = 0; rail < cluster->hosts[host].rails; rail++)
            if (ports->unsteady_rails[rail])
                scoreboard_clear(&ports->bandwidth, cluster->hosts[host].first_port + rail);
}

struct port_evidence ports_read(const struct cluster *cluster, const struct trials *trials)
{
    struct port_evidence ports = {0};
    int *counts = count_rails(cluster, &ports.classes);
    ports.class_of_rail = NEW(int, ports.classes);
    for (int rail = ports.classes - 1, hosts = 0; rail >= 0; rail--) {
        hosts += counts[rail + 1];
        ports.class_of_rail[rail] = hosts >= FEWEST_PEERS ? rail : 0;
    }
    free(counts);
    ports.bandwidth = port_scoreboard(cluster, trials, &ports, false);
    ports.latency = port_scoreboard(cluster, trials, &ports, true);
    ports.corruption = allocate((size_t)cluster->port_count, sizeof *ports.corruption);
    read_corruption(trials, ports.corruption);
    ports.usual_cpu_wait = find_usual_cpu_wait(trials);
    apply_watch(&ports, cluster, trials);
    ports.loaded = loaded_read(cluster, trials, &ports);
    return ports;
}

void ports_free(struct port_evidence *ports)
{
    scoreboard_free(&ports->bandwidth);
    scoreboard_free(&ports->latency);
    scoreboard_free(&ports->loaded);
    free(ports->unsteady_hosts);
    free(ports->unsteady_rails);
    free(ports->corruption);
    free(ports->class_of_rail);
}

bool port_is_slow(const struct port_evidence *ports, int port)
{
    return scoreboard_health(&ports->bandwidth, port) == HEALTH_SLOW ||
           scoreboard_health(&ports->latency, port) == HEALTH_SLOW;
}

static bool port_corrupts(const struct port_evidence *ports, int port)
{
    return is_corrupting(ports->corruption[port]) || is_corrupting(ports->corruption[port] + 1);
}

// A rail that is slow for all hides what the host's port on it does, so two others speak for it.
bool host_is_wholly_slow(const struct cluster *cluster, const struct port_evidence *ports, int host)
{
    const struct cluster_host *owner = &cluster->hosts[host];
    int slow = 0;
    for (int rail = 0; rail < owner->rails; rail++) {
        if (port_is_slow(ports, owner->first_port + rail))
            slow++;
        else if (!ports->unsteady_rails[rail] && !rail_is_slow(ports, rail))
            return false;
    }
    return slow == owner->rails || slow > 1;
}

bool host_is_settled(const struct cluster *cluster, const struct port_evidence *ports, int host)
{
    bool corrupts = false;
    int first = cluster->hosts[host].first_port;
    for (int port = first; port < first + cluster->hosts[host].rails; port++)
        corrupts |= port_corrupts(ports, port);
    return corrupts || ports->unsteady_hosts[host] || host_is_wholly_slow(cluster, ports, host);
}

// Trials on a shared CPU do not count, and may leave too few to clear a port that never was late.
static bool is_latency_in_doubt(const struct port_evidence *ports, int port)
{
    const struct part_score *out = &ports->latency.scores[port][WAY_OUT];
    const struct part_score *in = &ports->latency.scores[port][WAY_IN];
    return scoreboard_health(&ports->latency, port) == HEALTH_DOUBTFUL &&
           out->seen + in->seen > out->fast + in->fast;
}

enum health host_health(const struct cluster *cluster, const struct port_evidence *ports, int host)
{
    bool slow = false, doubtful = false;
    int first = cluster->hosts[host].first_port;
    for (int port = first; port < first + cluster->hosts[host].rails; port++) {
        if (port_is_slow(ports, port) || port_corrupts(ports, port))
            slow = true;
        else
            doubtful |= scoreboard_health(&ports->bandwidth, port) != HEALTH_GOOD ||
                        is_latency_in_doubt(ports, port);
    }
    // One port's guilt does not settle the others.
    return doubtful ? HEALTH_DOUBTFUL : slow ? HEALTH_SLOW : HEALTH_GOOD;
}

bool has_intra_host_peers(const struct cluster *cluster, const int *hosts_with_rails, int host)
{
    int rails = cluster->hosts[host].rails;
    return rails > 1 && hosts_with_rails[rails] >= FEWEST_PEERS;
}

struct scoreboard intra_host_read(const struct cluster *cluster, const struct trials *trials)
{
    int max, *counts = count_rails(cluster, &max);
    struct observations seen = {0};
    bool judged = !is_cpu_contended(trials, true);
    EACH_FLOW (flow, trials)
        if (judged && flow->kind == ROUND_INTRA_HOST &&
            has_intra_host_peers(cluster, counts, flow->from))
            APPEND(seen.items, seen.count,
                   (struct observation){flow->from, flow->from, cluster->hosts[flow->from].rails,
                                        flow->round, flow->round < FIRST_ROUNDS, flow->bandwidth});
    struct scoreboard scoreboard =
        scoreboard_build(&seen, cluster->host_count, seen.count ? max + 1 : 0,
                         fmax(cluster->tolerance, INTRA_HOST_TOLERANCE), 0);
    free(seen.items);
    free(counts);
    return scoreboard;
}

double ports_best_rail(const struct port_evidence *ports)
{
    double best = 0;
    for (int rail = 0; rail < ports->classes; rail++)
        best = fmax(best, ports->bandwidth.baselines[rail]);
    return best;
}

double ports_slowest_rail(const struct port_evidence *ports)
{
    double slowest = ports_best_rail(ports);
    for (int rail = 0; rail < ports->classes; rail++)
        if (!ports->unsteady_rails[rail])
            slowest = fmin(slowest, ports->bandwidth.baselines[ports->class_of_rail[rail]]);
    return slowest;
}

bool rail_is_slow(const struct port_evidence *ports, int rail)
{
    double tolerance = fmax(RAIL_TOLERANCE, fmin(2 * ports->bandwidth.tolerance, 0.6));
    return ports->bandwidth.baselines[ports->class_of_rail[rail]] <
           (1 - tolerance) * ports_best_rail(ports);
}

// Neighbours that share an uplink slow each other both ways, and noise slows one way.
double one_way_share(const struct trials *trials, const struct port_evidence *ports)
{
    size_t near = 0, one_way = 0;
    for (size_t i = 0; i + 1 < trials->count; i++) {
        const struct flow *ways = &trials->flows[i];
        if (ways->kind != ROUND_NEAR)
            continue;
        near++, i++;
        one_way += flow_is_fast(ports, ways) != flow_is_fast(ports, ways + 1);
    }
    return near ? (double)one_way / (double)near : 0;
}
