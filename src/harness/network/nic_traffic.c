#include "harness/network/nic_traffic.h"

#include <stdlib.h>

#include "base/alloc.h"

static void watch_nic(struct path_watch *watch, const struct session *session,
                      const struct nic *nic)
{
    struct fabric_nics fabric = inventory_fabric(session->own_inventory);
    if (!nic->active)
        return;
    watch->counters[watch->count] = counters_open("", nic, COUNTER_SENT | COUNTER_RECEIVED);
    watch->nics[watch->count++] = (struct nic_traffic){.host = job_self(&session->job)->host,
                                                       .name = nic_name(nic),
                                                       .rdma = nic_is_rdma(nic),
                                                       .in_fabric = fabric_has(&fabric, nic)};
}

// TCP may also take interfaces that the inventory leaves out: a RoCE port's own, or a container's.
static void open_counters(struct path_watch *watch, const struct session *session)
{
    const struct inventory *host = session->own_inventory;
    size_t count;
    struct interface *interfaces = probe_interfaces("", &count);
    watch->nics = NEW(struct nic_traffic, host->nic_count + count);
    watch->counters = NEW(struct nic_counters, host->nic_count + count);
    for (size_t i = 0; i < host->nic_count; i++)
        if (nic_is_rdma(&host->nics[i]))
            watch_nic(watch, session, &host->nics[i]);
    for (size_t i = 0; i < count; i++) {
        struct nic nic = {0};
        nic_from_interface(&nic, &interfaces[i]);
        watch_nic(watch, session, &nic);
    }
    free(interfaces);
}

struct path_watch path_start(const struct session *session)
{
    const struct job *job = &session->job;
    struct path_watch watch = {0};
    if (job->hosts > 1 && session->own_inventory)
        open_counters(&watch, session);
    if (!job_is_first(job))
        return watch;
    watch.hosts = NEW(struct host_traffic, job->hosts);
    for (int i = 0; i < job->world.size; i++) {
        struct host_traffic *host = &watch.hosts[job->processes[i].host];
        host->name = job->processes[i].host_name;
        host->ranks += job->ranks_per_process;
    }
    return watch;
}

static void read_counters(struct path_watch *watch)
{
    for (size_t i = 0; i < watch->count; i++) {
        counters_sample(&watch->counters[i]);
        struct counter_sum sent = counters_sum(&watch->counters[i], COUNTER_SENT);
        struct counter_sum received = counters_sum(&watch->counters[i], COUNTER_RECEIVED);
        watch->nics[i].known = sent.state == COUNTER_EXACT && received.state == COUNTER_EXACT;
        watch->nics[i].sent = sent.change;
        watch->nics[i].received = received.change;
    }
}

static char *report(const struct session *session, struct path_watch *watch)
{
    const struct host_traffic *hosts = watch->hosts;
    size_t count = (size_t)session->job.hosts;
    struct host_findings *findings_by_host = &watch->findings_by_host;
    path_judge(findings_by_host, hosts, count);
    for (size_t i = 0; i < findings_by_host->count; i++)
        recorder_finding(session->recorder, host_finding_to_finding(&findings_by_host->each[i]));
    struct path_record path = path_describe(hosts, count);
    char *summary = path_summary(&path);
    if (summary)
        recorder_write(session->recorder, record_to_json(&path_type, &path));
    record_free(&path_type, &path);
    return summary;
}

char *path_finish(const struct session *session, struct path_watch *watch)
{
    if (session->job.hosts == 1)
        return NULL;
    session_enter(session, "reading the NICs' counters");
    heartbeat_advance(session->heartbeat, ACTIVITY_WORKING, 0);
    read_counters(watch);
    heartbeat_advance(session->heartbeat, ACTIVITY_BARRIER, 0);
    size_t bytes;
    struct nic_traffic *all =
        group_gather_pieces(&session->job.world, watch->nics, watch->count * sizeof *all, &bytes);
    if (!all)
        return NULL;
    for (size_t i = 0; i < bytes / sizeof *all; i++) {
        struct host_traffic *host = &watch->hosts[all[i].host];
        if (host->nic_count++ == 0)
            host->nics = &all[i];
    }
    char *summary = report(session, watch);
    free(all);
    return summary;
}

void path_free(struct path_watch *watch)
{
    for (size_t i = 0; i < watch->count; i++)
        counters_close(&watch->counters[i]);
    host_findings_free(&watch->findings_by_host);
    free(watch->counters);
    free(watch->nics);
    free(watch->hosts);
}
