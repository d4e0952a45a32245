#include "modes/sweep/ladder_analysis.h"

#include <math.h>

#include "base/alloc.h"
#include "base/units.h"

#define CLEAR_LOSS 0.85 // less than this share of another figure is more than noise

struct explanation {
    const struct rung *rungs;
    size_t count;
    struct finding *findings;
    size_t found;
};

static bool same_curve(const struct rung *a, const struct rung *b)
{
    return a->series == b->series && a->hosts == b->hosts && a->service_level == b->service_level;
}

static bool is_largest_size(const struct explanation *explanation, const struct rung *rung)
{
    return rung + 1 == explanation->rungs + explanation->count || !same_curve(rung, rung + 1);
}

static double loss(double seen, double expected)
{
    return 100 * (1 - seen / expected);
}

static void add(struct explanation *explanation, struct finding finding)
{
    APPEND(explanation->findings, explanation->found, finding);
}

// Of two groups, the better is the measure.
static bool explain_slow_group(struct explanation *explanation, const struct rung *rung)
{
    double usual = rung->groups > 2 ? rung->alone.median : rung->alone.most;
    if (rung->alone.least >= CLEAR_LOSS * usual)
        return false;
    struct finding finding = finding_new(
        "slow_group",
        "%s: the group %s is %.0f%% below the others even when it runs alone.\n"
        "That slows every larger group that holds it; collbench diagnose names the part",
        rung->collective, rung->slowest, loss(rung->alone.least, usual));
    finding.evidence = json_pack("{so}", "hosts", json_text(rung->slowest));
    add(explanation, finding);
    return true;
}

static bool explain_sharing(struct explanation *explanation, const struct rung *rung)
{
    double worst = fmax(loss(rung->together.median, rung->alone.median),
                        loss(rung->together.least, rung->alone.least));
    if (worst <= loss(CLEAR_LOSS, 1))
        return false;
    add(explanation, finding_new("shared_uplinks",
                                 "%s: groups of %d hosts lose up to %.0f%% when all run at once, "
                                 "so they compete for links between switches",
                                 rung->collective, rung->hosts, worst));
    return true;
}

static void explain_the_rest(struct explanation *explanation, const struct rung *first,
                             const struct rung *last)
{
    double expected = first->alone.median * first->crossing / last->crossing;
    if (last == first || last->alone.median >= CLEAR_LOSS * expected)
        return;
    const struct rung *smaller =
        last > explanation->rungs && same_curve(last - 1, last) ? last - 1 : NULL;
    bool rising = smaller && smaller->alone.median < 0.9 * last->alone.median;
    struct finding finding = finding_new(
        rising ? "message_too_small" : "loss_at_scale",
        "%s: groups of %d hosts are %.0f%% below groups of %d at %s", last->collective, last->hosts,
        loss(last->alone.median, expected), first->hosts, size_label(last->size).text);
    text_append(&finding.message, "%s",
                rising ? ", but still gain with size: raise -e"
                : smaller
                    ? ", and no longer gain with size. No small group is slow, so suspect the "
                      "uplinks that a large group spans; collbench diagnose --topology tests them"
                    : ". Give a range of sizes, to see whether the message is too small");
    add(explanation, finding);
}

// `first` is a series' largest size in its smallest groups.
static void explain_series(struct explanation *explanation, const struct rung *first)
{
    const struct rung *last = first, *end = explanation->rungs + explanation->count;
    bool slow_group = false, sharing = false;
    for (const struct rung *rung = first; rung < end && rung->service_level == first->service_level;
         rung++) {
        if (rung->series != first->series || !is_largest_size(explanation, rung))
            continue;
        slow_group = slow_group || explain_slow_group(explanation, rung);
        sharing = sharing || explain_sharing(explanation, rung);
        last = rung;
        first = first->hosts == 1 ? rung : first; // one host's figure is not the network's
    }
    if (!slow_group && !sharing)
        explain_the_rest(explanation, first, last);
}

// `used` is the first service level's last word on a series.
static void explain_levels(struct explanation *explanation, const struct rung *used)
{
    const struct rung *best = used;
    for (const struct rung *rung = used; rung < explanation->rungs + explanation->count; rung++)
        if (rung->series == used->series && rung->hosts == used->hosts &&
            rung->size == used->size && rung->together.median > best->together.median)
            best = rung;
    if (used->together.median < CLEAR_LOSS * best->together.median)
        add(explanation,
            finding_new("service_level",
                        "%s: service level %d is %.0f%% below level %d, in groups of %d "
                        "hosts; adaptive routing may apply to the latter only",
                        used->collective, used->service_level,
                        loss(used->together.median, best->together.median), best->service_level,
                        used->hosts));
}

struct finding *ladder_explain(const struct rung *rungs, size_t count, size_t *found)
{
    struct explanation explanation = {.rungs = rungs, .count = count};
    int largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = rungs[i].hosts > largest ? rungs[i].hosts : largest;
    for (size_t i = 0; i < count && rungs[i].service_level == rungs->service_level; i++) {
        if (!is_largest_size(&explanation, &rungs[i]))
            continue;
        if (rungs[i].hosts == rungs->hosts)
            explain_series(&explanation, &rungs[i]);
        if (rungs[i].hosts == largest)
            explain_levels(&explanation, &rungs[i]);
    }
    *found = explanation.found;
    return explanation.findings;
}
