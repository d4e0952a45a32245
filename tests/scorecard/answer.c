// Whether findings name the planted faults.
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "tests/scorecard/scorecard.h"

static bool names_uplink(const struct fabric *fabric, const struct finding *finding, int leaf)
{
    if (finding->switch_name)
        return same_text(finding->switch_name, fabric->topology.switches[leaf].name);
    int first = leaf * fabric->hosts_per_leaf;
    char *hosts = text_format("n[%d-%d]", first, first + fabric->hosts_per_leaf - 1);
    bool same = same_text(hosts, json_string_value(json_object_get(finding->evidence, "hosts")));
    free(hosts);
    return same;
}

static bool names(const struct fabric *fabric, const struct finding *finding,
                  const struct planted_fault *fault)
{
    const char *host = fabric->cluster.hosts[fault->host].name;
    const char *peer = fabric->cluster.hosts[fault->peer].name;
    const json_t *rail = json_object_get(finding->evidence, "rail");
    switch (fault->part) {
    case PART_HOST:
        return finding->kind == FINDING_SLOW_HOST && same_text(finding->host, host);
    case PART_DEVICE:
        return finding->kind == FINDING_SLOW_DEVICE &&
               finding->rank == fault->host * fabric->rails + fault->rail;
    case PART_LINK:
        return finding->kind == FINDING_SLOW_LINK &&
               ((same_text(finding->host, host) && same_text(finding->peer_host, peer)) ||
                (same_text(finding->host, peer) && same_text(finding->peer_host, host)));
    case PART_UPLINK:
        return finding->kind == FINDING_SLOW_SWITCH && names_uplink(fabric, finding, fault->leaf);
    default:
        return finding->kind == FINDING_SLOW_RAIL && rail &&
               json_integer_value(rail) == fault->rail;
    }
}

static bool is_faulty_host(const struct fabric *fabric, int host)
{
    for (int i = 0; i < fabric->fault_count; i++)
        if (fabric->faults[i].part <= PART_DEVICE && fabric->faults[i].host == host)
            return true;
    return false;
}

struct answer answer_of(const struct fabric *fabric, const struct diagnosis *diagnosis)
{
    struct answer answer = {.failed = diagnosis_count(diagnosis, SEVERITY_FAULT) > 0,
                            .seconds = fabric->now};
    answer.inconclusive = !answer.failed && diagnosis_count(diagnosis, SEVERITY_DOUBT) > 0;
    unsigned named = 0;
    for (size_t i = 0; i < diagnosis->count; i++) {
        const struct finding *finding = &diagnosis->findings[i];
        if (finding->severity < SEVERITY_DOUBT)
            continue;
        text_append(&answer.findings, "    %s %s: %.*s\n", severity_names[finding->severity],
                    finding->name, (int)strcspn(finding->message, "\n"), finding->message);
        unsigned own = 0;
        for (int k = 0; k < fabric->fault_count && finding->severity == SEVERITY_FAULT; k++)
            own |= (unsigned)names(fabric, finding, &fabric->faults[k]) << k;
        answer.false_blame |= finding->severity == SEVERITY_FAULT && !own;
        named |= own;
    }
    for (int host = 0; host < fabric->cluster.host_count; host++)
        answer.false_exclusion |= diagnosis->bad_hosts[host] && !is_faulty_host(fabric, host);
    answer.exact =
        !answer.false_blame && !answer.inconclusive && named == (1U << fabric->fault_count) - 1;
    return answer;
}
