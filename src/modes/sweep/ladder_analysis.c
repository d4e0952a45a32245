#include "modes/sweep/ladder_analysis.h"

#include <math.h>

#include "base/alloc.h"
#include "base/units.h"

#define CLEAR_LOSS 0.85 // less than this share of another figure is more than noise
// A group's routes may be longer than the others', but that explains no loss as great as this in
// operations that take this long.
#define GROSS_LOSS 0.7
#define BEYOND_LATENCY 1e-3 // seconds

struct explanation {
    const struct ladder_row *rows;
    size_t count;
    struct finding *findings;
    size_t found;
};

static bool same_curve(const struct ladder_row *a, const struct ladder_row *b)
{
    return a->series == b->series && a->hosts == b->hosts && a->service_level == b->service_level;
}

static bool is_largest_size(const struct explanation *explanation, const struct ladder_row *row)
{
    return row + 1 == explanation->rows + explanation->count || !same_curve(row, row + 1);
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
static double usual_busbw(const struct ladder_row *row)
{
    return row->groups > 2 ? row->alone.median : row->alone.max;
}

bool is_gross_loss(double busbw, double usual_busbw, size_t size)
{
    return busbw < GROSS_LOSS * usual_busbw && (double)size / (usual_busbw * 1e9) >= BEYOND_LATENCY;
}

bool ladder_has_slow_group(const struct ladder_row *row)
{
    return row->alone.min < CLEAR_LOSS * usual_busbw(row);
}

static bool explain_slow_group(struct explanation *explanation, const struct ladder_row *row)
{
    double usual = usual_busbw(row);
    if (!ladder_has_slow_group(row))
        return false;
    struct finding finding = finding_new(
        FINDING_SLOW_GROUP,
        "%s: the group %s is %.0f%% below the others even when it runs alone, in each of %d "
        "trials.\n"
        "That slows every larger group that holds it; collbench diagnose names the part",
        row->collective, row->slowest, loss(row->alone.min, usual), LADDER_TRIALS);
    if (is_gross_loss(row->alone.min, usual, row->size))
        finding.severity = SEVERITY_FAULT;
    finding.evidence = json_pack("{so}", "hosts", json_text(row->slowest));
    add(explanation, finding);
    return true;
}

static bool explain_sharing(struct explanation *explanation, const struct ladder_row *row)
{
    double worst = fmax(loss(row->together.median, row->alone.median),
                        loss(row->together.min, row->alone.min));
    if (worst <= loss(CLEAR_LOSS, 1))
        return false;
    add(explanation, finding_new(FINDING_SHARED_UPLINKS,
                                 "%s: groups of %d hosts lose up to %.0f%% when all run at once, "
                                 "so they compete for links between switches",
                                 row->collective, row->hosts, worst));
    return true;
}

static void explain_the_rest(struct explanation *explanation, const struct ladder_row *first,
                             const struct ladder_row *last)
{
    double expected = first->alone.median * first->crossing / last->crossing;
    if (last == first || last->alone.median >= CLEAR_LOSS * expected)
        return;
    const struct ladder_row *smaller =
        last > explanation->rows && same_curve(last - 1, last) ? last - 1 : NULL;
    bool rising = smaller && smaller->alone.median < 0.9 * last->alone.median;
    struct finding finding = finding_new(
        rising ? FINDING_MESSAGE_TOO_SMALL : FINDING_LOSS_AT_SCALE,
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
static void explain_series(struct explanation *explanation, const struct ladder_row *first)
{
    const struct ladder_row *last = first, *end = explanation->rows + explanation->count;
    bool slow_group = false, sharing = false;
    for (const struct ladder_row *row = first;
         row < end && row->service_level == first->service_level; row++) {
        if (row->series != first->series || !is_largest_size(explanation, row))
            continue;
        slow_group = slow_group || explain_slow_group(explanation, row);
        sharing = sharing || explain_sharing(explanation, row);
        last = row;
        first = first->hosts == 1 ? row : first; // one host's figure is not the network's
    }
    if (!slow_group && !sharing)
        explain_the_rest(explanation, first, last);
}

// `used` is the first service level's last word on a series.
static void explain_levels(struct explanation *explanation, const struct ladder_row *used)
{
    const struct ladder_row *best = used;
    for (const struct ladder_row *row = used; row < explanation->rows + explanation->count; row++)
        if (row->series == used->series && row->hosts == used->hosts && row->size == used->size &&
            row->together.median > best->together.median)
            best = row;
    if (used->together.median < CLEAR_LOSS * best->together.median)
        add(explanation,
            finding_new(FINDING_SERVICE_LEVEL,
                        "%s: service level %d is %.0f%% below level %d, in groups of %d "
                        "hosts; adaptive routing may apply to the latter only",
                        used->collective, used->service_level,
                        loss(used->together.median, best->together.median), best->service_level,
                        used->hosts));
}

struct finding *ladder_explain(const struct ladder_row *rows, size_t count, size_t *found)
{
    struct explanation explanation = {.rows = rows, .count = count};
    int largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = rows[i].hosts > largest ? rows[i].hosts : largest;
    for (size_t i = 0; i < count && rows[i].service_level == rows->service_level; i++) {
        if (!is_largest_size(&explanation, &rows[i]))
            continue;
        if (rows[i].hosts == rows->hosts)
            explain_series(&explanation, &rows[i]);
        if (rows[i].hosts == largest)
            explain_levels(&explanation, &rows[i]);
    }
    *found = explanation.found;
    return explanation.findings;
}
