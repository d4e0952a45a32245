#include "harness/plan/fit_to_job.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "harness/measure/measure.h"
#include "harness/plan/memory_budget.h"

struct error *fit_ranks(struct plan *plan, const struct session *session, const struct comm *comm)
{
    const struct group *world = &session->job.world;
    struct traffic *traffic = &plan->traffic;
    if (plan_uses_traffic(plan) && !traffic->matrix) {
        TRY(session_agree(session, job_is_first(&session->job) ? plan_read_matrix(plan) : NULL));
        group_broadcast(world, 0, &traffic->dimension, sizeof traffic->dimension);
        size_t cells = traffic_matrix_length(traffic->dimension);
        if (cells > 0 && !traffic->matrix)
            traffic->matrix = NEW(uint64_t, cells);
        group_broadcast(world, 0, traffic->matrix, cells * sizeof *traffic->matrix);
    }
    // A group that only rests may be smaller than the smallest that runs.
    return session_agree(
        session,
        plan_check_ranks(plan, comm->ranks > comm->smallest ? comm->ranks : comm->smallest));
}

static const char *why_unsupported(const struct session *session, const struct comm *comm,
                                   const struct collective *collective, int type, int op)
{
    const char *reason = NULL;
    for (int i = 0; i < session->rank_count && !reason; i++)
        reason = session->backend->unsupported(&comm->all.each[i], collective->primitive,
                                               (enum vf_type)type,
                                               collective->reduces ? (enum vf_op)op : VF_COPY);
    return reason;
}

// Drops what any rank lacks. Returns the reasons, or NULL if nothing was dropped.
static char *drop_unsupported(struct series *series, const struct session *session,
                              const struct comm *comm, bool *any_left)
{
    double lacking[VF_TYPE_COUNT][VF_OP_COUNT];
    for (int type = 0; type < VF_TYPE_COUNT; type++)
        for (int op = 0; op < VF_OP_COUNT; op++)
            lacking[type][op] = series->runs[type][op] &&
                                why_unsupported(session, comm, series->collective, type, op);
    group_combine(&session->job.world, COMBINE_MAX, lacking[0], sizeof lacking / sizeof(double));
    char *reasons = NULL;
    *any_left = false;
    for (int type = 0; type < VF_TYPE_COUNT; type++) {
        for (int op = 0; op < VF_OP_COUNT; op++) {
            series->runs[type][op] &= lacking[type][op] == 0;
            *any_left |= series->runs[type][op];
            if (lacking[type][op] == 0)
                continue;
            const char *reason = why_unsupported(session, comm, series->collective, type, op);
            reason = reason ? reason : "another rank's device lacks a type";
            if (!reasons || !strstr(reasons, reason))
                text_append(&reasons, "%s%s", reasons ? "; " : "", reason);
        }
    }
    return reasons;
}

static void note_workaround(const struct plan *plan, const struct session *session,
                            const struct comm *comm, const struct collective *collective)
{
    if (!session->backend->workaround)
        return;
    int last_root = plan->options->root == OPTION_ALL ? comm->ranks - 1 : (int)plan->options->root;
    const char *reason = session->backend->workaround(&session->settings, collective->primitive,
                                                      last_root, plan_has_placement(plan, true));
    if (reason)
        recorder_finding(session->recorder, finding_new(FINDING_SETTING_LOWERED, "%s", reason));
}

struct error *fit_backend(struct plan *plan, const struct session *session, const struct comm *comm)
{
    struct error *error = NULL;
    int kept = 0;
    for (int i = 0; i < plan->series_count; i++) {
        struct series *series = &plan->series[i];
        const char *name = series->collective->name;
        bool any_left;
        char *reasons = drop_unsupported(series, session, comm, &any_left);
        if (!any_left && !plan->all_collectives)
            error = error_first(error, fail(CODE_UNSUPPORTED, "cannot run %s: %s", name, reasons));
        else if (reasons)
            recorder_finding(session->recorder,
                             finding_new(FINDING_SKIPPED, "%s%s: %s", any_left ? "part of " : "",
                                         name, reasons));
        if (any_left) {
            note_workaround(plan, session, comm, series->collective);
            plan->series[kept++] = *series;
        }
        free(reasons);
    }
    plan->series_count = kept;
    if (!error && kept == 0)
        error = fail(CODE_UNSUPPORTED, "the back end has none of these collectives");
    return error_agreed(error);
}

