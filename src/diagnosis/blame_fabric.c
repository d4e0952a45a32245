// Switches, groups of hosts, and links.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "diagnosis/blame.h"

#define LEAST_SHARE_UNDER_LOAD 0.75

struct inquest {
    struct diagnosis *diagnosis;
    const struct cluster *cluster;
    const struct trials *trials;
    const struct port_evidence *ports;
    bool *excused; // hosts behind a switch that is blamed
};

static const struct account *worse_way(const struct ledger *ledger, int part)
{
    const struct account *ways = ledger->accounts[part];
    return ledger_way(ledger, part, WAY_OUT) >= ledger_way(ledger, part, WAY_IN) ? ways : ways + 1;
}

static void excuse(const struct inquest *inquest, int height, const bool *switches)
{
    for (int host = 0; host < inquest->cluster->host_count; host++) {
        int above = topology_above(inquest->cluster->topology, host, height);
        inquest->excused[host] |= above >= 0 && switches[above];
    }
}

static void blame_switch(const struct inquest *inquest, const struct ledger *ledger, int which,
                         bool loaded)
{
    const char *name = inquest->cluster->topology->switches[which].name;
    const struct account *account = worse_way(ledger, which);
    struct finding finding =
        finding_new("slow_switch", "the uplink of switch %s carries %s at", name,
                    loaded ? "its slowest pair, under load," : "even one pair alone");
    finding.switch_name = name;
    add_shortfall(&finding, account->sum / account->slow, account->expected / account->slow,
                  loaded ? "the other switches" : "pairs within a switch", account->slow);
    text_append(&finding.message,
                ".\nIts hosts are good. Check its uplinks' state, rates and error "
                "counters, and other traffic over them");
    diagnosis_add(inquest->diagnosis, WEIGHT_FAULT, finding);
}

// The best that any flow reached in these rounds among the chosen switches, and the rounds.
static double best_among(const struct inquest *inquest, enum round_kind kind, int height,
                         const bool *chosen, int *rounds)
{
    double best = 0;
    int last = -1;
    *rounds = 0;
    EACH_FLOW (flow, inquest->trials) {
        if (flow->kind != kind || flow->height != height ||
            !chosen[topology_above(inquest->cluster->topology, flow->from, height)] ||
            !chosen[topology_above(inquest->cluster->topology, flow->to, height)])
            continue;
        best = fmax(best, flow->bandwidth);
        *rounds += flow->round != last;
        last = flow->round;
    }
    return best;
}

static struct finding about_switches(const struct topology *topology, const char *kind,
                                     const bool *chosen)
{
    struct finding finding = finding_new(kind, "the uplinks between switches");
    int count = 0;
    for (int i = 0; i < topology->count; i++)
        if (chosen[i] && count++ < 6)
            text_append(&finding.message, "%s %s", count > 1 ? "," : "",
                        topology->switches[i].name);
    if (count > 6)
        text_append(&finding.message, " and %d more", count - 6);
    return finding;
}

// With two switches, or with all slow, no good partner shows whose uplink it is.
static void judge_doubtful(const struct inquest *inquest, const struct ledger *ledger, int height,
                           bool loaded, const bool *doubtful)
{
    int rounds;
    double best = best_among(inquest, ROUND_SWITCH_ALONE, height, doubtful, &rounds);
    bool proven = !loaded && rounds >= TRIALS_ALONE && !ledger_is_fast(ledger, 0, best);
    struct finding finding = about_switches(inquest->cluster->topology,
                                            proven ? "slow_switch" : "inconclusive", doubtful);
    if (proven) {
        text_append(&finding.message, " carry even one pair alone at");
        add_shortfall(&finding, best, ledger->baselines[0], "pairs within a switch", rounds);
        text_append(&finding.message,
                    ".\nThe hosts are good. Hosts under another switch would show "
                    "whose uplink it is");
    } else {
        text_append(&finding.message,
                    " and their partners could be neither cleared nor blamed. Run "
                    "again with the fabric idle, and with more switches");
    }
    diagnosis_add(inquest->diagnosis, proven ? WEIGHT_FAULT : WEIGHT_DOUBT, finding);
}

