#include "modes/accept/accept_sweep.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "harness/measure/precision.h"
#include "harness/network/network.h"
#include "harness/plan/fit_to_job.h"
#include "harness/plan/memory_budget.h"
#include "modes/accept/plateau.h"

#define SMALL_BYTES ((size_t)8)
#define FIRST_GROWN_BYTES (64 * KIB)
#define MOST_HOST_BYTES (128 * MIB)
#define USUAL_PRECISION 0.02
#define USUAL_SECONDS 0.08 // for a size

static const char *const main_names[] = {"all_reduce", "all_gather", "reduce_scatter", "alltoall"};

struct runner {
    struct course *course;
    struct session *session;
    struct checks *checks;
    const struct criteria *criteria;
    struct plan plan;
    struct team team;
    struct network network;
    size_t most_grown;
    size_t first; // the first result of the collective under way
    bool wrong;   // in that collective
};

static bool is_main(const struct collective *collective)
{
    for (size_t i = 0; i < COUNT_OF(main_names); i++)
        if (strcmp(collective->name, main_names[i]) == 0)
            return true;
    return false;
}

static bool is_demanded(const struct runner *runner, const struct collective *collective,
                        bool busbw_only)
{
    for (size_t i = 0; i < runner->criteria->count; i++)
        if (runner->criteria->each[i].collective == collective &&
            (runner->criteria->each[i].kind == CRITERION_BUSBW || !busbw_only))
            return true;
    return false;
}

// A plan for `all` skips what the back end lacks, where a list of names would refuse it.
static struct error *choose_collectives(struct runner *runner)
{
    struct plan *plan = &runner->plan;
    TRY(plan_make(plan, runner->session->options, "all"));
    int kept = 0;
    for (int i = 0; i < plan->series_count; i++)
        if (is_main(plan->series[i].collective) ||
            is_demanded(runner, plan->series[i].collective, false))
            plan->series[kept++] = plan->series[i];
    plan->series_count = kept;
    TRY(fit_backend(plan, runner->session, &runner->team));
    for (size_t i = 0; i < COUNT_OF(main_names); i++) {
        bool runs = false;
        for (int k = 0; k < plan->series_count; k++)
            runs |= strcmp(plan->series[k].collective->name, main_names[i]) == 0;
        if (!runs)
            checks_add(runner->checks, main_names[i], OUTCOME_SKIPPED, "the %s back end lacks it",
                       runner->session->backend->name);
    }
    return NULL;
}

static struct error *make_buffers(struct runner *runner)
{
    struct session *session = runner->session;
    struct plan *plan = &runner->plan;
    size_t budget = 0, on_host = max_size(MOST_HOST_BYTES, (size_t)runner->team.ranks * MIB);
    TRY(budget_agree(session, &budget));
    size_t most = (size_t)session->options->largest_bytes;
    most = session->memory == &host_memory ? min_size(on_host, most) : most;
    plan->min_bytes = plan->max_bytes = most;
    // A size that cannot fit is no reason to take all memory.
    for (size_t i = 0; i < runner->criteria->count; i++)
        if (runner->criteria->each[i].bytes <= budget)
            plan->max_bytes = max_size(plan->max_bytes, runner->criteria->each[i].bytes);
    TRY(fit_memory(plan, session, &runner->team));
    runner->most_grown = min_size(most, plan->max_bytes);
    team_attach(session, &runner->team);
    return NULL;
}

// The median operation stands for a size, so that one disturbance neither ends the growth nor fails
// a threshold.
static void measure_size(struct runner *runner, struct step step, size_t bytes)
{
    struct precision precision = precision_asked(runner->session->options);
    if (precision.target == 0)
        precision = (struct precision){.target = USUAL_PRECISION, .seconds = USUAL_SECONDS};
    precision.keeps_iterations = true;
    step.bytes = step.span = bytes;
    step.iterations = 1;
    step.skips_warm_up = true;
    struct measurement measurement;
    measure_precisely(runner->session, &runner->team, &step, &precision, &measurement);
    network_add(&runner->network, runner->session, &step, &measurement);
    runner->wrong |= measurement.failed_threads > 0;
    APPEND(runner->course->results, runner->course->result_count,
           measurement.groups ? measurement.groups[0] : measurement.overall);
    measurement_record(runner->session, &measurement);
    measurement_free(&measurement);
}

static void print_row(const struct runner *runner, const struct result *result, const char *role)
{
    char *text = text_format("  %-14s  %-8s  %10s  %11.1f  %9.4g  %6.1f%%", result->collective,
                             role, size_label(result->size).text, result->time_us, result->busbw,
                             100 * result->interval);
    if (result->ceiling.assumes)
        text_append(&text, "  %6.0f%%", 100 * result->ceiling.share);
    text_append(&text, "\n");
    recorder_print(runner->session->recorder, text);
}

static size_t rounded_size(const struct runner *runner, const struct step *step, size_t bytes)
{
    struct shape shape = step_shape(step, bytes, runner->team.ranks);
    return shape_size(step->collective, &shape);
}

