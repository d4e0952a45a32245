// What is left once ports and switches are judged: slow pairs of good ports, and groups of hosts.
#include <stdlib.h>

#include "base/alloc.h"
#include "modes/diagnose/evidence.h"
#include "stats/union_find.h"

static bool is_between_good_ports(const struct port_evidence *ports, const bool *excused,
                                  const struct flow *flow)
{
    return flow_tests_ports(flow) && !ports->unsteady_rails[flow->rail] &&
           !host_misleads(ports, flow->from) && !host_misleads(ports, flow->to) &&
           !excused[flow->from] && !excused[flow->to] &&
           scoreboard_way(&ports->bandwidth, flow->from_port, WAY_OUT) == HEALTH_GOOD &&
           scoreboard_way(&ports->bandwidth, flow->to_port, WAY_IN) == HEALTH_GOOD &&
           scoreboard_health(&ports->bandwidth, flow->from_port) != HEALTH_SLOW &&
           scoreboard_health(&ports->bandwidth, flow->to_port) != HEALTH_SLOW;
}

static int compare_links(const void *left, const void *right)
{
    const struct weak_link *a = left, *b = right;
    return a->from_port != b->from_port ? a->from_port - b->from_port : a->to_port - b->to_port;
}

// Counts the trials of the slow pairs of good ports, and keeps those that have not been fast since.
static void list_links(struct link_evidence *evidence, const struct trials *trials,
                       const struct port_evidence *ports, const bool *excused)
{
    struct slow_pairs index = slow_pairs_read(trials, ports), *pairs = &index;
    evidence->links = NEW(struct weak_link, pairs->count);
    int suspects = 0;
    EACH_FLOW (flow, trials) {
        const struct slow_pair *pair = slow_pairs_find(pairs, flow);
        if (!pair || !is_between_good_ports(ports, excused, flow))
            continue;
        struct weak_link *link = &evidence->links[pair - pairs->each];
        if (link->trials == 0) {
            *link = (struct weak_link){flow->from, flow->to, flow->from_port, flow->to_port,
                                       .group = -1};
            suspects += !pair->was_fast;
        }
        evidence->congested += (flow->kind == ROUND_LINKS || flow->kind == ROUND_ONE_LINK) &&
                               flow->from < flow->to && flow_is_fast(ports, flow);
        if (flow_is_fast(ports, flow)) {
            link->trials = link->alone = 0;
            continue;
        }
        link->trials++;
        link->alone += flow->kind == ROUND_ONE_LINK;
        link->bandwidth = flow->bandwidth > link->bandwidth ? flow->bandwidth : link->bandwidth;
        link->baseline = ports->bandwidth.baselines[ports->class_of_rail[flow->rail]];
    }
    evidence->trials_to_prove = scoreboard_trials_to_prove(&ports->bandwidth, suspects + 1);
    for (size_t i = 0; i < pairs->count; i++)
        if (evidence->links[i].trials > 0 && !pairs->each[i].was_fast &&
            !is_unsteady_link(trials, evidence->links[i].from, evidence->links[i].to))
            evidence->links[evidence->count++] = evidence->links[i];
    free(index.each);
}

// Joins the hosts of each pair that was fast both ways on every rail whose ports are good.
static void join_fast_pairs(int *parents, const struct trials *trials,
                            const struct port_evidence *ports, const bool *excused)
{
    for (size_t first = 0, end = 0; first < trials->count; first = end) {
        const struct flow *pair = &trials->flows[first];
        bool judged = false, fast = true;
        for (; end < trials->count && trials->flows[end].round == pair->round &&
               (trials->flows[end].from == pair->from || trials->flows[end].to == pair->from);
             end++) {
            bool counts = is_between_good_ports(ports, excused, &trials->flows[end]);
            judged |= counts;
            fast &= !counts || flow_is_fast(ports, &trials->flows[end]);
        }
        if (judged && fast)
            union_find_join(parents, pair->from, pair->to);
    }
}

// Only the full matrix shows that a group is slow with everybody else.
static void find_groups(struct link_evidence *evidence, const struct cluster *cluster,
                        const struct trials *trials, const struct port_evidence *ports,
                        const bool *excused)
{
    int *roots = evidence->group_of;
    bool full_matrix = false;
    EACH_FLOW (flow, trials)
        full_matrix |= flow->kind == ROUND_ALL_PAIRS;
    for (int host = 0; host < cluster->host_count; host++)
        roots[host] = full_matrix ? host : 0;
    if (full_matrix)
        join_fast_pairs(roots, trials, ports, excused);
    union_find_minorities(roots, cluster->host_count);
}

static void assign_to_groups(struct link_evidence *evidence)
{
    for (size_t i = 0; i < evidence->count; i++) {
        struct weak_link *link = &evidence->links[i];
        int from = evidence->group_of[link->from], to = evidence->group_of[link->to];
        if (from == to)
            continue;
        link->group = from > to ? from : to;
        struct host_group *group = &evidence->groups[link->group];
        group->alone = link->alone > group->alone ? link->alone : group->alone;
        if (link->alone > 0 && link->bandwidth > group->bandwidth) {
            group->bandwidth = link->bandwidth;
            group->baseline = link->baseline;
        }
    }
}

struct link_evidence links_read(const struct cluster *cluster, const struct trials *trials,
                                const struct port_evidence *ports, const bool *excused)
{
    struct link_evidence evidence = {.group_of = NEW(int, cluster->host_count),
                                     .groups = NEW(struct host_group, cluster->host_count)};
    list_links(&evidence, trials, ports, excused);
    find_groups(&evidence, cluster, trials, ports, excused);
    assign_to_groups(&evidence);
    return evidence;
}

bool link_is_proven(const struct link_evidence *evidence, const struct weak_link *link)
{
    return link->group < 0 ? link->alone >= evidence->trials_to_prove
                           : evidence->groups[link->group].alone >= TRIALS_ALONE;
}

struct weak_link *links_find(const struct link_evidence *evidence, int from_port, int to_port)
{
    struct weak_link key = {.from_port = from_port, .to_port = to_port};
    return bsearch(&key, evidence->links, evidence->count, sizeof key, compare_links);
}

void links_free(struct link_evidence *links)
{
    free(links->links);
    free(links->group_of);
    free(links->groups);
}
