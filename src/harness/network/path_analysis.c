#include "harness/network/path_analysis.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/ranges.h"
#include "base/units.h"

enum { GROUPS_SHOWN = 4 };

// These reach the logs of `_perf` runs, whose parsers take " on " for a node to drain.
static const struct finding_spec over_ethernet = {
    FINDING_SLOW_PATH,
    .remedy =
        "The library did not use RDMA: see NCCL_DEBUG=INFO, NCCL_IB_DISABLE and NCCL_NET, or MPI's "
        "transport settings, and check that the job can open /dev/infiniband"};
static const struct finding_spec few_nics = {
    FINDING_IDLE_NICS, .remedy = "Check NCCL_IB_HCA, UCX_NET_DEVICES or --rdma-port, and the "
                                 "topology that the library sees"};

static double busier(const struct nic_traffic *nic)
{
    return (double)(nic->sent > nic->received ? nic->sent : nic->received);
}

// Whether it moved a tenth of an even share of `bytes`.
static bool carried(const struct nic_traffic *nic, double bytes, size_t sharers)
{
    return nic->known && busier(nic) >= bytes / (double)sharers / 10;
}

static void judge_host(struct host_findings *findings_by_host, const struct host_traffic *host)
{
    double rdma = 0, ethernet = 0;
    size_t ports = 0, used = 0;
    for (const struct nic_traffic *nic = host->nics; nic < host->nics + host->nic_count; nic++) {
        if (nic->rdma && !nic->known)
            return;
        ports += nic->rdma && nic->in_fabric;
        *(nic->rdma ? &rdma : &ethernet) += nic->known ? busier(nic) : 0;
    }
    if (ports == 0 || host->crossed < PATH_MIN_BYTES)
        return;
    // Where neither moved it, something else did, such as NVLink between hosts.
    if (rdma < host->crossed / 10) {
        if (ethernet >= host->crossed / 2)
            host_findings_add(
                findings_by_host, over_ethernet, host->name, NULL,
                "traffic between hosts went over Ethernet while %zu RDMA port%s sat idle", ports,
                plural(ports));
        return;
    }
    size_t usable = ports < (size_t)host->ranks ? ports : (size_t)host->ranks;
    for (const struct nic_traffic *nic = host->nics; nic < host->nics + host->nic_count; nic++)
        used += nic->rdma && carried(nic, host->parallel, ports);
    // Two GPUs often share their nearest NIC.
    if (host->parallel >= PATH_MIN_BYTES && used > 0 && 2 * used < usable)
        host_findings_add(findings_by_host, few_nics, host->name, NULL,
                          "the traffic of %d ranks went over %zu of %zu RDMA ports", host->ranks,
                          used, ports);
}

void path_judge(struct host_findings *findings_by_host, const struct host_traffic *hosts,
                size_t count)
{
    for (size_t i = 0; i < count; i++)
        judge_host(findings_by_host, &hosts[i]);
}

enum use { USE_CARRIED, USE_IDLE, USE_UNKNOWN, USE_COUNT };

static enum use use_of(const struct host_traffic *host, const struct nic_traffic *nic)
{
    if (carried(nic, host->crossed, host->nic_count))
        return USE_CARRIED;
    if (!nic->rdma && !nic->in_fabric)
        return USE_COUNT; // not worth listing
    return nic->known ? USE_IDLE : USE_UNKNOWN;
}

// The NICs in that use, as ranges; NULL if there are none.
static char *nics_in(const struct host_traffic *host, enum use use)
{
    const char **names = NEW(const char *, host->nic_count);
    size_t count = 0;
    for (size_t i = 0; i < host->nic_count; i++)
        if (use_of(host, &host->nics[i]) == use)
            names[count++] = host->nics[i].name.text;
    char *ranges = count ? host_ranges(names, count, 0) : NULL;
    free(names);
    return ranges;
}

// Finds or adds the group that used the same NICs as this host.
static struct path_group *group_of(struct path_record *path, const struct host_traffic *host)
{
    struct path_group own = {.carried = nics_in(host, USE_CARRIED),
                             .idle = nics_in(host, USE_IDLE),
                             .unknown = nics_in(host, USE_UNKNOWN)};
    for (size_t i = 0; i < path->count; i++) {
        struct path_group *group = &path->groups[i];
        if (same_text(group->carried, own.carried) && same_text(group->idle, own.idle) &&
            same_text(group->unknown, own.unknown)) {
            record_free(&path_group_type, &own);
            return group;
        }
    }
    APPEND(path->groups, path->count, own);
    return &path->groups[path->count - 1];
}

struct path_record path_describe(const struct host_traffic *hosts, size_t count)
{
    struct path_record path = {0};
    const char ***names = NEW(const char **, count); // by group
    for (const struct host_traffic *host = hosts; host < hosts + count; host++) {
        if (host->crossed < PATH_MIN_BYTES)
            continue;
        struct path_group *group = group_of(&path, host);
        APPEND(names[group - path.groups], group->count, host->name);
        for (const struct nic_traffic *nic = host->nics; nic < host->nics + host->nic_count; nic++)
            if (use_of(host, nic) == USE_CARRIED) {
                group->sent += nic->sent;
                group->received += nic->received;
            }
    }
    for (size_t i = 0; i < path.count; i++) {
        struct path_group *group = &path.groups[i];
        group->hosts = host_ranges(names[i], group->count, 0);
        group->sent /= group->count;
        group->received /= group->count;
        free(names[i]);
    }
    free(names);
    return path;
}

char *path_summary(const struct path_record *path)
{
    char *text = NULL;
    for (size_t i = 0; i < min_size(path->count, GROUPS_SHOWN); i++) {
        const struct path_group *group = &path->groups[i];
        text_append(&text, "# Path of %s: ", group->hosts);
        if (group->carried)
            text_append(&text, "%s, with %s out and %s in per host", group->carried,
                        size_label(group->sent).text, size_label(group->received).text);
        else
            text_append(&text, "no NIC that has counters");
        if (group->idle)
            text_append(&text, "; idle: %s", group->idle);
        if (group->unknown)
            text_append(&text, "; no usable counters: %s", group->unknown);
        text_append(&text, "\n");
    }
    if (path->count > GROUPS_SHOWN)
        text_append(&text, "# --results lists the paths of the other hosts\n");
    return text;
}
