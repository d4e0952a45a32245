// Switches, groups of hosts, and links.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "modes/diagnose/blame.h"
#include "stats/quantile.h"

// Routes that are hashed at random collide, and leave a full fabric about 65%.
#define MIN_SHARE_UNDER_LOAD 0.55
#define MAX_USUAL_OVERSUBSCRIPTION 4

struct fabric_blame {
    struct diagnosis *diagnosis;
    const struct cluster *cluster;
    const struct trials *trials;
    const struct port_evidence *ports;
    bool *excused; // hosts behind a switch that is blamed
};

static const struct part_score *worse_way(const struct scoreboard *scoreboard, int part)
{
    const struct part_score *ways = scoreboard->scores[part];
    return scoreboard_way(scoreboard, part, WAY_OUT) >= scoreboard_way(scoreboard, part, WAY_IN)
               ? ways
               : ways + 1;
}

static void excuse(const struct fabric_blame *fabric, int height, const bool *switches)
{
    for (int host = 0; host < fabric->cluster->host_count; host++) {
        int above = topology_above(fabric->cluster->topology, host, height);
        fabric->excused[host] |= above >= 0 && switches[above];
    }
}

static void blame_switch(const struct fabric_blame *fabric, const struct scoreboard *scoreboard,
                         int which, bool loaded)
{
    const char *name = fabric->cluster->topology->switches[which].name;
    const struct part_score *score = worse_way(scoreboard, which);
    struct finding finding =
        finding_new(FINDING_SLOW_SWITCH, "the uplink of switch %s carries %s at", name,
                    loaded ? "its slowest pair, under load," : "even one pair alone");
    finding.switch_name = name;
    add_shortfall(&finding, score->median, score->expected,
                  loaded ? "the other switches" : "pairs within a switch", score->slow);
    text_append(&finding.message,
                ".\nIts hosts are good. Check its uplinks' state, rates and error "
                "counters, and other traffic over them");
    diagnosis_add(fabric->diagnosis, finding);
}

// The mean bandwidth in the best of the rounds among the chosen switches, or among all hosts.
static double best_among(const struct fabric_blame *fabric, enum round_kind kind, int height,
                         const bool *chosen, int *rounds)
{
    const struct topology *topology = fabric->cluster->topology;
    double best = 0, sum = 0, flows = 0;
    int last = -1;
    *rounds = 0;
    EACH_FLOW (flow, fabric->trials) {
        if (flow->kind != kind || flow->height != height ||
            fabric->ports->unsteady_rails[flow->rail] ||
            (chosen && !(chosen[topology_above(topology, flow->from, height)] &&
                         chosen[topology_above(topology, flow->to, height)])))
            continue;
        if (flow->round != last && *rounds == FIRST_ROUNDS && round_is_loaded(kind))
            break; // retests load less
        if (flow->round != last) {
            best = flows > 0 ? fmax(best, sum / flows) : best;
            sum = flows = 0;
            ++*rounds;
        }
        sum += flow->bandwidth;
        flows++;
        last = flow->round;
    }
    return flows > 0 ? fmax(best, sum / flows) : best;
}

