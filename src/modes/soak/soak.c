#include "modes/soak/soak.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "harness/job_criteria.h"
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
    struct mix mix;
    struct rig rig;
    struct watch *watch;
    struct diagnose diagnose;
    bool can_diagnose;
    struct leader *leader; // in process 0
};

struct error *soak_check(const struct options *options)
{
    if (options->soak.shuffle_every != OPTION_UNSET && options->soak.group_hosts == OPTION_UNSET)
        return fail(CODE_USAGE, "--shuffle draws new groups, so it needs --group-hosts");
    struct mix mix;
    struct error *error = mix_plan(&mix, options, &(struct criteria){0});
    mix_free(&mix);
    return error;
}

static char *describe_mix(const struct mix *mix)
{
    char *text = text_format("# Cycling through");
    for (size_t i = 0; i < mix->count; i++) {
        char *name = load_name(mix, &mix->loads[i]);
        text_append(&text, "%s%s%s%s", i ? "," : "", i % 4 == 0 && i ? "\n#   " : " ", name,
                    mix->loads[i].grows ? " at most" : "");
        free(name);
    }
    text_append(&text, "\n");
    return text;
}

struct error *soak_dry_run(const struct options *options)
{
    struct mix mix;
    const struct criteria none = {0};
    int ranks = dry_run_ranks(options);
    struct error *error = mix_plan(&mix, options, &none);
    if (!error)
        error = mix_list(&mix, &none, NULL, dry_run_on_gpus(options), ranks, ranks);
    if (!error && dry_run_begin(ranks)) {
        char *text = describe_mix(&mix);
        printf("# A soak of %s\n%s", duration_label(options->soak.duration).text, text);
        dry_run_print_memory(&mix.plan, ranks);
        free(text);
    }
    mix_free(&mix);
    return error;
}

static void grow_load(struct soak *soak, size_t index)
{
    struct load *load = &soak->mix.loads[index];
    const struct laps *laps = &soak->rig.laps;
    size_t most = load->step.bytes;
    double long_enough = fmin(LONG_ENOUGH, soak->session->options->soak.window / 20);
    for (size_t bytes = max_size(BULK_BYTES, (size_t)load->ranks * KIB);; bytes *= 2) {
        load_resize(load, min_size(bytes, most));
        rig_run(&soak->rig, index, 3);
        laps_count_in(&load->trials, laps);
        bool is_long = fmin(laps->each[1].slowest, laps->each[2].slowest) >= long_enough;
        group_broadcast(&soak->session->job.world, 0, &is_long, sizeof is_long);
        if (is_long || bytes >= most)
            break;
    }
    load->grows = false;
}

static void print_heading(const struct soak *soak)
{
    const struct session *session = soak->session;
    int ranks = session_total_ranks(session), hosts = session->job.hosts;
    char *text = text_format("# Soaking %d rank%s on %d host%s", ranks, plural((size_t)ranks),
                             hosts, plural((size_t)hosts));
    if (soak->rig.team.groups > 1)
        text_append(&text, " in %d groups", soak->rig.team.groups);
    text_append(&text, " for %s, with every operation verified\n",
                duration_label(session->options->soak.duration).text);
    recorder_print(session->recorder, text);
    recorder_print(session->recorder, describe_mix(&soak->mix));
}

// Until the leader takes over, or the file would say for ever that the soak runs.
static char *end_metrics(void *path, enum code code)
{
    error_free(metrics_write(path, NULL, (struct soak_state){.has_failed = code < CODE_SIGNAL}));
    return NULL;
}

static struct error *prepare(struct soak *soak)
{
    struct session *session = soak->session;
    const struct options *options = session->options;
    const char *metrics_path = session->recorder ? options->soak.metrics_path : NULL;
    TRY(criteria_share(&soak->criteria, session));
    TRY(session_agree(session, mix_plan(&soak->mix, options, &soak->criteria)));
    TRY(session_open(session));
    session_seat(session, 0);
    soak->can_diagnose = options->sweep.gpus == 1 && session->job.hosts > 1;
    if (soak->can_diagnose)
        TRY(diagnose_open(&soak->diagnose, session));
    recorder_print(session->recorder, session_banner(session));
    recorder_begin(session->recorder);
    TRY(rig_start(&soak->rig, session, &soak->mix, &soak->criteria));
    TRY(session_agree(session, metrics_path ? metrics_claim(metrics_path) : NULL));
    if (metrics_path)
        recorder_set_epilogue(session->recorder, end_metrics, (void *)metrics_path);
    session_enter(session, "opening the counters");
    soak->watch = watch_open(session);
    for (size_t i = 0; i < soak->mix.count; i++)
        if (soak->mix.loads[i].grows)
            grow_load(soak, i);
    mix_settle(&soak->mix);
    print_heading(soak);
    return session_agree(session, recorder_failure(session->recorder));
}

static void read_counters(struct soak *soak)
{
    struct movement moved = {0};
    session_enter(soak->session, "reading the counters");
    double seconds = watch_sample(soak->watch, &moved);
    group_combine(&soak->session->job.world, COMBINE_MAX, &seconds, 1);
    if (soak->leader)
        leader_counted(soak->leader, &moved, watch_totals(soak->watch), seconds);
}

static struct error *pause_for(struct soak *soak, enum soak_task task)
{
    rig_close(&soak->rig);
    if (task == TASK_DIAGNOSE)
        TRY(diagnose_run(&soak->diagnose, soak->session));
    if (soak->leader)
        leader_resume(soak->leader, task == TASK_DIAGNOSE ? &soak->diagnose.diagnosis : NULL);
    return rig_reopen(&soak->rig, task == TASK_DRAW);
}

static struct error *follow_orders(struct soak *soak)
{
    for (;;) {
        struct soak_order order = soak->leader ? leader_next(soak->leader) : (struct soak_order){0};
        group_broadcast(&soak->session->job.world, 0, &order, sizeof order);
        if (order.task == TASK_STOP)
            return NULL;
        if (order.task == TASK_COUNTERS) {
            read_counters(soak);
        } else if (order.task == TASK_DRAW || order.task == TASK_DIAGNOSE) {
            TRY(pause_for(soak, order.task));
        } else {
            rig_run(&soak->rig, order.load, order.count);
            if (soak->leader)
                leader_ran(soak->leader, &order, &soak->rig.laps);
        }
    }
}

static struct error *run(struct soak *soak, size_t *faults, size_t *doubts)
{
    const struct session *session = soak->session;
    TRY(prepare(soak));
    if (session->recorder)
        soak->leader = leader_start(session, &soak->mix, &soak->criteria, soak->can_diagnose);
    struct error *error = follow_orders(soak);
    struct error *unwritten = leader_finish(soak->leader, error, faults, doubts);
    TRY(error_first(error, session_agree(session, unwritten)));
    *faults = group_combine_integer(&session->job.world, COMBINE_MAX, *faults);
    *doubts = group_combine_integer(&session->job.world, COMBINE_MAX, *doubts);
    return NULL;
}

struct error *soak_run(struct session *session, size_t *faults, size_t *doubts)
{
    struct soak soak = {.session = session, .diagnose.exclude_file = -1};
    *faults = *doubts = 0;
    struct error *error = run(&soak, faults, doubts);
    watch_close(soak.watch);
    if (soak.rig.session)
        rig_free(&soak.rig);
    diagnose_close(&soak.diagnose);
    mix_free(&soak.mix);
    criteria_free(&soak.criteria);
    return error;
}