// One fault cannot slow three uplinks alike, so that is taken for design unless the user has stated
// the design.
static void judge_load(const struct inquest *inquest, struct finding finding, double reached,
                       int trials, bool could_be_one_fault)
{
    double stated = inquest->cluster->oversubscription;
    double reference = loaded_reference(inquest->cluster, inquest->trials, inquest->ports);
    if (reached <= 0 || reached >= LEAST_SHARE_UNDER_LOAD * reference / fmax(stated, 1)) {
        finding_free(&finding);
        return;
    }
    // The slowest of several flows is low in any noisy fabric.
    bool calm = inquest->ports->bandwidth.unrest < 0.1;
    bool suspicious = stated > 0 || could_be_one_fault, fault = suspicious && calm;
    finding.kind = fault ? "slow_switch" : suspicious ? "inconclusive" : "oversubscribed";
    add_shortfall(&finding, reached, reference, "neighbours", trials);
    text_append(&finding.message,
                ".\nThat is %.1f:1, from oversubscription, a lost uplink or colliding routes; "
                "--oversubscription states what the fabric is built for",
                reference / reached);
    diagnosis_add(inquest->diagnosis,
                  fault        ? WEIGHT_FAULT
                  : suspicious ? WEIGHT_DOUBT
                               : WEIGHT_NOTE,
                  finding);
}

static void judge_switches(const struct inquest *inquest, int height, enum round_kind kind)
{
    const struct topology *topology = inquest->cluster->topology;
    struct ledger ledger = switches_read(inquest->cluster, inquest->trials, height, kind,
                                         ports_slowest_rail(inquest->ports));
    bool loaded = kind == ROUND_SWITCH_LOAD;
    bool *with[STANDING_SLOW + 1];
    int counts[STANDING_SLOW + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(with); i++)
        with[i] = NEW(bool, topology->count);
    for (int i = 0; i < topology->count; i++) {
        enum standing standing = ledger_standing(&ledger, i);
        with[standing][i] = true;
        counts[standing]++;
        if (standing == STANDING_SLOW)
            blame_switch(inquest, &ledger, i, loaded);
    }
    excuse(inquest, height, with[STANDING_SLOW]);
    excuse(inquest, height, with[STANDING_DOUBTFUL]);
    if (counts[STANDING_DOUBTFUL] > 0)
        judge_doubtful(inquest, &ledger, height, loaded, with[STANDING_DOUBTFUL]);
    if (loaded && counts[STANDING_GOOD] > 0) {
        int rounds;
        best_among(inquest, kind, height, with[STANDING_GOOD], &rounds);
        struct finding finding = about_switches(topology, "", with[STANDING_GOOD]);
        text_append(&finding.message, " carry their slowest pair, under load, at");
        judge_load(inquest, finding, ledger.baselines[0], rounds, counts[STANDING_GOOD] == 2);
    }
    for (size_t i = 0; i < COUNT_OF(with); i++)
        free(with[i]);
    ledger_free(&ledger);
}

static bool is_proven(const struct path_evidence *evidence, int from, int to)
{
    for (int i = 0; i < evidence->count; i++)
        if (evidence->paths[i].from == from && evidence->paths[i].to == to)
            return evidence->paths[i].trials >= TRIALS_OF_A_PATH;
    return false;
}

static void judge_paths(const struct inquest *inquest, int height)
{
    const struct network_switch *switches = inquest->cluster->topology->switches;
    struct path_evidence evidence = paths_read(inquest->cluster, inquest->trials, height);
    for (const struct weak_path *path = evidence.paths; path < evidence.paths + evidence.count;
         path++) {
        bool both_ways = is_proven(&evidence, path->to, path->from);
        if (path->trials < TRIALS_OF_A_PATH || (both_ways && path->from > path->to))
            continue;
        const char *from = switches[path->from].name, *to = switches[path->to].name;
        struct finding finding =
            finding_new("slow_switch", "switch %s %s switch %s, under load, at", from,
                        both_ways ? "exchanges data with" : "sends to", to);
        finding.switch_name = from;
        add_shortfall(&finding, path->bandwidth, evidence.baseline, "other pairs of switches",
                      path->trials);
        json_object_set_new(finding.evidence, "peer_switch", json_text(to));
        text_append(&finding.message, ".\nBoth are good with other switches. Check the links and "
                                      "the routes between the two");
        diagnosis_add(inquest->diagnosis, WEIGHT_FAULT, finding);
    }
}

// `how` ends in "at".
static void blame_group(const struct inquest *inquest, const bool *members, const char *how,
                        double seen, double expected, int trials)
{
    char *shown = name_hosts(inquest->cluster, members, 8);
    char *all = name_hosts(inquest->cluster, members, 0);
    struct finding finding = finding_new(
        "slow_switch", "hosts %s are good among their neighbours, but reach the others, %s", shown,
        how);
    add_shortfall(&finding, seen, expected, "other pairs", trials);
    json_object_set_new(finding.evidence, "hosts", json_text(all));
    text_append(&finding.message, ".\nCheck the uplink that they share; --topology would name it");
    diagnosis_add(inquest->diagnosis, WEIGHT_FAULT, finding);
    free(all);
    free(shown);
}

