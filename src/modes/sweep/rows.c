// One collective's rows.
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "harness/measure/precision.h"
#include "modes/sweep/nccl_json.h"
#include "modes/sweep/slow_groups.h"
#include "modes/sweep/sweep.h"

// The size that teaches the watchdog a collective's rate before a much larger one has to wait.
#define PILOT_BYTES (16 * MIB)

// Below these, a time that falls as the size doubles is only noise.
#define SMALLEST_COMPARED (64 * KIB)
#define SMALLEST_FALL_US 20

struct totals {
    struct footer *footer;
    double busbw_sum;
    size_t cells, rows, imprecise_cells;
    struct slow_groups slow_groups;
};

// An earlier size of this pass, at least as far back as half the present one.
struct reference {
    size_t bytes;
    double time_us;
};

static uint64_t warm_up_sizes(struct sweep *sweep, struct test_case test)
{
    const struct plan *plan = sweep->plan;
    const struct options *options = plan->options;
    uint64_t failed = 0;
    test.in_place = !plan_has_placement(plan, false);
    test.batch = 1;
    bool fixed_size = test.collective->uses_traffic && plan->traffic.matrix;
    if (sweep->comm.rate.seconds_per_byte == 0 && plan->min_bytes > 4 * PILOT_BYTES &&
        !fixed_size) {
        test.bytes = PILOT_BYTES;
        test.iterations = 1;
        failed += warm_up(sweep->session, &sweep->comm, &test);
    }
    // With every operation verified, each size warms up just before it is timed.
    test.iterations = options->verify == VERIFY_ALL ? 0 : (uint64_t)options->loop.warm_ups;
    for (test.bytes = plan->min_bytes; test.iterations && test.bytes <= plan->max_bytes;
         test.bytes *= 2)
        failed += warm_up(sweep->session, &sweep->comm, &test);
    return failed;
}

static char *alltoallv_summary(const struct test_case *test, const struct options *options,
                               const struct result *result)
{
    struct shape shape = case_shape(test, test->bytes, result->ranks);
    char *text = text_format("# NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY: ");
    if (test->traffic->matrix)
        text_append(&text, "mode=matrix nranks=%d matrix_dim=%d scale=%.3f", shape.ranks,
                    test->traffic->dimension, options->matrix_scale);
    else
        text_append(&text, "mode=generated nranks=%d total_bytes=%zu spread=%.3f", shape.ranks,
                    shape.count * shape.element * (size_t)shape.ranks, test->traffic->spread);
    text_append(&text, " time_usec=%.2f\n", result->time_us);
    for (int rank = 0; rank < shape.ranks; rank++) {
        struct layout layout;
        layout_build(&layout, test->collective, &shape, test->type, test->op, rank);
        double algbw =
            (double)max_size(layout.send_bytes, layout.recv_bytes) / result->time_us / 1e3;
        text_append(&text, "#   rank=%d send_bytes=%zu recv_bytes=%zu alg_bw=%.2f bus_bw=%.2f\n",
                    rank, layout.send_bytes, layout.recv_bytes, algbw,
                    algbw * test->collective->bus_factor(shape.ranks));
        layout_free(&layout);
    }
    return text;
}

static void print_row(struct sweep *sweep, const struct test_case *test, const struct row *row,
                      bool first)
{
    const struct options *options = sweep->plan->options;
    struct recorder *recorder = sweep->session->recorder;
    if (!recorder)
        return;
    progress_clear(&sweep->progress);
    recorder_print(recorder, table_row(options, row));
    if (options->json_path)
        nccl_json_row(recorder, options, row, first);
    for (int i = 0; i < 2 && options->alltoallv_summary && test->collective->uses_traffic; i++)
        if (row->cells[i].result)
            recorder_print(recorder, alltoallv_summary(test, options, row->cells[i].result));
}

// Returns the slowest rank's time in the row's first cell.
static double run_row(struct sweep *sweep, struct test_case test, struct totals *totals)
{
    struct measurement cells[2] = {0};
    struct row row = {0};
    struct precision precision = precision_asked(sweep->plan->options);
    sweep->rows_done++;
    progress_show(
        &sweep->progress, sweep->rows_planned ? "%s %s, row %zu of %zu" : "%s %s, row %zu",
        test.collective->name, size_label(test.bytes).text, sweep->rows_done, sweep->rows_planned);
    for (int in_place = 0; in_place < 2; in_place++) {
        if (!plan_has_placement(sweep->plan, in_place))
            continue;
        struct measurement *cell = &cells[in_place];
        test.in_place = in_place;
        if (precision.target > 0)
            measure_precisely(sweep->session, &sweep->comm, &test, &precision, cell);
        else
            measure(sweep->session, &sweep->comm, &test, cell);
        totals->imprecise_cells += cell->overall.interval > precision.target;
        network_add(&sweep->network, sweep->session, &test, cell);
        measurement_record(sweep->session, cell);
        slow_groups_add(&totals->slow_groups, cell);
        row.cells[in_place] = (struct cell){&cell->overall, cell->issue_time_us};
        totals->footer->failed_cells += cell->failed_threads;
        totals->busbw_sum += cell->overall.busbw;
        totals->cells++;
        sweep->moved_data |= cell->moved_data;
    }
    print_row(sweep, &test, &row, totals->rows++ == 0);
    double time_us = cells[!plan_has_placement(sweep->plan, false)].overall.time_max_us;
    measurement_free(&cells[0]);
    measurement_free(&cells[1]);
    return time_us;
}