static struct finding about_switches(const struct topology *topology, enum finding_kind kind,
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
static void judge_doubtful(const struct fabric_blame *fabric, const struct scoreboard *scoreboard,
                           int height, bool loaded, const bool *doubtful)
{
    int rounds;
    double best = best_among(fabric, ROUND_SWITCH_ALONE, height, doubtful, &rounds);
    bool proven = !loaded && rounds >= TRIALS_ALONE && !scoreboard_is_fast(scoreboard, 0, best);
    struct finding finding = about_switches(
        fabric->cluster->topology, proven ? FINDING_SLOW_SWITCH : FINDING_INCONCLUSIVE, doubtful);
    if (proven) {
        text_append(&finding.message, " carry even one pair alone at");
        add_shortfall(&finding, best, scoreboard->baselines[0], "pairs within a switch", rounds);
        text_append(&finding.message,
                    ".\nThe hosts are good. Hosts under another switch would show "
                    "whose uplink it is");
    } else {
        text_append(&finding.message,
                    " and their partners could be neither cleared nor blamed. Run "
                    "again with the fabric idle, and with more switches");
    }
    diagnosis_add(fabric->diagnosis, finding);
}

enum suspicion {
    SUSPECT_A_GROUP,      // of hosts on unknown switches, whose routes may merely collide
    SUSPECT_ANY_LOSS,     // one uplink could cause it
    SUSPECT_A_GREAT_LOSS, // all share it
    SUSPECT_NO_LOSS       // all share it above the leaves, where fabrics taper as much as they like
};

// A loss under load is a fault where it exceeds the stated design. With none stated it may be the
// design, and is taken to be where all uplinks share it and it is no more than is usual.
static void judge_load(const struct fabric_blame *fabric, struct finding finding, double reached,
                       int trials, enum suspicion suspicion)
{
    double stated = fabric->cluster->oversubscription, reference = loaded_reference(fabric->ports);
    if (reached <= 0 || reached >= MIN_SHARE_UNDER_LOAD * reference / fmax(stated, 1)) {
        finding_free(&finding);
        return;
    }
    bool odd = suspicion <= SUSPECT_ANY_LOSS ||
               (suspicion == SUSPECT_A_GREAT_LOSS &&
                reached < MIN_SHARE_UNDER_LOAD * reference / MAX_USUAL_OVERSUBSCRIPTION);
    finding.kind = stated > 0 || odd ? FINDING_SLOW_SWITCH : FINDING_OVERSUBSCRIBED;
    finding.name = finding_kinds[finding.kind].name;
    finding.severity = stated > 0 && suspicion != SUSPECT_A_GROUP ? SEVERITY_FAULT
                       : odd                                      ? SEVERITY_DOUBT
                                                                  : SEVERITY_NOTE;
    add_shortfall(&finding, reached, reference, "neighbours", trials);
    text_append(&finding.message,
                ".\nThat is %.1f:1, from oversubscription, a lost uplink or colliding routes. "
                "--oversubscription states what the fabric is built for, and settles it",
                reference / reached);
    diagnosis_add(fabric->diagnosis, finding);
}

static void note_light_loads(const struct fabric_blame *fabric, int height)
{
    const struct topology *topology = fabric->cluster->topology;
    int *hosts = NEW(int, topology->count), *senders = NEW(int, topology->count);
    int *round_of = NEW(int, topology->count);
    bool *light = NEW(bool, topology->count), any = false;
    for (int host = 0; host < fabric->cluster->host_count; host++)
        if (topology_above(topology, host, height) >= 0 && !fabric->excused[host])
            hosts[topology_above(topology, host, height)]++;
    EACH_FLOW (flow, fabric->trials) {
        if (flow->height != height || flow->rail > 0 ||
            (flow->kind != ROUND_SWITCH_ALONE && flow->kind != ROUND_SWITCH_LOAD))
            continue;
        int above = topology_above(topology, flow->from, height);
        senders[above] = round_of[above] == flow->round ? senders[above] + 1 : 1;
        light[above] |= round_of[above] == 0;
        round_of[above] = flow->round;
        light[above] &= 2 * senders[above] < hosts[above];
    }
    for (int i = 0; i < topology->count; i++)
        any |= light[i];
    if (any) {
        struct finding finding = about_switches(topology, FINDING_SKIPPED, light);
        text_append(
            &finding.message,
            " carried under half of their hosts' load, for want of a sibling of their size");
        diagnosis_add(fabric->diagnosis, finding);
    }
    free(light);
    free(round_of);
    free(senders);
    free(hosts);
}

static void judge_switches(const struct fabric_blame *fabric, int height, enum round_kind kind)
{
    const struct topology *topology = fabric->cluster->topology;
    struct scoreboard scoreboard =
        switches_read(fabric->cluster, fabric->trials, fabric->ports, height, kind);
    bool loaded = kind == ROUND_SWITCH_LOAD;
    bool *with[HEALTH_SLOW + 1];
    int counts[HEALTH_SLOW + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(with); i++)
        with[i] = NEW(bool, topology->count);
    for (int i = 0; i < topology->count; i++) {
        enum health health = scoreboard_health(&scoreboard, i);
        with[health][i] = true;
        counts[health]++;
        if (health == HEALTH_SLOW)
            blame_switch(fabric, &scoreboard, i, loaded);
    }
    excuse(fabric, height, with[HEALTH_SLOW]);
    if (!loaded)
        excuse(fabric, height, with[HEALTH_DOUBTFUL]);
    if (counts[HEALTH_DOUBTFUL] > 0)
        judge_doubtful(fabric, &scoreboard, height, loaded, with[HEALTH_DOUBTFUL]);
    if (loaded && counts[HEALTH_GOOD] > 0) {
        int rounds;
        double reached = best_among(fabric, kind, height, with[HEALTH_GOOD], &rounds);
        struct finding finding = about_switches(topology, FINDING_SLOW_SWITCH, with[HEALTH_GOOD]);
        text_append(&finding.message, " carry a pair, under load, at");
        judge_load(fabric, finding, reached, rounds,
                   counts[HEALTH_GOOD] == 2 ? SUSPECT_ANY_LOSS
                   : height > 0             ? SUSPECT_NO_LOSS
                                            : SUSPECT_A_GREAT_LOSS);
    }
    for (size_t i = 0; i < COUNT_OF(with); i++)
        free(with[i]);
    scoreboard_free(&scoreboard);
}

static bool is_proven(const struct path_evidence *evidence, int from, int to)
{
    for (int i = 0; i < evidence->count; i++)
        if (evidence->paths[i].from == from && evidence->paths[i].to == to)
            return evidence->paths[i].trials >= TRIALS_OF_A_PATH;
    return false;
}

static void judge_paths(const struct fabric_blame *fabric, int height)
{
    const struct network_switch *switches = fabric->cluster->topology->switches;
    struct path_evidence evidence =
        paths_read(fabric->cluster, fabric->trials, fabric->ports, height);
    for (const struct weak_path *path = evidence.paths; path < evidence.paths + evidence.count;
         path++) {
        bool both_ways = is_proven(&evidence, path->to, path->from);
        if (path->trials < TRIALS_OF_A_PATH || (both_ways && path->from > path->to))
            continue;
        const char *from = switches[path->from].name, *to = switches[path->to].name;
        struct finding finding =
            finding_new(FINDING_SLOW_SWITCH, "switch %s %s switch %s, under load, at", from,
                        both_ways ? "exchanges data with" : "sends to", to);
        finding.switch_name = from;
        add_shortfall(&finding, path->bandwidth, evidence.baseline, "other pairs of switches",
                      path->trials);
        json_object_set_new(finding.evidence, "peer_switch", json_text(to));
        text_append(&finding.message, ".\nBoth are good with other switches. Check the links and "
                                      "the routes between the two");
        diagnosis_add(fabric->diagnosis, finding);
    }
}

static struct finding about_group(const struct cluster *cluster, const bool *members)
{
    char *shown = name_hosts(cluster, members, 8), *all = name_hosts(cluster, members, 0);
    struct finding finding = finding_new(FINDING_SLOW_SWITCH, "%s", shown);
    text_append(&finding.message, ", good among their neighbours, reach the other hosts");
    finding.evidence = json_pack("{so}", "hosts", json_text(all));
    free(all);
    free(shown);
    return finding;
}

static void blame_even_alone(const struct fabric_blame *fabric, struct finding finding, double seen,
                             double expected, int trials)
{
    text_append(&finding.message, ", even one pair alone, at");
    add_shortfall(&finding, seen, expected, "other pairs", trials);
    text_append(&finding.message, ".\nCheck the uplink that they share; --topology would name it");
    diagnosis_add(fabric->diagnosis, finding);
}

// `groups_known` says that the full matrix has explained the loss already.
static void judge_far_pairs(const struct fabric_blame *fabric, const struct scoreboard *scoreboard,
                            bool groups_known)
{
    struct part_score total = {0};
    int members = 0, rounds, rounds_alone;
    for (int host = 0; host < fabric->cluster->host_count; host++) {
        const struct part_score *score = worse_way(scoreboard, host);
        members += fabric->excused[host];
        total.slow += fabric->excused[host] ? score->slow : 0;
        total.median += fabric->excused[host] ? score->median : 0;
    }
    if (groups_known && members == 0)
        return;
    double reached = best_among(fabric, ROUND_FAR_LOAD, 0, NULL, &rounds);
    double alone = best_among(fabric, ROUND_FAR_ALONE, 0, NULL, &rounds_alone);
    double usual = ports_slowest_rail(fabric->ports);
    struct finding finding =
        members ? about_group(fabric->cluster, fabric->excused)
                : finding_new(FINDING_SLOW_SWITCH, "the two halves of the job reach each other");
    if (rounds_alone >= TRIALS_ALONE &&
        alone < usual * (1 - 2 * fabric->ports->bandwidth.tolerance)) {
        blame_even_alone(fabric, finding, alone, usual, rounds_alone);
        return;
    }
    text_append(&finding.message, ", under load, at");
    judge_load(fabric, finding, members ? total.median / members : reached,
               members ? total.slow / members : rounds,
               members ? SUSPECT_A_GROUP : SUSPECT_A_GREAT_LOSS);
}

static void blame_link(const struct fabric_blame *fabric, const struct weak_link *link,
                       bool both_ways)
{
    const struct cluster *cluster = fabric->cluster;
    struct finding finding =
        finding_new(FINDING_SLOW_LINK, "rank %d (host %s) %s rank %d (host %s) at",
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
    diagnosis_add(fabric->diagnosis, finding);
}

static bool judge_groups(const struct fabric_blame *fabric, const struct link_evidence *links)
{
    int hosts = fabric->cluster->host_count;
    bool any = false;
    for (int root = 0; root < hosts; root++) {
        const struct host_group *group = &links->groups[root];
        if (links->group_of[root] != root || group->alone < TRIALS_ALONE)
            continue;
        bool *members = NEW(bool, hosts);
        for (int host = 0; host < hosts; host++)
            members[host] = links->group_of[host] == root;
        blame_even_alone(fabric, about_group(fabric->cluster, members), group->bandwidth,
                         group->baseline, group->alone);
        any = true;
        free(members);
    }
    return any;
}

// Those that were only ever slow beside others say nothing about their link, and do not count.
static size_t count_pairs_tried(const struct trials *trials, const struct link_evidence *links)
{
    double *pairs = NULL;
    size_t count = 0, distinct = 0;
    EACH_FLOW (flow, trials) {
        if (!flow_tests_ports(flow) || flow->rail > 0 || flow->from > flow->to)
            continue;
        const struct weak_link *link = links_find(links, flow->from_port, flow->to_port);
        if (!link || link_is_proven(links, link))
            APPEND(pairs, count, ldexp(flow->from, 26) + flow->to);
    }
    if (pairs)
        sort_numbers(pairs, count);
    for (size_t i = 0; i < count; i++)
        distinct += i == 0 || pairs[i] != pairs[i - 1];
    free(pairs);
    return distinct;
}

// Returns whether it blamed a group of hosts.
static bool judge_links(const struct fabric_blame *fabric)
{
    struct link_evidence links =
        links_read(fabric->cluster, fabric->trials, fabric->ports, fabric->excused);
    bool groups = judge_groups(fabric, &links);
    fabric->diagnosis->pairs_tried = count_pairs_tried(fabric->trials, &links);
    enum { MANY_CONGESTED = 16 };
    size_t open = 0;
    bool any_proven = false;
    for (size_t i = 0; i < links.count; i++) {
        const struct weak_link *link = &links.links[i];
        bool proven = link_is_proven(&links, link),
             both_ways = links_find(&links, link->to_port, link->from_port) != NULL;
        any_proven |= proven || link->alone > 0;
        open += !proven && (!both_ways || link->from < link->to);
        if (proven && link->group < 0 && (!both_ways || link->from < link->to))
            blame_link(fabric, link, both_ways);
    }
    // Where many were merely congested and none was at fault, so are the less slow that remain.
    if (open > 0 && links.congested >= MANY_CONGESTED && !any_proven)
        diagnosis_add(fabric->diagnosis,
                      finding_new(FINDING_CONGESTION,
                                  "many flows were slow beside others. %d were fast in a retest, "
                                  "and %zu more were not retested",
                                  links.congested, open));
    else if (open > 0)
        diagnosis_add(fabric->diagnosis,
                      finding_new(FINDING_INCONCLUSIVE,
                                  "%zu slow pair%s of good hosts could not be settled alone. Stop "
                                  "other traffic, or run with fewer hosts",
                                  open, plural(open)));
    links_free(&links);
    return groups;
}

static void excuse_far_group(const struct fabric_blame *fabric, const struct scoreboard *far)
{
    for (int host = 0; host < fabric->cluster->host_count; host++)
        fabric->excused[host] |= scoreboard_health(far, host) == HEALTH_SLOW;
}

bool *blame_fabric(struct diagnosis *diagnosis, const struct cluster *cluster,
                   const struct trials *trials, const struct port_evidence *ports)
{
    struct fabric_blame fabric = {diagnosis, cluster, trials, ports,
                                  NEW(bool, cluster->host_count)};
    for (int host = 0; host < cluster->host_count; host++)
        fabric.excused[host] = is_behind_unsteady_uplink(cluster, trials, host);
    for (int height = 0; cluster->topology && height < topology_height(cluster->topology);
         height++) {
        judge_switches(&fabric, height, ROUND_SWITCH_ALONE);
        judge_switches(&fabric, height, ROUND_SWITCH_LOAD);
        judge_paths(&fabric, height);
        note_light_loads(&fabric, height);
    }
    struct scoreboard far = far_read(cluster, trials, ports);
    if (far_pairs_are_slow_alone(trials, ports))
        excuse_far_group(&fabric, &far);
    bool groups_known = judge_links(&fabric);
    if (!groups_known)
        excuse_far_group(&fabric, &far);
    if (!cluster->topology)
        judge_far_pairs(&fabric, &far, groups_known);
    scoreboard_free(&far);
    return fabric.excused;
}
