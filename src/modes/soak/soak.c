#include "modes/soak/soak.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"
#include "harness/job_criteria.h"
#include "harness/measure/size_search.h"
#include "harness/network/network.h"
#include "harness/plan/dry_run.h"
#include "modes/diagnose/diagnose.h"
#include "modes/soak/prometheus.h"
#include "modes/soak/scheduler.h"
#include "modes/soak/soak_comms.h"

// A large load dwarfs the barriers around it, and still fits into a window several times.
#define LONG_ENOUGH 0.05 // seconds

struct soak {
    struct session *session;
    struct criteria criteria;
    struct load_set load_set;
    struct soak_comms comms;
    struct counter_monitor *counters;
    struct diagnose diagnose;
    bool can_diagnose;
    size_t growing;              // the load whose size is being found
    double grown_seconds;        // of its last size; or 0
    struct scheduler *scheduler; // in process 0
};

struct error *soak_check(const struct options *options)
{
    if (options->soak.shuffle_every != OPTION_UNSET && options->soak.group_hosts == OPTION_UNSET)
        return fail(CODE_USAGE, "--shuffle draws new groups, so it needs --group-hosts");
    struct load_set load_set;
    struct error *error = load_set_plan(&load_set, options, &(struct criteria){0});
    load_set_free(&load_set);
    return error;
}

static char *describe_loads(const struct load_set *load_set)
{
    char *text = text_format("# Cycling through");
    for (size_t i = 0; i < load_set->count; i++) {
        char *name = load_name(load_set, &load_set->loads[i]);
        text_append(&text, "%s%s%s%s", i ? "," : "", i % 4 == 0 && i ? "\n#   " : " ", name,
                    load_set->loads[i].grows ? " at most" : "");
        free(name);
    }
    text_append(&text, "\n");
    return text;
}

static struct error *print_dry_run(struct options options, int backend,
                                   const struct criteria *criteria, bool is_first)
{
    struct load_set load_set;
    options.backend = backend;
    int ranks = dry_run_ranks(&options);
    bool on_gpus = dry_run_on_gpus(&options);
    struct error *error = load_set_plan(&load_set, &options, criteria);
    if (!error)
        error = load_set_list(&load_set, criteria, backends[backend].built, on_gpus, ranks, ranks);
    if (!error && (is_first ? dry_run_begin(ranks) : launcher_detect().rank <= 0)) {
        char *text = describe_loads(&load_set);
        printf("#\n# A soak of %s on %s, in %s memory\n%s",
               duration_label(options.soak.duration).text, backends[backend].title,
               on_gpus ? "GPU" : "host", text);
        dry_run_print_memory(&load_set.plan, ranks);
        free(text);
    }
    load_set_free(&load_set);
    return error;
}

static struct error *read_criteria(struct criteria *criteria, const char *path)
{
    char *text;
    TRY(file_read_text(path, CRITERIA_MAX_FILE, &text));
    struct error *error = criteria_parse(criteria, text);
    free(text);
    return error_context(error, "%s", path);
}

// Without --backend the job's hosts decide, so it shows each back end that they may get.
struct error *soak_dry_run(const struct options *options)
{
    struct criteria criteria = {0};
    struct error *error =
        options->criteria_path ? read_criteria(&criteria, options->criteria_path) : NULL;
    bool is_given = options->backend != OPTION_UNSET;
    for (int first = is_given ? (int)options->backend : 0, id = first; !error; id++) {
        error = print_dry_run(*options, id, &criteria, id == first);
        if (is_given || !backends[id].needed_memory)
            break;
    }
    criteria_free(&criteria);
    return error;
}

static bool takes_long_enough(void *context, size_t bytes)
{
    struct soak *soak = context;
    struct load *load = &soak->load_set.loads[soak->growing];
    const struct op_samples *samples = &soak->comms.samples;
    load->smaller.size = load->size;
    load->smaller.seconds = soak->grown_seconds;
    load_resize(load, bytes);
    soak_comms_run(&soak->comms, soak->growing, 3);
    op_samples_count_in(&load->trials, samples);
    soak->grown_seconds = fmin(samples->each[1].slowest, samples->each[2].slowest);
    bool is_long =
        soak->grown_seconds >= fmin(LONG_ENOUGH, soak->session->options->soak.window / 20);
    group_broadcast(&soak->session->job.world, 0, &is_long, sizeof is_long);
    return is_long;
}

static void grow_load(struct soak *soak, size_t index)
{
    struct load *load = &soak->load_set.loads[index];
    soak->growing = index;
    soak->grown_seconds = 0;
    find_size(max_size(BULK_BYTES, (size_t)load->ranks * KIB), load->test.bytes, takes_long_enough,
              soak);
    load->grows = false;
}

static void print_heading(const struct soak *soak)
{
    const struct session *session = soak->session;
    int ranks = session_total_ranks(session), hosts = session->job.hosts;
    char *text = text_format("# Soaking %d rank%s on %d host%s", ranks, plural((size_t)ranks),
                             hosts, plural((size_t)hosts));
    if (soak->comms.comm.groups > 1)
        text_append(&text, " in %d groups", soak->comms.comm.groups);
    text_append(&text, " for %s, with every operation verified\n",
                duration_label(session->options->soak.duration).text);
    recorder_print(session->recorder, text);
    recorder_print(session->recorder, describe_loads(&soak->load_set));
}

