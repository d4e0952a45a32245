#include "harness/network/network.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "harness/gather_inventory.h"

struct network_group {
    int colour;
    struct host_shares host_shares;
    bool uneven;
};

struct group_member {
    int colour, rank, host;
};

static int compare_members(const void *left, const void *right)
{
    const struct group_member *a = left, *b = right;
    return a->colour != b->colour ? (a->colour < b->colour ? -1 : 1) : a->rank - b->rank;
}

static int compare_colours(const void *colour, const void *group)
{
    int a = *(const int *)colour, b = ((const struct network_group *)group)->colour;
    return (a > b) - (a < b);
}

// Groups that share a host share its NICs, in proportion to their ranks.
static void assign_nics(struct host_share *host_share, const struct session *session,
                        int host_ranks)
{
    struct fabric_nics fabric = host_fabric(session, host_share->host);
    size_t gpus = session->inventories.hosts[host_share->host]->gpu_count;
    host_share->gbps = fabric.gbps;
    host_share->nics = (double)fabric.nics * host_share->ranks / host_ranks;
    host_share->nics_per_rank = gpus > 0 && fabric.nics > gpus ? (int)(fabric.nics / gpus) : 1;
}

static struct network_group form_group(const struct host_traffic *hosts,
                                       const struct session *session,
                                       const struct group_member *members, int ranks)
{
    struct network_group group = {members->colour, {.of_rank = NEW(int, ranks)}, false};
    struct host_shares *host_shares = &group.host_shares;
    int *host_share_after = NEW(int, session->job.hosts); // each host's index plus 1
    host_shares->each = NEW(struct host_share, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        int host = members[rank].host;
        if (!host_share_after[host])
            host_share_after[host] = ++host_shares->count;
        struct host_share *host_share =
            &host_shares->each[host_shares->of_rank[rank] = host_share_after[host] - 1];
        host_share->host = host;
        host_share->ranks++;
        host_share->exits += members[(rank + 1) % ranks].host != host;
    }
    for (struct host_share *host_share = host_shares->each;
         host_share < host_shares->each + host_shares->count; host_share++) {
        assign_nics(host_share, session, hosts[host_share->host].ranks);
        group.uneven |= host_share->gbps != host_shares->each->gbps ||
                        host_share->nics != host_shares->each->nics;
    }
    free(host_share_after);
    return group;
}

// By `colours` of hosts, or else by the ranks' own groups.
static void form_groups(struct network *network, const struct host_traffic *hosts,
                        const struct session *session, const int *colours)
{
    const struct job *job = &session->job;
    int ranks = session_total_ranks(session);
    struct group_member *members = NEW(struct group_member, ranks);
    for (int i = 0; i < ranks; i++) {
        int host = job->processes[i / job->ranks_per_process].host;
        members[i] =
            (struct group_member){colours ? colours[host] : session->rank_infos[i].group, i, host};
    }
    qsort(members, (size_t)ranks, sizeof *members, compare_members);
    for (int first = 0, end = 1; first < ranks; first = end++) {
        while (end < ranks && members[end].colour == members[first].colour)
            end++;
        APPEND(network->groups, network->group_count,
               form_group(hosts, session, members + first, end - first));
    }
    free(members);
}

struct network network_start(const struct session *session)
{
    struct network network = {.watch = path_start(session)};
    if (session->job.hosts > 1 && job_is_first(&session->job))
        form_groups(&network, network.watch.hosts, session, NULL);
    return network;
}

void network_free(struct network *network)
{
    for (size_t i = 0; i < network->group_count; i++) {
        free(network->groups[i].host_shares.each);
        free(network->groups[i].host_shares.of_rank);
    }
    free(network->groups);
    path_free(&network->watch);
}