static bool falls(double smaller_us, double larger_us)
{
    return larger_us < 0.6 * smaller_us && smaller_us - larger_us > SMALLEST_FALL_US;
}

// A size that wrapped around inside a library moves less and so takes less time. So does a size
// after one that was disturbed, which is why both run again, in turn, before anything is said.
static void check_fall(struct sweep *sweep, struct test_case test, const struct reference *before,
                       double time_us, struct footer *footer)
{
    const size_t sizes[2] = {before->bytes, test.bytes};
    double best[2] = {before->time_us, INFINITY};
    test.in_place = !plan_has_placement(sweep->plan, false);
    for (int trial = 0; trial < 8; trial++) {
        if (trial % 2 == 0 && !falls(best[0], time_us))
            return;
        struct measurement again;
        test.bytes = sizes[trial % 2];
        measure(sweep->session, &sweep->comm, &test, &again);
        footer->failed_cells += again.failed_threads;
        best[trial % 2] = fmin(best[trial % 2], again.overall.time_max_us);
        time_us = trial % 2 ? again.overall.time_max_us : time_us;
        measurement_free(&again);
    }
    if (!falls(best[0], time_us))
        return;
    recorder_finding(
        sweep->session->recorder,
        finding_new(FINDING_TIME_FALLS,
                    "%s takes %.1f us at %s but only %.1f us at %s, in 5 trials of 5. "
                    "Either the library picks a poor algorithm for the smaller size, "
                    "or it does not move all of the larger%s",
                    test.collective->name, best[0], size_label(sizes[0]).text, best[1],
                    size_label(sizes[1]).text,
                    sweep->plan->options->loop.checks ? "" : "; run again without -c 0"));
}

static struct error *run_sizes(struct sweep *sweep, struct test_case test, struct totals *totals)
{
    const struct plan *plan = sweep->plan;
    struct reference reference = {0};
    for (test.bytes = plan->min_bytes; test.bytes; test.bytes = plan_next_size(plan, test.bytes)) {
        double time_us = run_row(sweep, test, totals);
        if (test.bytes >= 2 * reference.bytes) {
            if (reference.bytes >= SMALLEST_COMPARED && test.cycle == 0)
                check_fall(sweep, test, &reference, time_us, totals->footer);
            reference = (struct reference){.bytes = test.bytes, .time_us = time_us};
        }
        TRY(recorder_failure(sweep->session->recorder));
    }
    slow_groups_report(&totals->slow_groups, sweep->session);
    return NULL;
}

static void note_blind_check(const struct sweep *sweep, const struct test_case *test)
{
    struct vf_pattern pattern = {.type = test->type, .op = test->op, .ranks = sweep->comm.ranks};
    if (test->collective->reduces && vf_strength_of(&pattern).fresh_bits == 0)
        recorder_finding(sweep->session->recorder,
                         finding_new(FINDING_UNVERIFIABLE,
                                     "%s %s over %d ranks is 0 whatever they send, so a right "
                                     "result proves nothing and #wrong shows N/A",
                                     vf_type_names[test->type], vf_op_names[test->op],
                                     pattern.ranks));
}

static struct error *run_cases(struct sweep *sweep, const struct series *series,
                               struct totals *totals)
{
    uint64_t cycles = (uint64_t)sweep->plan->options->cycles;
    for (struct test_case test = {0};
         series_next(sweep->plan, series, sweep->comm.smallest, &test);) {
        note_blind_check(sweep, &test);
        totals->footer->failed_cells += warm_up_sizes(sweep, test);
        for (test.cycle = 0; cycles == 0 || test.cycle < cycles; test.cycle++)
            TRY(run_sizes(sweep, test, totals));
    }
    return NULL;
}

struct error *sweep_series(struct sweep *sweep, const struct series *series, struct footer *footer)
{
    struct totals totals = {.footer = footer};
    sweep->comm.rate = (struct rate_estimate){0};
    struct error *error = run_cases(sweep, series, &totals);
    slow_groups_free(&totals.slow_groups);
    TRY(error);
    if (totals.imprecise_cells > 0)
        recorder_finding(sweep->session->recorder,
                         finding_new(FINDING_IMPRECISE,
                                     "%zu of %zu figures are not known to within %g%%; their ci%% "
                                     "says how well they are",
                                     totals.imprecise_cells, totals.cells,
                                     sweep->plan->options->precision_percent));
    footer->average_busbw = totals.busbw_sum / (double)totals.cells;
    return NULL;
}
