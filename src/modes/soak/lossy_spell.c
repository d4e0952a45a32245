#include "modes/soak/lossy_spell.h"

#include <math.h>

#include "base/alloc.h"
#include "base/units.h"

// The time lost beyond the limit, as shares of --lasting, that starts a diagnosis, and that makes a
// lasting loss of a spell which is old enough.
#define DIAGNOSED_EXCESS 0.5
#define LASTING_EXCESS 0.25
enum { MAX_DIAGNOSES = 3 }; // since a fault that comes and goes can evade one
enum { MIN_WINDOWS = 12 };  // in which the trend, which says more, reports a single fall

static void report(const struct lossy_spell *spell, struct trend *trend, enum finding_kind kind)
{
    const struct work *all = &spell->all;
    struct finding finding = finding_new(
        kind, "stalls, falls or delays have cost %s of the last %s",
        duration_label(all->seconds - all->done).text, duration_label(all->seconds).text);
    finding.t = spell->since;
    finding.rank = work_straggler(all);
    if (finding.rank != NOBODY)
        text_append(&finding.message, "\nmost of that was spent waiting for rank %d (host %s)",
                    finding.rank, job_host_of_rank(&trend->events->session->job, finding.rank));
    finding.evidence = json_pack("{so so}", "seconds", json_number(all->seconds - all->done),
                                 "level", json_number(all->done / all->seconds));
    events_add(trend->events, finding);
}

// Only what follows its first --lasting counts, and not the worst of that, so that neither one
// short fall nor two stalls make it last.
static void judge(struct lossy_spell *spell, struct trend *trend, double limit)
{
    const struct work *fresh = &spell->fresh;
    double excess = (1 - limit) * fresh->seconds - fresh->done - spell->worst_fresh;
    if (trend->lasting_losses > spell->earlier_losses || trend_is_undecided(trend))
        return;
    trend->is_in_doubt |= excess >= DIAGNOSED_EXCESS * trend->lasting;
    if (excess - fresh->margin < LASTING_EXCESS * trend->lasting)
        return;
    trend->lasting_losses++;
    trend->lowest_lasting = fmin(trend->lowest_lasting, fresh->done / fresh->seconds);
    trend->wants_diagnosis |= spell->diagnoses == 0;
    spell->is_reported = true;
    report(spell, trend, FINDING_LASTING_LOSS);
}

static void ask_for_diagnosis(struct lossy_spell *spell, struct trend *trend)
{
    double step = DIAGNOSED_EXCESS * trend->lasting,
           due = spell->worst + step * (spell->diagnoses + 1);
    // A single stall is over, and a single fall is diagnosed once it has lasted.
    bool is_early = trend_is_undecided(trend) && spell->all.seconds < 2 * trend->lasting;
    if (spell->excess < due || is_early)
        return;
    spell->excess = due; // so that the spell ends soon after its cause
    if (spell->is_explained || spell->diagnoses == MAX_DIAGNOSES)
        return;
    if (!spell->is_reported && trend->lasting_losses == spell->earlier_losses)
        report(spell, trend, FINDING_LOST_TIME);
    spell->is_reported = trend->wants_diagnosis = true;
    spell->diagnoses++;
}

void spell_add(struct lossy_spell *spell, struct trend *trend, double limit,
               const struct work *window, double start)
{
    if (spell->all.seconds == 0)
        *spell = (struct lossy_spell){.since = start, .earlier_losses = trend->lasting_losses};
    if (spell->all.seconds >= trend->lasting) {
        work_add(&spell->fresh, window);
        spell->worst_fresh = fmax(spell->worst_fresh, window->seconds - window->done);
    }
    work_add(&spell->all, window);
    spell->worst = fmax(spell->worst, window->seconds - window->done);
    spell->excess += (1 - limit) * window->seconds - window->done;
    if (spell->excess <= 0) {
        *spell = (struct lossy_spell){0};
        return;
    }
    if (++spell->windows < MIN_WINDOWS)
        return;
    judge(spell, trend, limit);
    ask_for_diagnosis(spell, trend);
}

bool spell_is_undecided(const struct lossy_spell *spell, const struct trend *trend, double limit)
{
    return spell->diagnoses > 0 && trend->lasting_losses == spell->earlier_losses &&
           spell->fresh.done < (1 - limit) * spell->fresh.seconds;
}
