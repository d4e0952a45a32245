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
#include "stats/interval.h"

#define SMALL_BYTES ((size_t)8)
#define FIRST_GROWN_BYTES (64 * KIB)
#define MAX_HOST_BYTES (128 * MIB)
#define REFINING_SECONDS 1.0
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
    struct test_case test; // of the collective under way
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

static struct precision usual_precision(const struct options *options)
{
    struct precision precision = precision_asked(options);
    if (precision.target == 0)
        precision = (struct precision){.target = USUAL_PRECISION, .seconds = USUAL_SECONDS};
    precision.keeps_iterations = true;
    return precision;
}

// The median operation stands for a size, so that one disturbance neither ends the growth nor fails
// a threshold.
static struct result measure_with(struct accept_runner *runner, size_t bytes,
                                  const struct precision *precision)
{
    struct test_case *test = &runner->test;
    test->bytes = test->span = bytes;
    test->iterations = 1;
    test->skips_warm_up = true;
    struct measurement measurement;
    measure_precisely(runner->session, &runner->comm, test, precision, &measurement);
    network_add(&runner->network, runner->session, test, &measurement);
    runner->wrong |= measurement.failed_threads > 0;
    struct result result = measurement.groups ? measurement.groups[0] : measurement.overall;
    measurement_free(&measurement);
    return result;
}

static void measure_size(struct accept_runner *runner, size_t bytes)
{
    struct precision precision = usual_precision(runner->session->options);
    APPEND(runner->sweep->results, runner->sweep->result_count,
           measure_with(runner, bytes, &precision));
}

static struct plateau_params params_of(const struct accept_runner *runner)
{
    const struct session *session = runner->session;
    const struct collective *collective = runner->test.collective;
    return (struct plateau_params){.tolerance = session->options->tolerance_percent / 100,
                                   .oversubscription = fmax(session->options->oversubscription, 1),
                                   .fills_nics = network_fills_nics(session, collective),
                                   .has_threshold = is_in_criteria(runner, collective, true)};
}

enum result_role { ROLE_SMALL, ROLE_PLATEAU, ROLE_CRITERION };

static bool is_too_imprecise(const struct accept_runner *runner, const struct result *result,
                             enum result_role role)
{
    struct plateau_params params = params_of(runner);
    for (size_t i = 0; i < runner->criteria->count; i++)
        if (criterion_is_open(&runner->criteria->each[i], result))
            return true;
    if (role == ROLE_PLATEAU && plateau_is_open(result, &params))
        return true;
    return runner->session->options->new_criteria_path && role != ROLE_CRITERION &&
           !is_precise_enough(result, role == ROLE_SMALL ? CRITERION_TIME : CRITERION_BUSBW,
                              params.tolerance);
}

// Most sizes are only steps on the way, so only a figure that something rests on gets more time.
static void refine(struct accept_runner *runner, struct result *result, size_t bytes,
                   enum result_role role)
{
    bool again = runner->session->recorder && is_too_imprecise(runner, result, role);
    group_broadcast(&runner->session->job.world, 0, &again, sizeof again);
    if (!again)
        return;
    struct precision precision = usual_precision(runner->session->options);
    precision.seconds = fmax(precision.seconds, REFINING_SECONDS);
    precision.min_samples = INTERVAL_BLOCKS;
    struct result first = *result;
    *result = measure_with(runner, bytes, &precision);
    result_add_counts(result, &first);
}

static void print_row(const struct accept_runner *runner, const struct result *result,
                      const char *role)
{
    char *text = text_format("  %-14s  %-8s  %10s  %11.1f  %9.4g  %7s", result->collective, role,
                             size_label(result->size).text, result->time_us, result->busbw,
                             interval_label(result->interval).text);
    if (result->ceiling.assumes)
        text_append(&text, "  %6.0f%%", 100 * result->ceiling.share);
    text_append(&text, "\n");
    recorder_print(runner->session->recorder, text);
}

static size_t rounded_size(const struct accept_runner *runner, size_t bytes)
{
    struct shape shape = case_shape(&runner->test, bytes, runner->comm.ranks);
    return shape_size(runner->test.collective, &shape);
}

static void judge_plateau(struct accept_runner *runner)
{
    struct accept_sweep *sweep = runner->sweep;
    const struct result *results = sweep->results + runner->first;
    size_t count = sweep->result_count - runner->first;
    const struct result *plateau = &results[count - 1];
    struct plateau_params params = params_of(runner);
    print_row(runner, results, "small");
    print_row(runner, plateau, "plateau");
    plateau_judge(results, count, &params, runner->checks);
    sweep->has_ceiling |= plateau->ceiling.assumes != NULL;
    sweep->imprecise += !is_precise_enough(results, CRITERION_TIME, params.tolerance);
    sweep->imprecise += !is_precise_enough(plateau, CRITERION_BUSBW, params.tolerance);
    char *lines = criteria_for_speed(results, plateau, params.tolerance);
    text_append(&sweep->thresholds, "\n%s", lines);
    free(lines);
}

// Only whole doublings are compared.
static bool is_at_plateau(void *context, size_t bytes)
{
    struct accept_runner *runner = context;
    const struct accept_sweep *sweep = runner->sweep;
    size_t grown = runner->first + 1;
    measure_size(runner, bytes);
    return 2 * bytes > runner->max_grown ||
           plateau_reached(sweep->results + grown, sweep->result_count - grown);
}

static void grow_to_plateau(struct accept_runner *runner)
{
    struct accept_sweep *sweep = runner->sweep;
    size_t small = SMALL_BYTES;
    while (rounded_size(runner, small) == 0)
        small *= 2;
    measure_size(runner, small);
    refine(runner, &sweep->results[runner->first], small, ROLE_SMALL);
    size_t first = max_size(FIRST_GROWN_BYTES, 2 * small);
    if (first <= runner->max_grown) {
        size_t last = find_size(first, runner->max_grown, is_at_plateau, runner);
        refine(runner, &sweep->results[sweep->result_count - 1], last, ROLE_PLATEAU);
    }
    if (runner->session->recorder)
        judge_plateau(runner);
}

static void measure_for_criterion(struct accept_runner *runner, size_t bytes)
{
    struct accept_sweep *sweep = runner->sweep;
    size_t size = rounded_size(runner, bytes), at = runner->first;
    if (size == 0 || bytes > runner->plan.max_bytes)
        return;
    while (at < sweep->result_count && sweep->results[at].size != size)
        at++;
    bool is_new = at == sweep->result_count;
    if (is_new)
        measure_size(runner, bytes);
    refine(runner, &sweep->results[at], bytes, ROLE_CRITERION);
    if (is_new)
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
    runner->test = (struct test_case){0};
    series_next(&runner->plan, series, runner->comm.ranks, &runner->test);
    runner->comm.rate = (struct rate_estimate){0};
    runner->first = runner->sweep->result_count;
    runner->wrong = false;
    if (is_main(series->collective))
        grow_to_plateau(runner);
    for (size_t i = 0; i < runner->criteria->count; i++)
        if (runner->criteria->each[i].collective == series->collective)
            measure_for_criterion(runner, runner->criteria->each[i].bytes);
    for (size_t i = runner->first; i < runner->sweep->result_count; i++)
        recorder_write(runner->session->recorder,
                       record_to_json(&result_type, &runner->sweep->results[i]));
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
