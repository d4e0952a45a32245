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

static json_t *uses(const struct host_traffic *host)
{
    static const char *const keys[USE_COUNT] = {"carried", "idle", "unknown"};
    json_t *object = json_object();
    const char **names = NEW(const char *, host->nic_count);
    for (enum use use = 0; use < USE_COUNT; use++) {
        size_t count = 0;
        for (size_t i = 0; i < host->nic_count; i++)
            if (use_of(host, &host->nics[i]) == use)
                names[count++] = host->nics[i].name.text;
        char *ranges = host_ranges(names, count, 0);
        json_object_set_new(object, keys[use], json_text(count ? ranges : NULL));
        free(ranges);
    }
    free(names);
    return object;
}

struct alike {
    json_t *uses;
    const char **names;
    size_t count;
    double sent, received;
};

static void join(struct alike **groups, size_t *count, const struct host_traffic *host)
{
    json_t *mine = uses(host);
    size_t at = 0;
    while (at < *count && !json_equal((*groups)[at].uses, mine))
        at++;
    if (at < *count)
        json_decref(mine);
    else
        APPEND(*groups, *count, (struct alike){.uses = mine});
    struct alike *group = &(*groups)[at];
    APPEND(group->names, group->count, host->name);
    for (const struct nic_traffic *nic = host->nics; nic < host->nics + host->nic_count; nic++)
        if (use_of(host, nic) == USE_CARRIED) {
            group->sent += (double)nic->sent;
            group->received += (double)nic->received;
        }
}

json_t *path_to_json(const struct host_traffic *hosts, size_t count)
{
    struct alike *groups = NULL;
    size_t group_count = 0;
    for (size_t i = 0; i < count; i++)
        if (hosts[i].crossed >= PATH_MIN_BYTES)
            join(&groups, &group_count, &hosts[i]);
    json_t *list = json_array();
    for (size_t i = 0; i < group_count; i++) {
        struct alike *group = &groups[i];
        char *names = host_ranges(group->names, group->count, 0);
        json_t *object =
            json_pack("{so sI sI sI}", "hosts", json_text(names), "count", (json_int_t)group->count,
                      "sent", (json_int_t)(group->sent / (double)group->count), "received",
                      (json_int_t)(group->received / (double)group->count));
        json_object_update_new(object, group->uses);
        json_array_append_new(list, object);
        free(names);
        free(group->names);
    }
    free(groups);
    return json_pack("{ss so}", "record", "path", "groups", list);
}

static struct label bytes_at(const json_t *group, const char *key)
{
    return size_label((size_t)json_integer_in(group, key));
}

char *path_summary(const json_t *record)
{
    const json_t *groups = json_object_get(record, "groups");
    char *text = NULL;
    for (size_t i = 0; i < json_array_size(groups) && i < GROUPS_SHOWN; i++) {
        const json_t *group = json_array_get(groups, i);
        const char *carriers = json_text_in(group, "carried");
        const char *idle = json_text_in(group, "idle");
        const char *unknown = json_text_in(group, "unknown");
        text_append(&text, "# Path of %s: ", json_text_in(group, "hosts"));
        if (carriers)
            text_append(&text, "%s, with %s out and %s in per host", carriers,
                        bytes_at(group, "sent").text, bytes_at(group, "received").text);
        else
            text_append(&text, "no NIC that has counters");
        if (idle)
            text_append(&text, "; idle: %s", idle);
        if (unknown)
            text_append(&text, "; no usable counters: %s", unknown);
        text_append(&text, "\n");
    }
    if (json_array_size(groups) > GROUPS_SHOWN)
        text_append(&text, "# --results lists the paths of the other hosts\n");
    return text;
}
