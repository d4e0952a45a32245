// Holds a stored run to criteria. What the run does not state is inconclusive, never a pass.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "probe/inventory.h"
#include "report/run_summary.h"

static struct host_facts equipment_of(const json_t *kind)
{
    struct host_facts facts = {0};
    struct fabric fabric = {0};
    size_t index;
    const json_t *part, *gpus = json_object_get(kind, "gpus"),
                        *nics = json_object_get(kind, "nics");
    json_array_foreach (gpus, index, part)
        facts.gpus += (size_t)json_integer_in(part, "count");
    json_array_foreach (nics, index, part)
        fabric_add(&fabric, strcmp(json_text_or(part, "kind", "Ethernet"), "Ethernet") != 0,
                   json_number_in(part, "gbps"), (size_t)json_integer_in(part, "count"));
    facts.nics = fabric.nics;
    facts.gbps = fabric.gbps;
    return facts;
}

// Equipment is judged once for each kind of host, under the name of all of that kind.
static struct run_facts facts_for(const struct run *run, enum criterion_kind kind)
{
    bool by_kind = kind == CRITERION_GPUS || kind == CRITERION_NICS;
    const json_t *list = json_object_get(run->header, by_kind ? "inventory" : "host_names");
    struct run_facts facts = {.backend = run_text(run, "backend"),
                              .ranks = (size_t)run_count(run, "ranks"),
                              .hosts = NEW(struct host_facts, json_array_size(list)),
                              .host_count = json_array_size(list)};
    for (size_t i = 0; i < facts.host_count; i++) {
        const json_t *entry = json_array_get(list, i);
        const char *name = by_kind ? json_text_in(entry, "hosts") : json_string_value(entry);
        facts.hosts[i] = equipment_of(entry);
        facts.hosts[i].name = name ? name : "";
    }
    return facts;
}

static void judge_hardware(struct run *run, struct criterion *criterion)
{
    struct run_facts facts = facts_for(run, criterion->kind);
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

// Negative or NaN if the soak does not state it.
static double soak_figure(const struct soak_record *soak, enum criterion_kind kind)
{
    if (kind == CRITERION_ERRORS || kind == CRITERION_FLAPS)
        return (double)(kind == CRITERION_ERRORS ? soak->link_errors : soak->flaps);
    return kind == CRITERION_LOSS ? soak->lasting_loss_percent : soak->longest_stall;
}

static void judge_soak(struct run *run, const struct criterion *criterion)
{
    double seen = run->soak ? soak_figure(run->soak, criterion->kind) : NAN;
    double watched = run->soak ? run->soak->loss_limit_percent : NAN;
    if (!run->history)
        checks_add(&run->checks, criterion->text, OUTCOME_SKIPPED, "applies to a soak");
    else if (!(seen >= 0))
        checks_add(&run->checks, criterion->text, OUTCOME_INCONCLUSIVE, "the soak has no summary");
    else if (criterion->kind == CRITERION_LOSS && seen == 0 && criterion->limit < watched)
        checks_add(&run->checks, criterion->text, OUTCOME_INCONCLUSIVE,
                   "the soak looked only for losses of %g%% or more", watched);
    else
        checks_add(&run->checks, criterion->text,
                   seen <= criterion->limit ? OUTCOME_PASS : OUTCOME_FAIL, "the soak had %.4g",
                   seen);
}

void run_summary_apply_criteria(const struct run_summary *summary, bool *matched)
{
    struct run *run = summary->run;
    for (size_t i = 0; i < summary->criteria->count; i++) {
        struct criterion *criterion = &summary->criteria->each[i];
        struct run_facts facts = {.results = &summary->worst[i], .result_count = 1};
        if (criterion_is_soak_limit(criterion))
            judge_soak(run, criterion);
        else if (!criterion->collective)
            judge_hardware(run, criterion);
        else if (summary->worst[i].size > 0)
            criteria_judge(&(struct criteria){criterion, 1}, &facts, &run->checks);
        if (summary->unnamed[i])
            checks_add(&run->checks, criterion->text, OUTCOME_INCONCLUSIVE,
                       "the log does not name its collective; give --collective");
        matched[i] |= summary->worst[i].size > 0 || summary->unnamed[i];
    }
}
