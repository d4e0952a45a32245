// Where wrong data comes from.
#include <stdlib.h>

#include "base/alloc.h"
#include "modes/diagnose/blame.h"

static void blame_corrupting_ports(struct diagnosis *diagnosis, const struct cluster *cluster,
                                   const struct port_evidence *ports, int host)
{
    const struct cluster_host *owner = &cluster->hosts[host];
    for (int i = 0; i < owner->rails * WAY_COUNT; i++) {
        int port = owner->first_port + i / WAY_COUNT;
        bool sends = i % WAY_COUNT == WAY_OUT;
        const struct corruption *seen = &ports->corruption[port][i % WAY_COUNT];
        if (!is_corrupting(seen))
            continue;
        struct finding finding = about_port(
            cluster, sends ? FINDING_CORRUPT_SENDER : FINDING_CORRUPT_RECEIVER, host, port, false);
        text_append(&finding.message,
                    " %s several hosts, in %d of %d trials.\nTake it out of service, and test its "
                    "memory, GPU, NIC and PCIe link",
                    sends ? "sent wrong data to" : "got wrong data from", seen->wrong, seen->seen);
        finding.evidence = json_pack("{si si}", "wrong_trials", seen->wrong, "trials", seen->seen);
        diagnosis->bad_hosts[host] = true;
        diagnosis_add(diagnosis, finding);
    }
}

// Wrong data fails the run even where no one part explains it.
static void blame_paths(struct diagnosis *diagnosis, const struct cluster *cluster,
                        const struct trials *trials, const struct port_evidence *ports)
{
    bool *reported = NEW(bool, cluster->host_count);
    EACH_FLOW (flow, trials) {
        bool intra_host = flow->kind == ROUND_INTRA_HOST;
        if (!flow->wrong || reported[flow->from] ||
            is_corrupting(&ports->corruption[flow->from_port][WAY_OUT]) ||
            is_corrupting(&ports->corruption[flow->to_port][WAY_IN]))
            continue;
        reported[flow->from] = reported[flow->to] = true;
        const char *from = cluster->hosts[flow->from].name, *to = cluster->hosts[flow->to].name;
        struct finding finding =
            intra_host ? finding_new(FINDING_CORRUPT_HOST,
                                     "host %s got wrong data among its own ranks", to)
                       : finding_new(
                             FINDING_CORRUPT_PATH,
                             "data from host %s reached host %s wrong, though each was right with "
                             "others.\nCheck the path between them, or run again to see more cases",
                             from, to);
        finding.host = to;
        finding.peer_host = intra_host ? NULL : from;
        diagnosis->bad_hosts[flow->to] |= intra_host;
        diagnosis_add(diagnosis, finding);
    }
    free(reported);
}

// Several hosts that are always right with their neighbours, and wrong beyond, share a bad path.
static bool blame_shared_path(struct diagnosis *diagnosis, const struct cluster *cluster,
                              const struct trials *trials, const struct port_evidence *ports)
{
    bool *accused = NEW(bool, cluster->host_count), wrong_nearby = false;
    int count = 0;
    for (int host = 0; host < cluster->host_count; host++) {
        const struct cluster_host *owner = &cluster->hosts[host];
        for (int i = 0; i < owner->rails * WAY_COUNT; i++)
            accused[host] |=
                is_corrupting(&ports->corruption[owner->first_port + i / WAY_COUNT][i % WAY_COUNT]);
        count += accused[host];
    }
    EACH_FLOW (flow, trials)
        wrong_nearby |= flow->wrong && flow->kind == ROUND_NEAR;
    bool shared = count > 1 && !wrong_nearby;
    if (shared) {
        char *shown = name_hosts(cluster, accused, 8), *all = name_hosts(cluster, accused, 0);
        struct finding finding =
            finding_new(FINDING_CORRUPT_PATH,
                        "%s exchanged wrong data with distant hosts, and never with their "
                        "neighbours.\nCheck the switches and uplinks that they share",
                        shown);
        finding.evidence = json_pack("{so}", "hosts", json_text(all));
        diagnosis_add(diagnosis, finding);
        free(all);
        free(shown);
    }
    free(accused);
    return shared;
}

void blame_corruption(struct diagnosis *diagnosis, const struct cluster *cluster,
                      const struct trials *trials, const struct port_evidence *ports)
{
    if (!blame_shared_path(diagnosis, cluster, trials, ports))
        for (int host = 0; host < cluster->host_count; host++)
            blame_corrupting_ports(diagnosis, cluster, ports, host);
    blame_paths(diagnosis, cluster, trials, ports);
}