static void judge_far_pairs(const struct inquest *inquest)
{
    struct ledger ledger = far_read(inquest->cluster, inquest->trials);
    bool *slow = NEW(bool, inquest->cluster->host_count);
    struct account total = {0};
    int members = 0, trials = 0;
    for (int host = 0; host < inquest->cluster->host_count; host++) {
        const struct account *account = worse_way(&ledger, host);
        trials = trials ? trials : account->seen;
        slow[host] = ledger_standing(&ledger, host) == STANDING_SLOW;
        if (slow[host]) {
            members++;
            total.slow += account->slow;
            total.sum += account->sum;
            inquest->excused[host] = true;
        }
    }
    if (members > 1)
        blame_group(inquest, slow, "under load, at", total.sum / total.slow, ledger.baselines[0],
                    total.slow / members);
    judge_load(inquest,
               finding_new("", "under load, hosts far apart in the job reach each other at"),
               ledger.baselines[0], trials, false);
    free(slow);
    ledger_free(&ledger);
}

static void blame_link(const struct inquest *inquest, const struct weak_link *link, bool both_ways)
{
    const struct cluster *cluster = inquest->cluster;
    struct finding finding =
        finding_new("slow_link", "rank %d (host %s) %s rank %d (host %s) at",
                    cluster->ports[link->from_port].rank, cluster->hosts[link->from].name,
                    both_ways ? "exchanges data with" : "sends to",
                    cluster->ports[link->to_port].rank, cluster->hosts[link->to].name);
    add_shortfall(&finding, link->bandwidth, link->baseline, "other pairs", link->trials);
    text_append(&finding.message,
                ", %d of them alone.\nBoth are good with other partners. Check the "
                "route between them, hop by hop",
                link->alone);
    finding.host = cluster->hosts[link->from].name;
    finding.rank = cluster->ports[link->from_port].rank;
    finding.peer_host = cluster->hosts[link->to].name;
    finding.peer_rank = cluster->ports[link->to_port].rank;
    diagnosis_add(inquest->diagnosis, WEIGHT_FAULT, finding);
}

static void judge_groups(const struct inquest *inquest, const struct link_evidence *links)
{
    int hosts = inquest->cluster->host_count;
    for (int root = 0; root < hosts; root++) {
        const struct host_group *group = &links->groups[root];
        if (links->group_of[root] != root || group->alone < TRIALS_ALONE)
            continue;
        bool *members = NEW(bool, hosts);
        for (int host = 0; host < hosts; host++)
            members[host] = links->group_of[host] == root;
        blame_group(inquest, members, "even one pair alone, at", group->bandwidth, group->baseline,
                    group->alone);
        free(members);
    }
}

static void judge_links(const struct inquest *inquest)
{
    struct link_evidence links =
        links_read(inquest->cluster, inquest->trials, inquest->ports, inquest->excused);
    judge_groups(inquest, &links);
    size_t open = 0;
    for (size_t i = 0; i < links.count; i++) {
        const struct weak_link *link = &links.links[i];
        bool proven = link_is_proven(&links, link), both_ways = links_have_reverse(&links, link);
        open += !proven && (!both_ways || link->from < link->to);
        if (proven && link->group < 0 && (!both_ways || link->from < link->to))
            blame_link(inquest, link, both_ways);
    }
    if (open > 0)
        diagnosis_add(
            inquest->diagnosis, WEIGHT_DOUBT,
            finding_new("inconclusive",
                        "%zu slow pair%s of good hosts remained, and could not be settled alone. "
                        "Stop other traffic, give --topology, or run with fewer hosts",
                        open, open > 1 ? "s" : ""));
    links_free(&links);
}

void blame_fabric(struct diagnosis *diagnosis, const struct cluster *cluster,
                  const struct trials *trials, const struct port_evidence *ports)
{
    struct inquest inquest = {diagnosis, cluster, trials, ports, NEW(bool, cluster->host_count)};
    for (int height = 0; cluster->topology && height < topology_height(cluster->topology);
         height++) {
        judge_switches(&inquest, height, ROUND_SWITCH_ALONE);
        judge_switches(&inquest, height, ROUND_SWITCH_LOAD);
        judge_paths(&inquest, height);
    }
    if (!cluster->topology)
        judge_far_pairs(&inquest);
    judge_links(&inquest);
    free(inquest.excused);
}