struct ceiling network_ceiling(const struct session *session, const int *colours,
                               const struct test_case *test)
{
    const struct job *job = &session->job;
    struct network network = {0};
    struct host_traffic *hosts = NEW(struct host_traffic, job->hosts);
    for (int i = 0; i < job->world.size; i++)
        hosts[job->processes[i].host].ranks += job->ranks_per_process;
    form_groups(&network, hosts, session, colours);
    struct ceiling longest = {0};
    for (size_t i = 0; i < network.group_count; i++) {
        const struct host_shares *host_shares = &network.groups[i].host_shares;
        int ranks = 0, limit;
        for (int k = 0; k < host_shares->count; k++)
            ranks += host_shares->each[k].ranks;
        struct shape shape = case_shape(test, test->bytes, ranks);
        struct ceiling ceiling = ceiling_of(test->collective, &shape, host_shares, 1e6, &limit);
        longest = ceiling.share > longest.share ? ceiling : longest;
    }
    free(hosts);
    network_free(&network);
    return longest;
}

bool network_fills_nics(const struct session *session, const struct collective *collective)
{
    return collective->primitive == PRIMITIVE_ALLTOALL ||
           (session->backend->runs_a_ring_on_each_nic &&
            strcmp(ceiling_assumption(collective), "ring") == 0);
}

static void add_result(struct network *network, const struct session *session,
                       const struct test_case *test, struct result *result)
{
    const struct collective *collective = test->collective;
    const struct network_group *group = bsearch(
        &result->group, network->groups, network->group_count, sizeof *group, compare_colours);
    if (!group || group->host_shares.count == 1)
        return;
    const struct host_shares *host_shares = &group->host_shares;
    struct shape shape = case_shape(test, test->bytes, result->ranks);
    for (int i = 0; i < host_shares->count; i++) {
        struct host_traffic *host = &network->watch.hosts[host_shares->each[i].host];
        double bytes =
            ceiling_crossing(collective, &shape, host_shares, i).min * (double)result->ops;
        host->crossed += bytes;
        host->parallel += network_fills_nics(session, collective) ? bytes : 0;
    }
    int limit = 0;
    result->ceiling = ceiling_of(collective, &shape, host_shares, result->time_us, &limit);
    const struct result *shown = &network->shown;
    if (result->size > shown->size ||
        (result->size == shown->size && result->ceiling.share < shown->ceiling.share)) {
        network->shown = *result;
        network->limit = host_shares->each[limit];
        network->uneven = group->uneven;
    }
}

void network_add(struct network *network, const struct session *session,
                 const struct test_case *test, struct measurement *measurement)
{
    for (int i = 0; network->groups && i < measurement->group_count; i++)
        add_result(network, session, test, &measurement->groups[i]);
}

static void explain(char **text, const struct ceiling *ceiling)
{
    if (strcmp(ceiling->assumes, "ring") == 0)
        text_append(text, "#   This assumes rings over all ranks. A tree, NVLS or SHARP moves less "
                          "between hosts, and can exceed it\n");
    else if (strcmp(ceiling->assumes, "once") == 0)
        text_append(text, "#   This assumes that each byte enters or leaves a host once\n");
    else
        text_append(text, "#   This assumes that each block goes straight to its receiver\n");
    if (ceiling->min_nic_gbps < 0.99 * ceiling->nic_gbps)
        text_append(text, "#   With the least traffic between hosts, a NIC moves %.4g Gb/s\n",
                    ceiling->min_nic_gbps);
}

char *network_summary(struct network *network)
{
    struct result shown = network->shown;
    const struct ceiling *ceiling = &shown.ceiling;
    network->shown = (struct result){0};
    if (shown.size == 0 || !ceiling->assumes)
        return NULL;
    char *text = text_format(
        "# Ceiling: %s reaches %.4g of %.4g GB/s at %s (%.0f%%), which is %.4g of a NIC's %.4g "
        "Gb/s each way\n",
        shown.collective, shown.busbw, ceiling->busbw, size_label(shown.size).text,
        100 * ceiling->share, ceiling->nic_gbps, network->limit.gbps);
    explain(&text, ceiling);
    if (network->uneven)
        text_append(&text,
                    "#   The hosts' NICs differ, and %s sets this ceiling: run collbench doctor\n",
                    network->watch.hosts[network->limit.host].name);
    return text;
}
