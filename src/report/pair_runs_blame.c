// From slow pairings to findings, by diagnose's rules: groups first, then hosts, devices and pairs.
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "modes/diagnose/blame.h"
#include "report/pair_runs.h"
#include "stats/union_find.h"

enum { PAIRS_LISTED = 50, SLOW_AROUND_ISLAND = 4 };

// Whether each of its hosts has been slow with an outsider. Few runs leave groups by themselves.
static bool is_cut_off(const struct pair_study *study, const struct pair_set *pair_set,
                       const bool *intra_host)
{
    bool *slow = NEW(bool, study->counts[PART_HOST]), all = true;
    int count = 0;
    EACH_PAIRING (pairing, pair_set) {
        const int *hosts = pairing->ends[PART_HOST];
        if (pairing->slow && intra_host[hosts[0]] != intra_host[hosts[1]])
            slow[hosts[0]] = slow[hosts[1]] = true, count++;
    }
    for (int host = 0; host < study->counts[PART_HOST]; host++)
        all &= slow[host] || !intra_host[host];
    free(slow);
    return all && count >= SLOW_AROUND_ISLAND;
}

static void blame_isolated_group(const struct pair_study *study, const struct pair_set *pair_set,
                                 const bool *intra_host)
{
    struct shortfall best = {0};
    int count = 0;
    EACH_PAIRING (pairing, pair_set) {
        const int *hosts = pairing->ends[PART_HOST];
        if (!pairing->slow || intra_host[hosts[0]] == intra_host[hosts[1]])
            continue;
        pairing->explained = true;
        best = pairing->worst.share > best.share ? pairing->worst : best;
        count++;
    }
    char *names = pairs_name_hosts(study, intra_host);
    struct finding finding =
        finding_new(FINDING_SLOW_GROUP,
                    "hosts %s are fast among themselves, and with others reach at most", names);
    add_shortfall(&finding, best.seen, best.expected, "like pairs", count);
    text_append(&finding.message, ".\nThey may share a slow uplink, or the fabric is built so; "
                                  "`collbench diagnose --topology` can tell");
    finding.severity = SEVERITY_DOUBT;
    report_add_finding(study->report, finding);
    free(names);
}

// Returns the hosts on those groups, which are good.
static bool *blame_isolated_groups(const struct pair_study *study, const struct pair_set *pair_set)
{
    int count = study->counts[PART_HOST], *islands = NEW(int, count);
    bool *intra_host = NEW(bool, count), *excused = NEW(bool, count);
    for (int host = 0; host < count; host++)
        islands[host] = host;
    EACH_PAIRING (pairing, pair_set)
        if (pairing->judged && !pairing->slow)
            union_find_join(islands, pairing->ends[PART_HOST][0], pairing->ends[PART_HOST][1]);
    union_find_minorities(islands, count);
    for (int first = 0; first < count; first++) {
        if (islands[first] != first)
            continue;
        for (int host = 0; host < count; host++)
            intra_host[host] = islands[host] == first;
        if (!is_cut_off(study, pair_set, intra_host))
            continue;
        blame_isolated_group(study, pair_set, intra_host);
        for (int host = 0; host < count; host++)
            excused[host] |= intra_host[host];
    }
    free(intra_host);
    free(islands);
    return excused;
}

// In shares of each pairing's own baseline. What a blamed part spoiled says nothing about others.
static struct scoreboard scoreboard_of(const struct pair_study *study,
                                       const struct pair_set *pair_set, enum part_kind kind)
{
    struct observations seen = {NEW(struct observation, 2 * pair_set->count), 0};
    EACH_PAIRING (pairing, pair_set)
        if (pairing->judged && !pairing->proven)
            scoreboard_observe_both(&seen, pairing->ends[kind][0], pairing->ends[kind][1],
                                    pairing->slow ? pairing->worst.share : 1);
    struct scoreboard scoreboard = scoreboard_build(&seen, study->counts[kind], 1, MIN_LOSS, 1);
    free(seen.items);
    return scoreboard;
}

// The least slow of a part's slow pairings. NULL where they have one other host in common, which
// may as well be the cause: the scoreboard takes a host's devices for different partners.
static const struct pairing *find_evidence(const struct pair_set *pair_set, enum part_kind kind,
                                           int part)
{
    const struct pairing *best = NULL;
    bool several = false;
    EACH_PAIRING (pairing, pair_set) {
        if (!pairing->slow || pairing->proven || !pairing_has(pairing, kind, part))
            continue;
        for (int end = 0; best && end < 2; end++)
            several |= !pairing_has(best, PART_HOST, pairing->ends[PART_HOST][end]);
        if (!best || pairing->worst.share > best->worst.share)
            best = pairing;
    }
    return several ? best : NULL;
}

static void add_measure(struct finding *finding, const struct shortfall *shortfall, int trials)
{
    const char *collective = shortfall->curve->collective;
    text_append(&finding->message, " %s of %s at", collective ? collective : "a collective",
                size_label(shortfall->size).text);
    add_shortfall(finding, shortfall->seen, shortfall->expected, "like pairs", trials);
}

