// Holds a stored run to criteria. What the run does not state is inconclusive, never a pass.
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "probe/inventory.h"
#include "report/run_summary.h"

enum { CHECKS_KEPT = 8 };

static struct host_facts equipment_of(const struct host_kind *kind)
{
    struct host_facts facts = {.name = kind->hosts ? kind->hosts : ""};
    struct fabric_nics fabric = {0};
    for (size_t i = 0; i < kind->gpu_groups; i++)
        facts.gpus += kind->gpus[i].count;
    for (size_t i = 0; i < kind->nic_groups; i++) {
        const struct nic_group *nics = &kind->nics[i];
        fabric_add(&fabric, nics->kind && strcmp(nics->kind, "Ethernet") != 0, nics->gbps,
                   nics->count);
    }
    facts.nics = fabric.nics;
    facts.gbps = fabric.gbps;
    return facts;
}

// Equipment is judged once for each kind of host, under the name of all of that kind.
static struct run_facts facts_for(const struct run_record *run, enum criterion_kind kind)
{
    bool by_kind = kind == CRITERION_GPUS || kind == CRITERION_NICS;
    size_t count = by_kind ? run->inventory.count : run->host_names.count;
    struct host_facts *hosts = NEW(struct host_facts, count);
    for (size_t i = 0; i < count; i++)
        hosts[i] = by_kind ? equipment_of(&run->inventory.each[i])
                           : (struct host_facts){.name = run->host_names.each[i]};
    return (struct run_facts){
        .backend = run->backend, .ranks = (size_t)run->ranks, .hosts = hosts, .host_count = count};
}

static void judge_hardware(struct run *run, struct criterion *criterion)
{
    struct run_facts facts = facts_for(&run->header, criterion->kind);
    bool is_known = criterion->kind == CRITERION_BACKEND ? facts.backend != NULL
                    : criterion->kind == CRITERION_RANKS ? facts.ranks > 0
                                                         : facts.host_count > 0;
    if (is_known)
        criteria_judge(&(struct criteria){criterion, 1}, &facts, &run->checks);
    else
        checks_add(&run->checks, criterion->text, OUTCOME_INCONCLUSIVE,
                   "the run does not state it");
    free(facts.hosts);
}

void run_summary_apply_criteria(const struct run_summary *summary, struct coverage *coverage)
{
    struct run *run = summary->run;
    for (size_t i = 0; i < summary->criteria->count; i++) {
        struct criterion *criterion = &summary->criteria->each[i];
        struct run_facts facts = {.results = &summary->worst[i], .result_count = 1};
        if (criterion_is_soak_limit(criterion) && run->history)
            criterion_judge_soak(criterion, run->soak, NULL, &run->checks);
        else if (!criterion_is_soak_limit(criterion) && !criterion->collective)
            judge_hardware(run, criterion);
        else if (!criterion->collective || summary->worst[i].size > 0)
            criteria_judge(&(struct criteria){criterion, 1}, &facts, &run->checks);
        if (summary->unnamed[i])
            checks_add(&run->checks, criterion->text, OUTCOME_INCONCLUSIVE,
                       "the log does not name its collective; give --collective");
        if (criterion->collective)
            coverage_add(coverage, run, i, summary->worst[i].size > 0 || summary->unnamed[i]);
        else if (criterion_is_soak_limit(criterion))
            coverage_add(coverage, run, i, run->history != NULL);
    }
}

void run_drop_checks(struct run *run)
{
    if (run->checks.count <= CHECKS_KEPT)
        return;
    struct checks kept = {0};
    for (int outcome = OUTCOME_ERROR; outcome >= OUTCOME_PASS; outcome--)
        for (size_t i = 0; i < run->checks.count && kept.count < CHECKS_KEPT; i++) {
            const struct check *check = &run->checks.each[i];
            if ((int)check->outcome == outcome)
                checks_add(&kept, check->name, check->outcome, "%s", check->detail);
        }
    run->checks_dropped = run->checks.count - kept.count;
    checks_free(&run->checks);
    run->checks = kept;
}
