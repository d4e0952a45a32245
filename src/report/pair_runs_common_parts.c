// What slow or broken pairings have in common, held against how often the others have it. That is
// a lead and no proof, since the part also served in good runs.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "report/pair_runs.h"
#include "stats/distributions.h"

#define LEAD_CHANCE 1e-3 // that we allow, for each kind of part
enum { MAX_LEADS = 8 };

struct part_count {
    int affected, all; // pairings
};

struct common_part {
    enum part_kind kind;
    int part;
    struct part_count with, total;
    double log_chance; // that any part of its kind gathers so many
};

static void find_common_part(const struct pair_study *study, const struct pair_set *pair_set,
                             enum symptom symptom, const bool *counted, enum part_kind kind,
                             struct common_part *best)
{
    struct part_count *counts = NEW(struct part_count, study->counts[kind]), total = {0};
    EACH_PAIRING (pairing, pair_set) {
        if (!counted[pairing - pair_set->pairings])
            continue;
        bool affected = symptom == SYMPTOM_SLOW ? pairing->slow > 0 : pairing->broken;
        const int *ends = pairing->ends[kind];
        total.all++, total.affected += affected;
        for (int end = 0; end < (ends[0] == ends[1] ? 1 : 2); end++)
            counts[ends[end]].all++, counts[ends[end]].affected += affected;
    }
    for (int part = 0; part < study->counts[kind]; part++) {
        if (!counts[part].affected || (kind != PART_HOST && !study->parts[kind][part].bus_id))
            continue;
        double log_chance = hypergeometric_log_tail(counts[part].affected, counts[part].all,
                                                    total.affected, total.all) +
                            log(study->counts[kind]);
        if (log_chance < best->log_chance)
            *best = (struct common_part){kind, part, counts[part], total, log_chance};
    }
    free(counts);
}

static void state_common_part(const struct pair_study *study, const struct common_part *lead,
                              enum symptom symptom)
{
    static const enum finding_kind kinds[] = {FINDING_COMMON_HOST, FINDING_COMMON_DEVICE,
                                              FINDING_COMMON_SLOT};
    static const char *const advice[] = {
        "It is a suspect only: `collbench diagnose` can tell it from its switch and its partners",
        "It is a suspect only: check that GPU's NIC and PCIe link, and run those pairs again",
        "Check what that slot has in every host: its NIC, its PCIe switch and its rail"};
    struct finding finding = about_part(kinds[lead->kind], &study->parts[lead->kind][lead->part]);
    int others_with = lead->with.all - lead->with.affected,
        others = lead->total.all - lead->total.affected;
    text_append(&finding.message,
                " is in %d of the %d %s, and in %d of the %d others: too many for chance.\n%s",
                lead->with.affected, lead->total.affected,
                symptom == SYMPTOM_SLOW ? "slow pairs" : "pairs that failed or did not finish",
                others_with, others, advice[lead->kind]);
    finding.evidence = json_pack(
        "{ss si si si si so}", "symptom", symptom == SYMPTOM_SLOW ? "slow" : "broken",
        "affected_with", lead->with.affected, "affected", lead->total.affected, "others_with",
        others_with, "others", others, "chance", json_number(exp(lead->log_chance)));
    report_add_finding(study->report, finding);
}

// The strongest lead takes its pairings with it, so that their other ends are not named too.
void pairs_find_shared(const struct pair_study *study, const struct pair_set *pair_set,
                       enum symptom symptom)
{
    bool *counted = NEW(bool, pair_set->count);
    EACH_PAIRING (pairing, pair_set)
        counted[pairing - pair_set->pairings] =
            symptom == SYMPTOM_BROKEN || (pairing->judged && !pairing->explained);
    for (int i = 0; i < MAX_LEADS; i++) {
        struct common_part lead = {.part = NOBODY, .log_chance = log(LEAD_CHANCE)};
        for (enum part_kind kind = 0; kind < PART_KINDS; kind++)
            find_common_part(study, pair_set, symptom, counted, kind, &lead);
        if (lead.part == NOBODY)
            break;
        state_common_part(study, &lead, symptom);
        EACH_PAIRING (pairing, pair_set)
            counted[pairing - pair_set->pairings] &= !pairing_has(pairing, lead.kind, lead.part);
    }
    free(counted);
}
