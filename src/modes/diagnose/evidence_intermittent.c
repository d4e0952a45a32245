// Hosts that were fast and are not always: a link that flaps, or a fault that began meanwhile.
#include <math.h>

#include "base/alloc.h"
#include "modes/diagnose/evidence.h"

static bool is_quiet(const struct flow *flow)
{
    return flow->kind == ROUND_NEAR || flow->kind == ROUND_RETEST;
}

// A host's round counts once, however many rails it has.
static void count_round(struct intermittency *host, const struct flow *flow, int partner,
                        bool lapsed, double baseline)
{
    host->trials += host->last_trial != flow->round + 1;
    host->last_trial = flow->round + 1;
    if (!lapsed || host->last_lapse == flow->round + 1)
        return;
    host->last_lapse = flow->round + 1;
    host->several_partners |= host->lapses > 0 && partner != host->partner;
    host->partner = partner;
    host->lapses++;
    host->sum += flow->bandwidth;
    host->expected += baseline;
}

// The chance of at least `lapses` in `trials`.
static double binomial_tail(int lapses, int trials, double rate)
{
    double tail = 0;
    for (int k = lapses; k <= trials; k++)
        tail += exp(lgamma(trials + 1) - lgamma(k + 1) - lgamma(trials - k + 1) + k * log(rate) +
                    (trials - k) * log1p(-rate));
    return tail;
}

// Each lapse has two ends, so the others' rate leaves out this host's pairs twice.
static enum health health_of(struct intermittency *host, double lapses, double trials, int hosts)
{
    enum { FEWEST_TRIALS = 7 };
    if (host->lapses == 0)
        return HEALTH_GOOD;
    double rate =
        plausible_slow_share((lapses - 2 * host->lapses) / 2, (trials - 2 * host->trials) / 2);
    double chance =
        host->several_partners ? binomial_tail(host->lapses, host->trials, rate) * hosts : 1;
    host->unlikely = chance < 50 * FALSE_BLAME;
    if (chance < FALSE_BLAME)
        return HEALTH_SLOW;
    bool frequent = host->several_partners && 3 * host->lapses >= host->trials &&
                    host->lapses > 2 * rate * host->trials;
    return frequent || host->trials < FEWEST_TRIALS ? HEALTH_DOUBTFUL : HEALTH_GOOD;
}

struct intermittency *intermittency_read(const struct cluster *cluster, const struct trials *trials,
                                         const struct port_evidence *ports)
{
    struct intermittency *hosts = NEW(struct intermittency, cluster->host_count);
    EACH_FLOW (flow, trials) {
        bool lapsed = is_quiet(flow) && !flow_is_fast(ports, flow);
        const struct slow_pair *pair = lapsed ? slow_pairs_find(&ports->slow_pairs, flow) : NULL;
        if (!is_quiet(flow) || (pair && !pair->was_fast))
            continue;
        double baseline = ports->bandwidth.baselines[ports->class_of_rail[flow->rail]];
        count_round(&hosts[flow->from], flow, flow->to, lapsed, baseline);
        count_round(&hosts[flow->to], flow, flow->from, lapsed, baseline);
    }
    double lapses = 0, rounds = 0;
    for (int host = 0; host < cluster->host_count; host++) {
        lapses += hosts[host].lapses;
        rounds += hosts[host].trials;
    }
    for (int host = 0; host < cluster->host_count; host++)
        hosts[host].health = health_of(&hosts[host], lapses, rounds, cluster->host_count);
    return hosts;
}
