#include "modes/replay/replay.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/progress_line.h"
#include "base/terminal.h"
#include "base/units.h"
#include "harness/plan/dry_run.h"
#include "harness/plan/memory_budget.h"
#include "modes/replay/summary.h"
#include "records/output/replay_text.h"

// The clock stops between parts, so that larger ones gain little but take memory from the job.
#define PREFERRED_HOST_BYTES (64 * MIB)
#define PREFERRED_GPU_BYTES (8 * GIB)
// A long overlap may take this much of what is free, or what its largest call needs.
#define OVERLAP_SHARE 0.5

static struct error *parse(struct workload *workload, char *text, const struct options *options,
                           int ranks)
{
    const struct replay_settings *settings = &options->replay;
    struct workload_params params = {.ranks = ranks,
                                     .tp = settings->tp > 0 ? (int)settings->tp : 0,
                                     .ep = settings->ep > 0 ? (int)settings->ep : 0,
                                     .pp = settings->pp > 0 ? (int)settings->pp : 0,
                                     .rescale = settings->rescale,
                                     .pipeline = settings->pipeline,
                                     .size_scale = settings->size_scale};
    return workload_parse(workload, text, options->operands.words[0], &params);
}

// Training moves bfloat16. With a library for hosts, the same bytes go as floats, which all
// libraries reduce.
static enum vf_type type_for(const struct options *options, bool needs_gpu)
{
    if (options->replay.type != OPTION_UNSET)
        return (enum vf_type)options->replay.type;
    return needs_gpu ? VF_BFLOAT16 : VF_FLOAT;
}

static void print_memory_range(const struct schedule *schedule)
{
    if (schedule->library_bytes)
        say(stdout, "# The library may take %s more for its own copies\n",
            size_label(schedule->library_bytes).text);
    if (schedule->min_bytes < schedule_buffer_bytes(schedule))
        say(stdout,
            "# With less memory the buffers shrink, down to %s, and fewer calls may overlap\n",
            size_label(schedule->min_bytes).text);
}

static struct error *print_dry_run(const struct workload *workload, const struct options *options)
{
    const struct backend_entry *backend = options_backend(options);
    bool needs_gpu = backend->needed_memory, on_gpus = dry_run_on_gpus(options);
    enum overlap_reach reach = backend->built ? overlap_reach_of(backend->built) : OVERLAPS_ALL;
    struct schedule schedule = schedule_new(workload, type_for(options, needs_gpu), reach);
    struct schedule_limits limits = {
        .budget = SIZE_MAX,
        .room = SIZE_MAX,
        .preferred = on_gpus ? PREFERRED_GPU_BYTES : PREFERRED_HOST_BYTES,
        .size_scale = options->replay.size_scale,
        .in_host_memory = !on_gpus,
        .symmetric = needs_gpu && options->registration == REGISTER_WINDOWS};
    struct error *error = schedule_cut(&schedule, &limits, options->operands.words[0]);
    if (!error && dry_run_begin(workload->grid.ranks)) {
        struct replay_timings timings = timings_new(&schedule);
        struct replay_plan plan =
            summary_plan(&schedule, options->operands.words[0], !options->replay.no_compute);
        struct replay_record outcome = summary_outcome(&timings, NULL);
        char *texts[] = {replay_plan_text(&plan, "# "), replay_outcome_text(&outcome, "# ")};
        say(stdout, "%s", texts[0]);
        print_memory_range(&schedule);
        say(stdout, "#\n%s", texts[1]);
        free(texts[0]);
        free(texts[1]);
        record_free(&replay_type, &outcome);
        record_free(&replay_plan_type, &plan);
        timings_free(&timings);
    }
    schedule_free(&schedule);
    return error;
}

struct error *replay_dry_run(const struct options *options)
{
    bool knows_ranks = options->dry_ranks != OPTION_UNSET || launcher_detect().name;
    char *text;
    TRY(file_read_text(options->operands.words[0], WORKLOAD_MAX_FILE, &text));
    struct workload workload;
    struct error *error = parse(&workload, text, options, knows_ranks ? dry_run_ranks(options) : 0);
    if (!error)
        error = print_dry_run(&workload, options);
    workload_free(&workload);
    return error;
}

// The first action that the back end cannot do with this type; NULL if there is none.
static const struct action *find_unsupported(const struct workload *workload,
                                             const struct session *session, enum vf_type type,
                                             const char **reason)
{
    for (const struct action *action = workload->actions;
         action < workload->actions + workload->count; action++) {
        if (!action->collective)
            continue;
        struct endpoint endpoint = {.ranks = grid_group_size(&workload->grid, action->group),
                                    .device = &session->ranks->device};
        enum vf_op op = action->collective->reduces ? VF_SUM : VF_COPY;
        *reason = session->backend->unsupported(&endpoint, action->collective->primitive, type, op);
        if (!*reason &&
            vf_strength_of(&(struct vf_pattern){.type = type, .op = op, .ranks = endpoint.ranks})
                    .fresh_bits == 0)
            *reason = "its result could not be verified";
        if (*reason)
            return action;
    }
    return NULL;
}

