// Hosts that were fast and are not always: a link that flaps, or a fault that began meanwhile.
#include "base/alloc.h"
#include "modes/diagnose/evidence.h"
#include "stats/distributions.h"

static bool is_quiet(const struct flow *flow)
{
    return flow->kind == ROUND_NEAR || flow->kind == ROUND_RETEST;
}

// A host's round counts once, however many rails it has.
static void count_round(struct intermittency *host, const struct flow *flow, int partner,
                        bool is_slow, double baseline)
{
    host->trials += host->last_trial != flow->round + 1;
    host->last_trial = flow->round + 1;
    if (!is_slow || host->last_slow_trial == flow->round + 1)
        return;
    host->last_slow_trial = flow->round + 1;
    host->several_partners |= host->slow_trials > 0 && partner != host->partner;
    host->partner = partner;
    host->slow_trials++;
    host->sum += flow->bandwidth;
    host->expected += baseline;
}

// Each slow round has two ends, so the others' rate leaves out this host's pairs twice.
static enum health health_of(struct intermittency *host, double slow_trials, double trials,
                             int hosts)
{
    enum { FEWEST_TRIALS = 7 };
    if (host->slow_trials == 0)
        return HEALTH_GOOD;
    double rate = plausible_slow_share((slow_trials - 2 * host->slow_trials) / 2,
                                       (trials - 2 * host->trials) / 2);
    double chance =
        host->several_partners ? binomial_tail(host->slow_trials, host->trials, rate) * hosts : 1;
    host->unlikely = chance < 50 * FALSE_BLAME;
    if (chance < FALSE_BLAME)
        return HEALTH_SLOW;
    bool frequent = host->several_partners && 3 * host->slow_trials >= host->trials &&
                    host->slow_trials > 2 * rate * host->trials;
    return frequent || host->trials < FEWEST_TRIALS ? HEALTH_DOUBTFUL : HEALTH_GOOD;
}

struct intermittency *intermittency_read(const struct cluster *cluster, const struct trials *trials,
                                         const struct port_evidence *ports)
{
    struct intermittency *hosts = NEW(struct intermittency, cluster->host_count);
    EACH_FLOW (flow, trials) {
        bool is_slow = is_quiet(flow) && !flow_is_fast(ports, flow);
        const struct slow_pair *pair = is_slow ? slow_pairs_find(&ports->slow_pairs, flow) : NULL;
        if (!is_quiet(flow) || (pair && !pair->was_fast))
            continue;
        double baseline = ports->bandwidth.baselines[ports->class_of_rail[flow->rail]];
        count_round(&hosts[flow->from], flow, flow->to, is_slow, baseline);
        count_round(&hosts[flow->to], flow, flow->from, is_slow, baseline);
    }
    double slow_trials = 0, rounds = 0;
    for (int host = 0; host < cluster->host_count; host++) {
        slow_trials += hosts[host].slow_trials;
        rounds += hosts[host].trials;
    }
    for (int host = 0; host < cluster->host_count; host++)
        hosts[host].health = health_of(&hosts[host], slow_trials, rounds, cluster->host_count);
    return hosts;
}
