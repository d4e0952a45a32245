// A soak's own limits, for the soak itself and for a stored one.
#include <math.h>

#include "base/alloc.h"
#include "criteria/criteria.h"

struct check *criterion_judge_goodput(const struct criterion *limit, const struct soak_record *soak,
                                      struct checks *checks)
{
    if (limit->limit >= ANY_LOSS_PERCENT)
        return checks_add(checks, limit->text, OUTCOME_SKIPPED, "any loss is allowed");
    if (!(soak->goodput >= 0))
        return checks_add(checks, limit->text, OUTCOME_INCONCLUSIVE,
                          "the soak did not measure its goodput");
    double loss = 100 * (1 - soak->goodput), margin = 100 * fmax(soak->goodput_margin, 0);
    enum outcome outcome = loss <= limit->limit            ? OUTCOME_PASS
                           : loss - margin <= limit->limit ? OUTCOME_INCONCLUSIVE
                                                           : OUTCOME_FAIL;
    struct check *check = checks_add(checks, limit->text, outcome,
                                     "%.1f%% of the baseline's work was done, and %g%% is needed",
                                     100 - loss, 100 - limit->limit);
    if (outcome == OUTCOME_INCONCLUSIVE)
        text_append(&check->detail, "; noise could explain %.1f%%", margin);
    return check;
}

static double figure_of(const struct soak_record *soak, enum criterion_kind kind)
{
    if (kind == CRITERION_LOSS || kind == CRITERION_STALL)
        return kind == CRITERION_LOSS ? soak->lasting_loss_percent : soak->longest_stall;
    return (double)(kind == CRITERION_FLAPS ? soak->flaps : soak->link_errors);
}

void criterion_judge_soak(const struct criterion *limit, const struct soak_record *soak,
                          const char *where, struct checks *checks)
{
    enum criterion_kind kind = limit->kind;
    const char *unit = kind == CRITERION_LOSS ? "%" : kind == CRITERION_STALL ? " s" : "";
    double seen = soak ? figure_of(soak, kind) : NAN;
    if (!soak || !(seen >= 0)) {
        checks_add(checks, limit->text, OUTCOME_INCONCLUSIVE, "the soak has no summary");
        return;
    }
    if (kind == CRITERION_LOSS && seen == 0 && limit->limit < soak->loss_limit_percent)
        checks_add(checks, limit->text, OUTCOME_INCONCLUSIVE,
                   "the soak looked only for losses of %g%% or more", soak->loss_limit_percent);
    else
        checks_add(checks, limit->text, seen <= limit->limit ? OUTCOME_PASS : OUTCOME_FAIL,
                   "%.*g%s, and %.15g%s are allowed%s%s", *unit ? 3 : 15, seen, unit, limit->limit,
                   unit, seen > 0 && where ? "; " : "", seen > 0 && where ? where : "");
    if (kind == CRITERION_LOSS)
        criterion_judge_goodput(limit, soak, checks);
}