// Until the scheduler takes over, or the file would say for ever that the soak runs.
static char *end_metrics(void *context, enum code code)
{
    const struct session *session = context;
    error_free(prometheus_write(session->options->soak.prometheus_path, NULL, false,
                                recorder_verdict(session->recorder, code).status));
    return NULL;
}

// The scheduler's last metrics stand, unless the teardown after them hangs or fails.
static char *correct_metrics(void *context, enum code code)
{
    bool is_verdict = code == CODE_PASSED || code == CODE_FAILED || code == CODE_INCONCLUSIVE;
    return is_verdict ? NULL : end_metrics(context, code);
}

static struct error *prepare(struct soak *soak)
{
    struct session *session = soak->session;
    const struct options *options = session->options;
    const char *prometheus_path = session->recorder ? options->soak.prometheus_path : NULL;
    TRY(criteria_share(&soak->criteria, session));
    TRY(session_agree(session, load_set_plan(&soak->load_set, options, &soak->criteria)));
    TRY(session_open(session));
    session_describe_ranks(session, 0);
    soak->can_diagnose = options->gpus == 1 && session->job.hosts > 1;
    if (soak->can_diagnose)
        TRY(diagnose_open(&soak->diagnose, session));
    soak->diagnose.only_locates = true;
    recorder_print(session->recorder, session_banner(session));
    recorder_begin(session->recorder);
    TRY(soak_comms_start(&soak->comms, session, &soak->load_set, &soak->criteria));
    TRY(session_agree(session, prometheus_path ? prometheus_claim(prometheus_path) : NULL));
    if (prometheus_path)
        recorder_set_epilogue(session->recorder, end_metrics, session);
    session_enter(session, "opening the counters");
    soak->counters = counter_monitor_open(session, &soak->criteria);
    for (size_t i = 0; i < soak->load_set.count; i++)
        if (soak->load_set.loads[i].grows)
            grow_load(soak, i);
    load_set_settle(&soak->load_set);
    print_heading(soak);
    return session_agree(session, recorder_failure(session->recorder));
}

static void read_counters(struct soak *soak)
{
    struct counter_deltas deltas = {0};
    session_enter(soak->session, "reading the counters");
    double seconds = counter_monitor_sample(soak->counters, &deltas);
    group_combine(&soak->session->job.world, COMBINE_MAX, &seconds, 1);
    if (soak->scheduler)
        scheduler_counted(soak->scheduler, &deltas, counter_monitor_totals(soak->counters),
                          seconds);
}

static struct error *pause_for(struct soak *soak, const struct soak_request *request)
{
    enum soak_task task = request->task;
    TRY(comms_close(soak->session, NULL));
    if (task == TASK_DIAGNOSE)
        TRY(diagnose_run(&soak->diagnose, soak->session));
    if (soak->scheduler)
        scheduler_resume(soak->scheduler, task == TASK_DIAGNOSE ? &soak->diagnose.diagnosis : NULL);
    if (task == TASK_DRAW)
        soak->comms.draw = request->draw;
    return soak_comms_reopen(&soak->comms);
}

static struct error *serve_requests(struct soak *soak)
{
    for (;;) {
        struct soak_request request =
            soak->scheduler ? scheduler_next(soak->scheduler) : (struct soak_request){0};
        group_broadcast(&soak->session->job.world, 0, &request, sizeof request);
        if (request.task == TASK_STOP)
            return NULL;
        if (request.task == TASK_COUNTERS) {
            read_counters(soak);
        } else if (request.task == TASK_DRAW || request.task == TASK_DIAGNOSE) {
            TRY(pause_for(soak, &request));
        } else {
            soak_comms_run(&soak->comms, request.load, request.count);
            if (soak->scheduler)
                scheduler_ran(soak->scheduler, &request, &soak->comms.samples);
        }
    }
}

static double run_clock(const void *recorder)
{
    return recorder_time(recorder);
}

// Random groups cross more uplinks than the rings that the ceiling has in mind.
static void find_ceilings(struct soak *soak)
{
    int *groups = soak_comms_groups(&soak->comms);
    for (size_t i = 0; i < soak->load_set.count; i++) {
        struct load *load = &soak->load_set.loads[i];
        if (!load->sets_level)
            continue;
        load->ceiling = network_ceiling(soak->session, groups, &load->test);
        load->fills_nics = soak->comms.comm.groups == 1 &&
                           network_fills_nics(soak->session, load->test.collective);
    }
    free(groups);
}

static struct error *run(struct soak *soak)
{
    const struct session *session = soak->session;
    TRY(prepare(soak));
    if (session->recorder) {
        find_ceilings(soak);
        soak->scheduler =
            scheduler_start(&(struct soak_setup){session, &soak->load_set, &soak->criteria,
                                                 soak->can_diagnose, run_clock, session->recorder});
    }
    struct error *error = serve_requests(soak);
    struct error *unwritten = scheduler_finish(soak->scheduler, error);
    if (!error && session->options->soak.prometheus_path)
        recorder_set_epilogue(session->recorder, correct_metrics, soak->session);
    return error_first(error, session_agree(session, unwritten));
}

struct error *soak_run(struct session *session)
{
    struct soak soak = {.session = session, .diagnose.exclude_file = -1};
    struct error *error = comms_close(session, run(&soak));
    counter_monitor_close(soak.counters);
    if (soak.comms.session)
        soak_comms_free(&soak.comms);
    diagnose_close(&soak.diagnose);
    load_set_free(&soak.load_set);
    criteria_free(&soak.criteria);
    return error;
}