static void judge_plateau(struct runner *runner, const struct collective *collective)
{
    const struct session *session = runner->session;
    const struct result *results = runner->course->results + runner->first;
    size_t count = runner->course->result_count - runner->first;
    const struct result *plateau = &results[count - 1];
    struct plateau_terms terms = {.tolerance = session->options->tolerance_percent / 100,
                                  .oversubscription = fmax(session->options->oversubscription, 1),
                                  .fills_nics = network_fills_nics(session, collective),
                                  .has_threshold = is_demanded(runner, collective, true)};
    print_row(runner, results, "small");
    print_row(runner, plateau, "plateau");
    plateau_judge(results, count, &terms, runner->checks);
    char *lines = criteria_for_speed(results, plateau, terms.tolerance);
    text_append(&runner->course->thresholds, "\n%s", lines);
    free(lines);
}

static void climb(struct runner *runner, const struct step *step)
{
    const struct course *course = runner->course;
    size_t small = SMALL_BYTES;
    while (rounded_size(runner, step, small) == 0)
        small *= 2;
    measure_size(runner, *step, small);
    size_t grown = course->result_count;
    for (size_t bytes = max_size(FIRST_GROWN_BYTES, 2 * small);
         bytes <= runner->most_grown &&
         !plateau_reached(course->results + grown, course->result_count - grown);
         bytes *= 2)
        measure_size(runner, *step, bytes);
    if (runner->session->recorder)
        judge_plateau(runner, step->collective);
}

static void meet_demand(struct runner *runner, const struct step *step, size_t bytes)
{
    const struct course *course = runner->course;
    size_t size = rounded_size(runner, step, bytes), at = runner->first;
    if (size == 0 || bytes > runner->plan.max_bytes)
        return;
    while (at < course->result_count && course->results[at].size != size)
        at++;
    if (at < course->result_count)
        return;
    measure_size(runner, *step, bytes);
    print_row(runner, &course->results[at], "criteria");
}

static void judge_data(struct runner *runner, const char *collective)
{
    size_t verified = 0;
    for (size_t i = runner->first; i < runner->course->result_count; i++)
        verified += runner->course->results[i].verified_ops;
    bool wrong = group_combine_integer(&runner->session->job.world, COMBINE_MAX, runner->wrong);
    char *name = text_format("%s data", collective);
    if (wrong || runner->wrong)
        checks_add(runner->checks, name, OUTCOME_FAIL,
                   "wrong data; the wrong_data lines say where");
    else
        checks_add(runner->checks, name, verified ? OUTCOME_PASS : OUTCOME_INCONCLUSIVE,
                   "%zu operations were verified", verified);
    free(name);
}

static void run_series(struct runner *runner, const struct series *series)
{
    struct step step = {0};
    series_next(&runner->plan, series, runner->team.ranks, &step);
    runner->team.pace = (struct pace){0};
    runner->first = runner->course->result_count;
    runner->wrong = false;
    if (is_main(series->collective))
        climb(runner, &step);
    for (size_t i = 0; i < runner->criteria->count; i++)
        if (runner->criteria->each[i].collective == series->collective)
            meet_demand(runner, &step, runner->criteria->each[i].bytes);
    judge_data(runner, series->collective->name);
}

// Idle NICs may be by design, and the ceiling shows what they cost.
static void judge_path(struct runner *runner)
{
    char *summary = path_finish(runner->session, &runner->network.watch);
    const struct complaints *complaints = &runner->network.watch.complaints;
    enum outcome outcome = complaints->count ? OUTCOME_INCONCLUSIVE : OUTCOME_PASS;
    for (size_t i = 0; i < complaints->count; i++)
        if (strcmp(complaints->each[i].ailment.kind, "slow_path") == 0)
            outcome = OUTCOME_FAIL;
    char *reasons = complaints_headlines(complaints, false);
    if (reasons || summary)
        checks_add(runner->checks, "path", outcome, "%s",
                   reasons ? reasons : "no traffic was seen on a slow path");
    else
        checks_add(runner->checks, "path", OUTCOME_SKIPPED,
                   "the NICs' counters show too little traffic between hosts");
    free(reasons);
    recorder_print(runner->session->recorder, summary);
}

static struct error *run_all(struct runner *runner)
{
    struct session *session = runner->session;
    TRY(choose_collectives(runner));
    TRY(team_connect(session, &runner->team, PATTERN_ANY));
    TRY(make_buffers(runner));
    runner->network = network_start(session);
    recorder_print(session->recorder,
                   text_format("#\n# %-14s  %-8s  %10s  %11s  %9s  %7s  %7s\n", "collective", "",
                               "size", "time (us)", "bus GB/s", "+/-", "ceiling"));
    for (int i = 0; i < runner->plan.series_count; i++) {
        run_series(runner, &runner->plan.series[i]);
        TRY(session_agree(session, recorder_failure(session->recorder)));
    }
    judge_path(runner);
    return NULL;
}

struct error *course_run(struct course *course, struct session *session,
                         const struct criteria *criteria, struct checks *checks)
{
    struct runner runner = {
        .course = course, .session = session, .checks = checks, .criteria = criteria};
    session_enter(session, "forming the groups");
    team_form(session, &runner.team, 0);
    struct error *error = run_all(&runner);
    network_free(&runner.network);
    plan_free(&runner.plan);
    if (error && !error->agreed)
        return error;
    team_close(session, &runner.team);
    buffers_release(session);
    return error;
}

void course_free(struct course *course)
{
    free(course->results);
    free(course->thresholds);
}
