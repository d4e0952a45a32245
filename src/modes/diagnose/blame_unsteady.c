// What the watch found: parts that are slow or stall only at times.
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "modes/diagnose/blame.h"

static struct finding about_part(const struct cluster *cluster, const struct unsteady_part *part)
{
    const char *host = cluster->hosts[part->host].name, *peer = cluster->hosts[part->peer].name;
    struct finding finding;
    switch (part->kind) {
    case UNSTEADY_HOST:
        return about_port(cluster, FINDING_SLOW_HOST, part->host,
                          cluster->hosts[part->host].first_port, true);
    case UNSTEADY_PORT:
        return about_port(cluster, FINDING_SLOW_DEVICE, part->host, part->index, false);
    case UNSTEADY_LINK:
        finding = finding_new(FINDING_SLOW_LINK, "the route between hosts %s and %s", host, peer);
        finding.host = host;
        finding.peer_host = peer;
        return finding;
    case UNSTEADY_UPLINK:
        finding = finding_new(FINDING_SLOW_SWITCH, "the uplink of switch %s",
                              cluster->topology->switches[part->index].name);
        finding.switch_name = cluster->topology->switches[part->index].name;
        return finding;
    default:
        finding = finding_new(FINDING_SLOW_RAIL, "rail %d, between all hosts,", part->index);
        finding.evidence = json_pack("{si}", "rail", part->index);
        return finding;
    }
}

static void describe_lapses(struct finding *finding, const struct unsteady_part *part)
{
    bool stalls = part->stall >= STALL_SECONDS;
    if (stalls && part->bandwidth > 0.5 * part->expected) {
        text_append(&finding->message, " stalls at times, for up to %.1f s, in %d trial%s",
                    part->stall, part->rounds, plural((size_t)part->rounds));
    } else {
        text_append(&finding->message, part->episodes > 1
                                           ? " is fast only at times, and otherwise runs at"
                                           : " was fast at first, and later ran at");
        add_shortfall(finding, part->bandwidth, part->expected, "its peers", part->rounds);
    }
    text_append(&finding->message, ": %d spell%s in %.0f s", part->episodes,
                plural((size_t)part->episodes), part->seconds);
    if (!finding->evidence)
        finding->evidence = json_object();
    json_object_update_new(finding->evidence,
                           json_pack("{si si so so}", "trials", part->rounds, "spells",
                                     part->episodes, "longest_stall_s", json_number(part->stall),
                                     "watched_s", json_number(part->seconds)));
}

static struct finding about_job(const struct unsteady_part *part)
{
    return finding_new(part->certainty == CERTAINTY_ONCE ? FINDING_STALL : FINDING_INCONCLUSIVE,
                       "the whole job slowed down or stood still in %d round%s of a watch of %.0f "
                       "s, and no one part explains it.\nLook for other traffic, a switch that all "
                       "share, or a host that drops off the launcher's network",
                       part->rounds, plural((size_t)part->rounds), part->seconds);
}

static struct finding finding_of(const struct cluster *cluster, const struct unsteady_part *part)
{
    if (part->kind == UNSTEADY_JOB)
        return about_job(part);
    struct finding finding = about_part(cluster, part);
    describe_lapses(&finding, part);
    if (part->certainty == CERTAINTY_PROVEN) {
        text_append(&finding.message, ".\nLook for a link that flaps, heat, another job there, or "
                                      "rails that share a NIC or a PCIe link");
    } else if (part->certainty == CERTAINTY_DOUBTFUL && part->busy) {
        doubt_for_cpu(&finding);
    } else {
        finding.severity = part->certainty == CERTAINTY_ONCE ? SEVERITY_WARNING : SEVERITY_DOUBT;
        text_append(&finding.message, ".\nThat is too little to be sure of the part; a longer "
                                      "--watch would show more");
    }
    return finding;
}

static bool is_known(const struct diagnosis *diagnosis, const struct finding *finding)
{
    for (size_t i = 0; i < diagnosis->count; i++) {
        const struct finding *known = &diagnosis->findings[i];
        const json_t *rail = json_object_get(known->evidence, "rail");
        if (known->kind == finding->kind && known->severity >= finding->severity &&
            known->host == finding->host && known->peer_host == finding->peer_host &&
            known->switch_name == finding->switch_name &&
            (known->kind != FINDING_SLOW_DEVICE || known->rank == finding->rank) &&
            (!rail || json_equal(rail, json_object_get(finding->evidence, "rail"))))
            return true;
    }
    return false;
}

void blame_unsteady_parts(struct diagnosis *diagnosis, const struct cluster *cluster,
                          const struct trials *trials, const bool *excused)
{
    for (size_t i = 0; i < trials->unsteady_count; i++) {
        const struct unsteady_part *part = &trials->unsteady[i];
        struct finding finding = finding_of(cluster, part);
        if (is_known(diagnosis, &finding) ||
            (part->kind == UNSTEADY_LINK && (excused[part->host] || excused[part->peer]))) {
            finding_free(&finding);
            continue;
        }
        diagnosis->bad_hosts[part->host] |= unsteady_part_is_in_host(part);
        diagnosis_add(diagnosis, finding);
    }
}