static void blame_part(const struct pair_study *study, const struct pair_set *pair_set,
                       enum part_kind kind, int part, int trials)
{
    const struct pairing *evidence = find_evidence(pair_set, kind, part);
    if (!evidence)
        return;
    struct finding finding = about_part(kind == PART_HOST ? FINDING_SLOW_HOST : FINDING_SLOW_DEVICE,
                                        &study->parts[kind][part]);
    text_append(&finding.message, " at best runs");
    add_measure(&finding, &evidence->worst, trials);
    text_append(&finding.message, " with good partners.\nCheck its NIC, cable, switch port and "
                                  "PCIe link; `collbench doctor` shows their state");
    report_add_finding(study->report, finding);
    EACH_PAIRING (pairing, pair_set)
        if (pairing_has(pairing, kind, part))
            pairing->explained = pairing->proven = true;
}

static void blame_parts(const struct pair_study *study, const struct pair_set *pair_set,
                        enum part_kind kind, const bool *excused)
{
    struct scoreboard scoreboard = scoreboard_of(study, pair_set, kind);
    bool *spared = NEW(bool, scoreboard.parts);
    EACH_PAIRING (pairing, pair_set)
        for (int end = 0; end < 2; end++)
            spared[pairing->ends[kind][end]] = excused[pairing->ends[PART_HOST][end]];
    for (int part = 0; part < scoreboard.parts; part++)
        if (!spared[part] && scoreboard_health(&scoreboard, part) == HEALTH_SLOW)
            blame_part(study, pair_set, kind, part, scoreboard.scores[part][WAY_OUT].slow);
    free(spared);
    scoreboard_free(&scoreboard);
}

// Among few pairs the scoreboard can prove nothing. A host that was never fast still stands out if
// two partners, which were fast elsewhere, were slow with it.
static void blame_uncleared_hosts(const struct pair_study *study, const struct pair_set *pair_set)
{
    bool *cleared = NEW(bool, study->counts[PART_HOST]);
    int *witnesses = NEW(int, study->counts[PART_HOST]);
    EACH_PAIRING (pairing, pair_set)
        if (pairing->judged && 2 * pairing->slow <= pairing->judged)
            cleared[pairing->ends[PART_HOST][0]] = cleared[pairing->ends[PART_HOST][1]] = true;
    EACH_PAIRING (pairing, pair_set) {
        const int *hosts = pairing->ends[PART_HOST];
        pairing->uncleared = !cleared[hosts[0]] || !cleared[hosts[1]];
        if (pairing->slow && !pairing->explained && cleared[hosts[0]] != cleared[hosts[1]])
            witnesses[hosts[cleared[hosts[0]]]]++;
    }
    for (int host = 0; host < study->counts[PART_HOST]; host++)
        if (witnesses[host] >= 2)
            blame_part(study, pair_set, PART_HOST, host, witnesses[host]);
    free(witnesses);
    free(cleared);
}

// Where both hosts were fast with others, it takes a retest to tell a fault from passing traffic.
static bool is_confirmed(const struct pairing *pairing)
{
    return (pairing->repeated || pairing->uncleared) && 2 * pairing->slow > pairing->judged;
}

static void list_pair(const struct pair_study *study, const struct pairing *pairing)
{
    const struct pair_part *ends[] = {&study->parts[PART_DEVICE][pairing->ends[PART_DEVICE][0]],
                                      &study->parts[PART_DEVICE][pairing->ends[PART_DEVICE][1]]};
    struct finding finding = finding_new(FINDING_SLOW_PAIR, "%s", "");
    for (int end = 0; end < 2; end++) {
        text_append(&finding.message, "%s%s", end ? " and " : "", ends[end]->host);
        if (ends[end]->bus_id)
            text_append(&finding.message, " [%s]", ends[end]->bus_id);
    }
    text_append(&finding.message, " ran");
    add_measure(&finding, &pairing->worst, pairing->slow);
    text_append(&finding.message, " of %d%s", pairing->judged,
                is_confirmed(pairing) ? "" : ". Run it again: other traffic could do that");
    finding.host = ends[0]->host;
    finding.peer_host = ends[1]->host;
    json_object_set_new(finding.evidence, "path", json_text(pairing->worst.run->path));
    json_object_set_new(finding.evidence, "fault", json_boolean(is_confirmed(pairing)));
    finding.severity = is_confirmed(pairing) ? SEVERITY_FAULT : SEVERITY_DOUBT;
    report_add_finding(study->report, finding);
}

static void list_pairs(const struct pair_study *study, const struct pair_set *pair_set)
{
    size_t count = 0;
    enum severity rest = SEVERITY_DOUBT;
    EACH_PAIRING (pairing, pair_set) {
        if (!pairing->slow || pairing->explained)
            continue;
        if (++count <= PAIRS_LISTED)
            list_pair(study, pairing);
        else if (is_confirmed(pairing))
            rest = SEVERITY_FAULT;
    }
    if (count <= PAIRS_LISTED)
        return;
    struct finding finding = finding_new(
        FINDING_SLOW_PAIRS, "%zu pairs are slow, and only %d are listed", count, PAIRS_LISTED);
    finding.severity = rest;
    report_add_finding(study->report, finding);
}

void pairs_blame(const struct pair_study *study, const struct pair_set *pair_set)
{
    bool *excused = blame_isolated_groups(study, pair_set);
    blame_parts(study, pair_set, PART_HOST, excused);
    blame_parts(study, pair_set, PART_DEVICE, excused);
    free(excused);
    blame_uncleared_hosts(study, pair_set);
    pairs_find_shared(study, pair_set, SYMPTOM_SLOW);
    list_pairs(study, pair_set);
}
