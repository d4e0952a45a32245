// A sweep from its header to its verdict.
#include "modes/sweep/sweep.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "harness/plan/fit_to_job.h"
#include "job/gather_unique.h"
#include "modes/sweep/nccl_json.h"
#include "probe/memory.h"
#include "probe/variables.h"

// For -M: the most that free memory has dropped on any device since the last call.
static double memory_taken(const struct session *session, size_t *free_before)
{
    double taken = 0;
    if (!session->options->report_memory)
        return 0;
    group_barrier(&session->job.world);
    for (int i = 0; i < session->rank_count; i++) {
        // The host's free memory also moves with every other process, so count this one's own.
        size_t free_now = LARGEST_SIZE - probe_resident_memory();
        if (session->memory->on_gpu)
            error_free(session->memory->available(&session->ranks[i].device, &free_now));
        taken = fmax(taken, (double)free_before[i] - (double)free_now);
        free_before[i] = free_now;
    }
    group_combine(&session->job.world, COMBINE_MAX, &taken, 1);
    return taken;
}

static void print_header(const struct session *session, const char *program)
{
    const struct options *options = session->options;
    struct recorder *recorder = session->recorder;
    size_t rank_infos = (size_t)session_total_ranks(session);
    if (!recorder)
        return;
    recorder_print(recorder, session_banner(session));
    if (program)
        recorder_print(recorder, text_format("# Collective test starting: %s\n", program));
    recorder_print(recorder, table_settings(options, session->memory->on_gpu));
    recorder_print(recorder, table_ranks(session->rank_infos, rank_infos));
    if (!options->json_path)
        return;
    char **variables = variables_public_entries();
    nccl_json_begin(recorder, &(struct nccl_json_head){options->arguments, (const char **)variables,
                                                       session->library.version_code, options,
                                                       session->rank_infos, rank_infos});
    for (char **entry = variables; *entry; entry++)
        free(*entry);
    free(variables);
}

// Where the back end has picked a NIC for each rank.
static void print_ports(const struct session *session, const struct comm *comm)
{
    const char *port = comm->all.each->port;
    if (!*port)
        return;
    struct unique_texts unique = gather_unique(&session->job.world, &port, 1);
    for (size_t i = 0; i < unique.count; i++) {
        const struct unique_text *entry = &unique.entries[i];
        char *who = job_name_processes(&session->job, entry->processes, entry->count);
        recorder_print(session->recorder, text_format("# Port %s: %s\n", entry->text, who));
        free(who);
    }
    unique_texts_free(&unique);
}

static size_t count_rows(const struct sweep *sweep)
{
    const struct plan *plan = sweep->plan;
    size_t passes = 0;
    for (int i = 0; i < plan->series_count; i++)
        for (struct test_case test = {0};
             series_next(plan, &plan->series[i], sweep->comm.smallest, &test);)
            passes++;
    return multiply_sizes(passes * (size_t)plan->options->cycles, plan_size_count(plan));
}

// NCCL also keeps harmless warnings there, so the text is shown only where it may explain a
// failure.
static const char *last_error(const struct sweep *sweep)
{
    const struct backend *backend = sweep->session->backend;
    bool failed = sweep->wrong_data || sweep->too_slow;
    return failed && backend->last_error ? backend->last_error() : "";
}

// Process 0's average decides, since it is the one that the footer shows.
static void judge_average(struct sweep *sweep, const char *name, struct footer *footer)
{
    const struct session *session = sweep->session;
    double minimum = session->options->min_busbw;
    footer->has_minimum = minimum > 0;
    if (!footer->has_minimum)
        return;
    footer->below_minimum = !(footer->average_busbw >= 0.9 * minimum);
    group_broadcast(&session->job.world, 0, &footer->below_minimum, sizeof footer->below_minimum);
    sweep->too_slow |= footer->below_minimum;
    if (footer->below_minimum)
        recorder_store(session->recorder,
                       finding_new(FINDING_BELOW_THRESHOLD,
                                   "%s averages %g GB/s, below 0.9 x NCCL_TESTS_MIN_BW=%g", name,
                                   footer->average_busbw, minimum));
}

static const char *name_of(const struct sweep *sweep, const struct series *series)
{
    return sweep->program ? sweep->program : series->collective->name;
}

static struct error *run_collective(struct sweep *sweep, const struct series *series)
{
    const struct session *session = sweep->session;
    const char *name = name_of(sweep, series);
    if (!sweep->program)
        recorder_print(session->recorder, text_format("#\n# Collective test starting: %s\n", name));
    recorder_print(session->recorder, table_heading(session->options));
    sweep->footer = (struct footer){0};
    sweep->moved_data = false;
    sweep->comm.ops = sweep->comm.verified_ops = 0;
    TRY(sweep_series(sweep, series, &sweep->footer));
    sweep->footer.ops = sweep->comm.ops;
    sweep->footer.verified_ops = sweep->comm.verified_ops;
    sweep->footer.could_verify_more =
        session->options->verify != VERIFY_ALL && session->options->loop.checks > 0;
    if (!group_combine_integer(&session->job.world, COMBINE_MAX, sweep->moved_data)) {
        struct finding finding = finding_new(
            FINDING_NO_DATA, "%s sent nothing to another rank: its blocks round down to 0 bytes",
            series->collective->name);
        if (sweep->program) // scripts run the _perf names so on purpose, as a load
            finding.severity = SEVERITY_WARNING;
        recorder_finding(session->recorder, finding);
    }
    judge_average(sweep, name, &sweep->footer);
    if (!sweep->program)
        recorder_print(session->recorder, network_summary(&sweep->network));
    sweep->wrong_data |= sweep->footer.failed_cells > 0;
    return NULL;
}

