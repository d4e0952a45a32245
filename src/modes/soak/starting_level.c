#include "modes/soak/starting_level.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "modes/accept/plateau.h"

static struct result result_at(const struct load *load, size_t size, double seconds)
{
    struct result result = case_result(&load->test, &load->shape, 1e6 * seconds);
    result.size = size;
    result.time_max_us = result.time_us;
    result.ceiling = load->ceiling;
    result.ceiling.share /= seconds;
    return result;
}

static bool has_ceiling(const struct timeline *timeline, size_t index)
{
    const struct load *load = &timeline->load_set->loads[index];
    return load->sets_level && load->test.bytes >= BULK_BYTES && load->ceiling.assumes &&
           goodput_first_time(&timeline->goodput, index).seconds > 0;
}

static bool has_threshold(const struct criteria *criteria, const struct collective *collective)
{
    for (size_t i = 0; i < criteria->count; i++)
        if (criteria->each[i].kind == CRITERION_BUSBW && criteria->each[i].collective == collective)
            return true;
    return false;
}

// Returns its share of the ceiling.
static double judge_load(const struct timeline *timeline, size_t index, struct checks *checks)
{
    const struct load *load = &timeline->load_set->loads[index];
    const struct options *options = timeline->session->options;
    struct result results[2];
    size_t count = 0;
    if (load->smaller.seconds > 0)
        results[count++] = result_at(load, load->smaller.size, load->smaller.seconds);
    struct baseline_time baseline = goodput_first_time(&timeline->goodput, index);
    results[count] = result_at(load, load->size, baseline.seconds);
    results[count].samples = timeline->figures[index].all.count;
    results[count++].interval = baseline.margin;
    struct plateau_params params = {.tolerance = options->tolerance_percent / 100,
                                    .oversubscription = fmax(options->oversubscription, 1),
                                    .fills_nics = load->fills_nics,
                                    .has_threshold =
                                        has_threshold(timeline->criteria, load->test.collective)};
    plateau_judge(results, count, &params, checks);
    return results[count - 1].ceiling.share;
}

bool starting_level_wants_diagnosis(const struct timeline *timeline)
{
    struct checks checks = {0};
    bool is_low = false;
    for (size_t i = 0; timeline->diagnoses == 0 && i < timeline->load_set->count; i++)
        if (has_ceiling(timeline, i))
            is_low |= judge_load(timeline, i, &checks) < 1 - timeline->goodput.tolerance;
    is_low |= checks_count(&checks, OUTCOME_INCONCLUSIVE) + checks_count(&checks, OUTCOME_FAIL) > 0;
    checks_free(&checks);
    return is_low;
}

// Pairs that reach their links' rate leave only the size or the library to explain a shortfall.
static void settle(const struct timeline *timeline, struct check *check)
{
    bool is_faulty = timeline->diagnosed_faults > 0;
    if (check->outcome != OUTCOME_INCONCLUSIVE || (!is_faulty && !timeline->was_cleared))
        return;
    check->outcome = is_faulty ? OUTCOME_FAIL : OUTCOME_SKIPPED;
    check->kind = is_faulty ? FINDING_BELOW_THRESHOLD : FINDING_UNKNOWN;
    check->detail[strcspn(check->detail, ";")] = '\0'; // what else might have settled it
    text_append(&check->detail, is_faulty ? "; a diagnosis located a fault"
                                          : "; a diagnosis found the hosts and links in order");
}

void starting_level_judge(const struct timeline *timeline, struct checks *checks)
{
    size_t before = checks->count;
    for (size_t i = 0; i < timeline->load_set->count; i++)
        if (has_ceiling(timeline, i))
            judge_load(timeline, i, checks);
    for (size_t i = before; i < checks->count; i++)
        settle(timeline, &checks->each[i]);
    if (checks->count == before)
        checks_add(checks, "starting level", OUTCOME_SKIPPED,
                   "a ceiling needs two hosts, their NICs' rate (--link-rate) and 64 KiB or more");
}
