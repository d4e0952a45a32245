#include "modes/accept/accept_sweep.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "harness/measure/precision.h"
#include "harness/measure/size_search.h"
#include "harness/network/network.h"
#include "harness/plan/fit_to_job.h"
#include "harness/plan/memory_budget.h"
#include "modes/accept/plateau.h"

#define SMALL_BYTES ((size_t)8)
#define FIRST_GROWN_BYTES (64 * KIB)
#define MAX_HOST_BYTES (128 * MIB)
#define USUAL_PRECISION 0.02
#define USUAL_SECONDS 0.08 // for a size

static const char *const main_names[] = {"all_reduce", "all_gather", "reduce_scatter", "alltoall"};

struct accept_runner {
    struct accept_sweep *sweep;
    struct session *session;
    struct checks *checks;
    const struct criteria *criteria;
    struct plan plan;
    struct comm comm;
    struct network network;
    const struct test_case *test; // that is growing
    size_t max_grown;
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

static bool is_in_criteria(const struct accept_runner *runner, const struct collective *collective,
                           bool busbw_only)
{
    for (size_t i = 0; i < runner->criteria->count; i++)
        if (runner->criteria->each[i].collective == collective &&
            (runner->criteria->each[i].kind == CRITERION_BUSBW || !busbw_only))
            return true;
    return false;
}

// A plan for `all` skips what the back end lacks, where a list of names would refuse it.
static struct error *choose_collectives(struct accept_runner *runner)
{
    struct plan *plan = &runner->plan;
    TRY(plan_make(plan, runner->session->options, "all"));
    int kept = 0;
    for (int i = 0; i < plan->series_count; i++)
        if (is_main(plan->series[i].collective) ||
            is_in_criteria(runner, plan->series[i].collective, false))
            plan->series[kept++] = plan->series[i];
    plan->series_count = kept;
    TRY(fit_backend(plan, runner->session, &runner->comm));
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

static struct error *size_buffers(void *context, size_t *needs)
{
    struct accept_runner *runner = context;
    struct session *session = runner->session;
    struct plan *plan = &runner->plan;
    size_t budget = 0, on_host = max_size(MAX_HOST_BYTES, (size_t)runner->comm.ranks * MIB);
    TRY(budget_agree(session, &budget));
    size_t max = (size_t)session->options->largest_bytes;
    max = !session->memory->on_gpu ? min_size(on_host, max) : max;
    plan->min_bytes = plan->max_bytes = max;
    // A size that cannot fit is no reason to take all memory.
    for (size_t i = 0; i < runner->criteria->count; i++)
        if (runner->criteria->each[i].bytes <= budget)
            plan->max_bytes = max_size(plan->max_bytes, runner->criteria->each[i].bytes);
    TRY(fit_memory(plan, session, needs));
    runner->max_grown = min_size(max, plan->max_bytes);
    return NULL;
}

// The median operation stands for a size, so that one disturbance neither ends the growth nor fails
// a threshold.
static void measure_size(struct accept_runner *runner, struct test_case test, size_t bytes)
{
    struct precision precision = precision_asked(runner->session->options);
    if (precision.target == 0)
        precision = (struct precision){.target = USUAL_PRECISION, .seconds = USUAL_SECONDS};
    precision.keeps_iterations = true;
    test.bytes = test.span = bytes;
    test.iterations = 1;
    test.skips_warm_up = true;
    struct measurement measurement;
    measure_precisely(runner->session, &runner->comm, &test, &precision, &measurement);
    network_add(&runner->network, runner->session, &test, &measurement);
    runner->wrong |= measurement.failed_threads > 0;
    APPEND(runner->sweep->results, runner->sweep->result_count,
           measurement.groups ? measurement.groups[0] : measurement.overall);
    measurement_record(runner->session, &measurement);
    measurement_free(&measurement);
}

static void print_row(const struct accept_runner *runner, const struct result *result,
                      const char *role)
{
    char *text = text_format("  %-14s  %-8s  %10s  %11.1f  %9.4g  %6.1f%%", result->collective,
                             role, size_label(result->size).text, result->time_us, result->busbw,
                             100 * result->interval);
    if (result->ceiling.assumes)
        text_append(&text, "  %6.0f%%", 100 * result->ceiling.share);
    text_append(&text, "\n");
    recorder_print(runner->session->recorder, text);
}

static size_t rounded_size(const struct accept_runner *runner, const struct test_case *test,
                           size_t bytes)
{
    struct shape shape = case_shape(test, bytes, runner->comm.ranks);
    return shape_size(test->collective, &shape);
}

static void judge_plateau(struct accept_runner *runner, const struct collective *collective)
{
    const struct session *session = runner->session;
    const struct result *results = runner->sweep->results + runner->first;
    size_t count = runner->sweep->result_count - runner->first;
    const struct result *plateau = &results[count - 1];
    struct plateau_params params = {.tolerance = session->options->tolerance_percent / 100,
                                    .oversubscription = fmax(session->options->oversubscription, 1),
                                    .fills_nics = network_fills_nics(session, collective),
                                    .has_threshold = is_in_criteria(runner, collective, true)};
    print_row(runner, results, "small");
    print_row(runner, plateau, "plateau");
    plateau_judge(results, count, &params, runner->checks);
    char *lines = criteria_for_speed(results, plateau, params.tolerance);
    text_append(&runner->sweep->thresholds, "\n%s", lines);
    free(lines);
}

// Only whole doublings are compared.
static bool is_at_plateau(void *context, size_t bytes)
{
    struct accept_runner *runner = context;
    const struct accept_sweep *sweep = runner->sweep;
    size_t grown = runner->first + 1;
    measure_size(runner, *runner->test, bytes);
    return 2 * bytes > runner->max_grown ||
           plateau_reached(sweep->results + grown, sweep->result_count - grown);
}

static void grow_to_plateau(struct accept_runner *runner, const struct test_case *test)
{
    size_t small = SMALL_BYTES;
    while (rounded_size(runner, test, small) == 0)
        small *= 2;
    measure_size(runner, *test, small);
    size_t first = max_size(FIRST_GROWN_BYTES, 2 * small);
    runner->test = test;
    if (first <= runner->max_grown)
        find_size(first, runner->max_grown, is_at_plateau, runner);
    if (runner->session->recorder)
        judge_plateau(runner, test->collective);
}

static void measure_for_criterion(struct accept_runner *runner, const struct test_case *test,
                                  size_t bytes)
{
    const struct accept_sweep *sweep = runner->sweep;
    size_t size = rounded_size(runner, test, bytes), at = runner->first;
    if (size == 0 || bytes > runner->plan.max_bytes)
        return;
    while (at < sweep->result_count && sweep->results[at].size != size)
        at++;
    if (at < sweep->result_count)
        return;
    measure_size(runner, *test, bytes);
    print_row(runner, &sweep->results[at], "criteria");
}

static void judge_data(struct accept_runner *runner, const char *collective)
{
    size_t verified = 0;
    for (size_t i = runner->first; i < runner->sweep->result_count; i++)
        verified += runner->sweep->results[i].verified_ops;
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

static void run_series(struct accept_runner *runner, const struct series *series)
{
    struct test_case test = {0};
    series_next(&runner->plan, series, runner->comm.ranks, &test);
    runner->comm.rate = (struct rate_estimate){0};
    runner->first = runner->sweep->result_count;
    runner->wrong = false;
    if (is_main(series->collective))
        grow_to_plateau(runner, &test);
    for (size_t i = 0; i < runner->criteria->count; i++)
        if (runner->criteria->each[i].collective == series->collective)
            measure_for_criterion(runner, &test, runner->criteria->each[i].bytes);
    judge_data(runner, series->collective->name);
}

// Idle NICs may be by design, and the ceiling shows what they cost.
static void judge_path(struct accept_runner *runner)
{
    char *summary = path_finish(runner->session, &runner->network.watch);
    const struct host_findings *findings_by_host = &runner->network.watch.findings_by_host;
    enum outcome outcome = findings_by_host->count ? OUTCOME_INCONCLUSIVE : OUTCOME_PASS;
    for (size_t i = 0; i < findings_by_host->count; i++)
        if (findings_by_host->each[i].spec.kind == FINDING_SLOW_PATH)
            outcome = OUTCOME_FAIL;
    char *reasons = host_findings_headlines(findings_by_host, false);
    if (reasons || summary)
        checks_add(runner->checks, "path", outcome, "%s",
                   reasons ? reasons : "no traffic was seen on a slow path");
    else
        checks_add(runner->checks, "path", OUTCOME_SKIPPED,
                   "the NICs' counters show too little traffic between hosts");
    free(reasons);
    recorder_print(runner->session->recorder, summary);
}

static struct error *run_all(struct accept_runner *runner)
{
    struct session *session = runner->session;
    TRY(choose_collectives(runner));
    TRY(comms_start(session, size_buffers, runner));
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

struct error *accept_sweep_run(struct accept_sweep *sweep, struct session *session,
                               const struct criteria *criteria, struct checks *checks)
{
    struct accept_runner runner = {
        .sweep = sweep, .session = session, .checks = checks, .criteria = criteria};
    comm_form(session, &runner.comm, 0, PATTERN_ANY);
    struct error *error = run_all(&runner);
    network_free(&runner.network);
    plan_free(&runner.plan);
    return comms_close(session, error);
}

void accept_sweep_free(struct accept_sweep *sweep)
{
    free(sweep->results);
    free(sweep->thresholds);
}