static void print_footer(const struct sweep *sweep, const struct series *series)
{
    struct recorder *recorder = sweep->session->recorder;
    char *text = table_footer(&sweep->footer);
    text_append(&text, "# Collective test concluded: %s\n", name_of(sweep, series));
    recorder_print(recorder, text);
    if (sweep->session->options->json_path)
        nccl_json_end(recorder, &sweep->footer, last_error(sweep));
}

static void print_closing(const struct sweep *sweep)
{
    const struct session *session = sweep->session;
    print_footer(sweep, &sweep->plan->series[sweep->plan->series_count - 1]);
    if (session->options->report_memory)
        recorder_print(session->recorder, table_memory(&sweep->memory_use));
    const char *left = last_error(sweep);
    recorder_print(session->recorder, text_format(*left ? "#\n# error: %s\n" : "#\n%s\n", left));
}

static struct error *size_buffers(void *context, size_t *needs)
{
    struct sweep *sweep = context;
    print_ports(sweep->session, &sweep->comm);
    sweep->memory_use.initialization = memory_taken(sweep->session, sweep->free_memory);
    return fit_memory(sweep->plan, sweep->session, needs);
}

// Leaves the last footer unprinted.
static struct error *run_plan(struct sweep *sweep)
{
    struct session *session = sweep->session;
    struct plan *plan = sweep->plan;
    struct memory_use *use = &sweep->memory_use;
    use->kind = session->memory->on_gpu ? "GPU" : "CPU";
    memory_taken(session, sweep->free_memory);
    TRY(comms_start(session, size_buffers, sweep));
    use->buffers = memory_taken(session, sweep->free_memory);

    sweep->rows_planned = count_rows(sweep);
    sweep->progress = progress_start(session->recorder != NULL, session->job.launcher.name != NULL);
    sweep->network = network_start(session);
    for (int i = 0; i < plan->series_count; i++) {
        if (i > 0)
            print_footer(sweep, &plan->series[i - 1]);
        TRY(run_collective(sweep, &plan->series[i]));
    }
    use->collectives = memory_taken(session, sweep->free_memory);
    char *path = path_finish(session, &sweep->network.watch);
    if (sweep->program)
        free(path);
    else
        recorder_print(session->recorder, path);
    return NULL;
}

// What fails a run of nccl-tests, and so one under a _perf name.
static struct error *footer_failure(const struct sweep *sweep)
{
    const struct session *session = sweep->session;
    // A process that saw wrong data fails the job even if the counts were lost on their way.
    bool wrong = group_combine_integer(&session->job.world, COMBINE_MAX, sweep->wrong_data);
    struct error *error = NULL;
    if (wrong || sweep->wrong_data)
        error = fail(CODE_FAILED, "wrong data; the wrong_data lines say where");
    else if (sweep->too_slow)
        error = fail(CODE_FAILED, "the average busbw is below 0.9 x NCCL_TESTS_MIN_BW");
    if (error)
        error->agreed = wrong || !sweep->wrong_data;
    return error;
}

static struct error *prepare(struct sweep *sweep)
{
    struct session *session = sweep->session;
    if (session_total_ranks(session) > 1)
        session_note(session, FINDING_SINGLE_RANK,
                     sweep->comm.ranks == 1 ? "are each alone in a group, so nothing was "
                                              "communicated there and no link is measured"
                                            : NULL);
    TRY(fit_ranks(sweep->plan, session, &sweep->comm));
    TRY(fit_backend(sweep->plan, session, &sweep->comm));
    print_header(session, sweep->program);
    recorder_begin(session->recorder);
    return session_agree(session, recorder_failure(session->recorder));
}

struct error *sweep_run(struct session *session, struct plan *plan, const char *program)
{
    struct sweep sweep = {.session = session, .plan = plan, .program = program};
    int colour;
    TRY(options_colour(session->options, session->job.world.index, &colour));
    bool ring_only =
        plan->series_count == 1 && plan->series->collective->primitive == PRIMITIVE_SENDRECV;
    comm_form(session, &sweep.comm, colour, ring_only ? PATTERN_RING : PATTERN_ANY);
    session_describe_ranks(session, colour);

    sweep.free_memory = NEW(size_t, session->rank_count);
    struct error *error = prepare(&sweep);
    if (!error)
        error = run_plan(&sweep);
    free(sweep.free_memory);
    network_free(&sweep.network);
    // Scripts take the footer for a pass, so it waits until the communicators have closed.
    TRY(comms_close(session, error));
    TRY(session_agree(session, NULL));
    error = footer_failure(&sweep);
    print_closing(&sweep);
    return error;
}