// Fills `needs` for this process's ranks, and returns the most that one of them takes.
static size_t find_needs(const struct plan *plan, const struct session *session,
                         const struct comm *comm, size_t max_bytes, size_t *needs)
{
    size_t max = 0;
    for (int i = 0; i < session->rank_count; i++, needs += ROLE_COUNT) {
        size_t scratch = 0;
        needs[ROLE_SEND] = needs[ROLE_RECV] = 0;
        for (int k = 0; k < plan->series_count; k++) {
            const struct series *series = &plan->series[k];
            struct buffer_options buffer_options = buffer_options_for(session, series->collective);
            series_needs(plan, series, max_bytes, comm->all.each[i].rank, comm->ranks,
                         &buffer_options, needs);
            bool fixed = series->collective->uses_traffic && plan->traffic.matrix;
            if (!fixed)
                scratch = max_size(scratch,
                                   budget_scratch(session, series->collective, max_bytes, needs));
        }
        max = max_size(max, add_sizes(add_sizes(needs[ROLE_SEND], needs[ROLE_RECV]), scratch));
    }
    return budget_charge(session, max);
}

// In whole MiB; 0 if not even one fits.
static size_t largest_that_fits(const struct plan *plan, const struct session *session,
                                const struct comm *comm, size_t budget, size_t *needs)
{
    if (find_needs(plan, session, comm, plan->max_bytes, needs) <= budget)
        return plan->max_bytes;
    size_t fits = 0, too_large = (plan->max_bytes + MIB - 1) / MIB;
    while (fits + 1 < too_large) {
        size_t middle = (fits + too_large) / 2;
        if (find_needs(plan, session, comm, middle * MIB, needs) <= budget)
            fits = middle;
        else
            too_large = middle;
    }
    return fits * MIB;
}

static void lower_sizes(struct plan *plan, const struct session *session, size_t own, size_t agreed)
{
    size_t asked = plan_size_count(plan);
    char *text = NULL;
    bool none_fits = plan->min_bytes > agreed;
    size_t wanted = plan->max_bytes;
    plan->max_bytes = agreed;
    plan->min_bytes = min_size(plan->min_bytes, agreed);
    size_t dropped = none_fits ? asked : asked - plan_size_count(plan);
    recorder_print(session->recorder,
                   text_format("#\n# Reducing maxBytes to %zu due to memory limitation\n", agreed));
    // Free memory wavers, so every rank near the limit shares the blame.
    if (own < wanted && own <= agreed + agreed / 16)
        text_append(&text, "cannot hold sizes above %s; %zu of %zu size%s dropped%s",
                    size_label(agreed).text, dropped, asked, plural(asked),
                    none_fits ? ", and that one runs instead" : "");
    session_note(session, FINDING_SIZES_DROPPED, text);
    free(text);
}

struct error *fit_memory(struct plan *plan, const struct session *session, size_t *needs)
{
    const struct comm *comm = session->comms;
    size_t budget = 0;
    struct error *error = budget_find(session, &budget);
    size_t own = error ? 0 : largest_that_fits(plan, session, comm, budget, needs);
    if (!error && own == 0)
        error = fail(CODE_UNSUPPORTED, "too little free memory for this run's buffers");
    TRY(session_agree(session, error));
    size_t agreed = group_combine_integer(&session->job.world, COMBINE_MIN, own);
    if (agreed < plan->max_bytes)
        lower_sizes(plan, session, own, agreed);
    find_needs(plan, session, comm, plan->max_bytes, needs);
    return NULL;
}