static struct error *make_schedule(struct schedule *schedule, const struct workload *workload,
                                   const struct session *session)
{
    const struct options *options = session->options;
    const char *path = options->operands.words[0], *reason;
    bool on_host = !session->memory->on_gpu;
    enum vf_type type = type_for(options, session->backend->needs_gpu);
    *schedule = schedule_new(workload, type, overlap_reach_of(session->backend));
    const struct action *lacking = find_unsupported(workload, session, type, &reason);
    size_t budget = 0;
    TRY(session_agree(session, lacking ? fail(CODE_UNSUPPORTED, "%s:%d: cannot run %s of %s: %s",
                                              path, lacking->line, lacking->collective->name,
                                              vf_type_names[type], reason)
                                       : NULL));
    TRY(budget_agree(session, &budget));
    struct schedule_limits limits = {
        .budget = budget,
        .room = (size_t)(OVERLAP_SHARE * (double)budget),
        .preferred = on_host ? PREFERRED_HOST_BYTES : PREFERRED_GPU_BYTES,
        .size_scale = options->replay.size_scale,
        .in_host_memory = on_host,
        .symmetric = session->settings.registration == REGISTER_WINDOWS};
    return error_agreed(schedule_cut(schedule, &limits, path));
}

// Returns the step's seconds: for each part, those of the rank that took longest.
static double run_step(struct replay_comms *replay_comms, struct replay_timings *timings,
                       struct progress *progress)
{
    const struct schedule *schedule = replay_comms->schedule;
    size_t count = schedule->workload->count, part = 0;
    double *parts = NEW(double, schedule->parts), seconds = 0;
    for (size_t first = 0, i = 0; i < count; i++) {
        struct test_case *test = &replay_comms->items[i].test;
        test->cycle = timings->verified_steps * count + i;
        test->earlier = timings->verified_steps;
        if (!schedule->entries[i].ends_part)
            continue;
        progress_show(progress, "step %zu, %zu%%", (size_t)timings->verified_steps + 1,
                      100 * first / count);
        parts[part++] =
            sequence_run(replay_comms->session, &replay_comms->items[first], i + 1 - first);
        first = i + 1;
    }
    progress_clear(progress);
    group_combine(&replay_comms->session->job.world, COMBINE_MAX, parts, schedule->parts);
    for (size_t i = 0; i < schedule->parts; i++)
        seconds += parts[i];
    for (size_t i = 0; i < count; i++)
        timings->wrong[i] += replay_comms->items[i].wrong;
    timings->verified_steps++;
    free(parts);
    return seconds;
}

static void report_step(const struct session *session, const struct replay_timings *timings,
                        double seconds)
{
    double exposed = fmax(seconds - timings->compute_seconds, 0);
    struct step_record step = {timings->step_count, 1e6 * seconds, 1e6 * exposed};
    recorder_write(session->recorder, record_to_json(&step_type, &step));
    recorder_print(session->recorder,
                   text_format("  step %zu: %s, of which exposed: %s\n", timings->step_count,
                               duration_label(seconds).text, duration_label(exposed).text));
}

static struct error *run_steps(struct replay_comms *replay_comms, struct replay_timings *timings)
{
    const struct session *session = replay_comms->session;
    const struct replay_settings *settings = &session->options->replay;
    struct progress progress =
        progress_start(session->recorder != NULL, session->job.launcher.name != NULL);
    timings->compute_seconds =
        settings->no_compute ? 0 : workload_compute_seconds(timings->schedule->workload);
    // The library connects in the first step, so that one is never timed.
    for (int64_t step = settings->warm_ups ? -settings->warm_ups : -1; step < settings->steps;
         step++) {
        double seconds = run_step(replay_comms, timings, &progress);
        if (step >= 0) {
            timings_add_step(timings, replay_comms, seconds);
            report_step(session, timings, seconds);
        }
        TRY(session_agree(session, recorder_failure(session->recorder)));
    }
    timings_close(timings, replay_comms);
    if (!session->recorder)
        return NULL;
    summary_write_results(timings, session->recorder);
    struct replay_record outcome = summary_outcome(timings, &session->job);
    recorder_print(session->recorder, text_format("#\n"));
    recorder_print(session->recorder, without_controls(replay_outcome_text(&outcome, "# ")));
    recorder_write(session->recorder, record_to_json(&replay_type, &outcome));
    record_free(&replay_type, &outcome);
    return NULL;
}

static void announce(const struct session *session, const struct schedule *schedule)
{
    const struct options *options = session->options;
    if (!session->recorder)
        return;
    struct replay_plan *plan = NEW(struct replay_plan, 1);
    *plan = summary_plan(schedule, options->operands.words[0], !options->replay.no_compute);
    recorder_print(session->recorder, session_banner(session));
    recorder_print(session->recorder, without_controls(replay_plan_text(plan, "# ")));
    recorder_lock_run(session->recorder)->workload = plan;
    recorder_unlock_run(session->recorder);
    recorder_begin(session->recorder);
}

static struct error *run_schedule(struct session *session, const struct schedule *schedule)
{
    announce(session, schedule);
    struct replay_comms replay_comms;
    struct replay_timings timings = timings_new(schedule);
    struct error *error =
        replay_comms_open(&replay_comms, session, schedule, !session->options->replay.no_compute);
    if (!error)
        error = run_steps(&replay_comms, &timings);
    error = comms_close(session, error);
    replay_comms_free(&replay_comms);
    timings_free(&timings);
    return error;
}

struct error *replay_run(struct session *session)
{
    const struct options *options = session->options;
    char *text;
    TRY(session_read_text(session, options->operands.words[0], WORKLOAD_MAX_FILE, &text));
    struct workload workload;
    struct schedule schedule = {0};
    struct error *error =
        session_agree(session, parse(&workload, text, options, session_total_ranks(session)));
    if (!error)
        error = session_open(session);
    if (!error) {
        session_describe_ranks(session, 0);
        error = make_schedule(&schedule, &workload, session);
    }
    if (!error)
        error = run_schedule(session, &schedule);
    schedule_free(&schedule);
    workload_free(&workload);
    return error;
}
