// Soak's own scheduler, timeline and checks, with a model in place of the ranks and the clock.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "modes/soak/scheduler.h"
#include "modes/soak/soak_comms.h"
#include "modes/soak/summary.h"
#include "tests/scorecard/scorecard.h"
#include "tests/scorecard/soak_model.h"

struct modelled_soak {
    struct soak_model model;
    struct session session;
    struct scheduler *scheduler;
    FILE *output;             // what it prints
    struct diagnosis located; // the faults of all diagnoses
    bool began_in_pause;      // the late fault
};

static double fabric_clock(const void *fabric)
{
    return ((const struct fabric *)fabric)->now;
}

static struct job job_of(const struct fabric *fabric)
{
    int hosts = fabric->cluster.host_count;
    struct job job = {.world.size = hosts,
                      .processes = NEW(struct process, hosts),
                      .hosts = hosts,
                      .ranks_per_process = fabric->rails};
    for (int host = 0; host < hosts; host++) {
        job.processes[host].host = host;
        snprintf(job.processes[host].host_name, sizeof job.processes->host_name, "%s",
                 fabric->cluster.hosts[host].name);
    }
    return job;
}

static void run_step(struct modelled_soak *soak, const struct soak_request *request)
{
    struct op_sample each[MAX_OP_SAMPLES];
    for (size_t i = 0; i < request->count; i++)
        each[i] = soak_model_run(&soak->model, request->load);
    scheduler_ran(soak->scheduler, request,
                  &(struct op_samples){each, request->count, request->count, 0});
}

static void run_diagnosis(struct modelled_soak *soak)
{
    struct fabric *fabric = soak->model.fabric;
    double began = fabric->now;
    struct diagnosis diagnosis = diagnose_fabric(fabric);
    soak->began_in_pause |= began <= soak->model.start && soak->model.start < fabric->now;
    scheduler_resume(soak->scheduler, &diagnosis);
    for (size_t i = 0; i < diagnosis.count; i++) {
        struct finding copy = diagnosis.findings[i];
        if (copy.severity != SEVERITY_FAULT)
            continue;
        copy.message = text_copy(copy.message);
        json_incref(copy.evidence);
        diagnosis_add(&soak->located, copy);
    }
    for (int host = 0; host < fabric->cluster.host_count; host++)
        soak->located.bad_hosts[host] |= diagnosis.bad_hosts[host];
    diagnosis_free(&diagnosis);
}

static void serve_requests(struct modelled_soak *soak)
{
    for (struct soak_request request;
         (request = scheduler_next(soak->scheduler)).task != TASK_STOP;) {
        if (request.task == TASK_COUNTERS) {
            scheduler_counted(soak->scheduler, &(struct counter_deltas){0},
                              (struct counter_totals){0}, 0);
        } else if (request.task == TASK_DIAGNOSE) {
            run_diagnosis(soak);
        } else if (request.task == TASK_DRAW) {
            soak_model_form_groups(&soak->model, request.draw);
            soak->model.fabric->now += 0.5;
            scheduler_resume(soak->scheduler, NULL);
        } else {
            run_step(soak, &request);
        }
    }
}

static const char *limit_of(const struct modelled_soak *soak)
{
    const struct soak_model *model = &soak->model;
    if (model->fault == SOAK_OUTAGE && soak->began_in_pause)
        return "one outage, in a diagnosis";
    const struct fabric *fabric = model->fabric;
    if (model->fault == SOAK_OUTAGE || model->fault == SOAK_SLOW_DOWN)
        return model->fault == SOAK_OUTAGE ? "one outage" : "all hosts slow down";
    for (int i = 0; i < fabric->fault_count; i++)
        if (fabric->faults[i].timing == TIMING_STEADY && fabric->cluster.hosts->link_rate == 0)
            return "always slow, no link rate";
    return NULL;
}

static struct answer answer_so_far(const struct modelled_soak *soak)
{
    const struct soak_model *model = &soak->model;
    const struct timeline *timeline = scheduler_timeline(soak->scheduler);
    struct answer answer = answer_of(model->fabric, &soak->located);
    answer.limit = limit_of(soak);
    answer.must_not_pass =
        (model->fault == SOAK_OUTAGE && !soak->began_in_pause) || model->fault == SOAK_SLOW_DOWN;

    char *about = soak_model_describe(model);
    text_append(&answer.findings, "    %s; %d diagnoses, goodput %.0f%%\n", about,
                (int)timeline->diagnoses, 100 * timeline_goodput(timeline));
    free(about);
    struct checks checks = soak_checks(timeline, true);
    for (const struct check *check = checks.each; check < checks.each + checks.count; check++)
        if (check->outcome >= OUTCOME_INCONCLUSIVE)
            text_append(&answer.findings, "    %s %s: %s\n", outcome_names[check->outcome],
                        check->name, check->detail);
    checks_free(&checks);
    return answer;
}

// The ranks to which it puts down its lost time, as the user reads them.
static void add_named_ranks(const struct modelled_soak *soak, struct answer *answer)
{
    static const char words[] = "spent waiting for rank ";
    bool is_delayed = soak->model.fault == SOAK_DELAYS, is_named = false;
    char *line = NULL;
    size_t room = 0;
    rewind(soak->output);
    while (getline(&line, &room, soak->output) > 0) {
        const char *at = strstr(line, words);
        if (!at)
            continue;
        is_named = true;
        answer->false_blame |=
            !is_delayed || strtol(at + strlen(words), NULL, 10) != soak->model.late_rank;
    }
    free(line);
    answer->exact &= !answer->false_blame && is_named == is_delayed;
}

static struct answer run_soak(struct modelled_soak *soak)
{
    struct criteria none = {0};
    soak->scheduler = scheduler_start(&(struct soak_setup){
        &soak->session, &soak->model.load_set, &none, true, fabric_clock, soak->model.fabric});
    serve_requests(soak);
    struct answer answer = answer_so_far(soak);
    error_free(scheduler_finish(soak->scheduler, NULL));
    add_named_ranks(soak, &answer);
    enum status status = recorder_verdict(soak->session.recorder, CODE_PASSED).status;
    answer.failed = status == STATUS_FAIL;
    answer.inconclusive = status == STATUS_INCONCLUSIVE;
    answer.exact &= status == (soak->model.fault == SOAK_HEALTHY ? STATUS_PASS : STATUS_FAIL);
    return answer;
}

struct answer score_soak(struct fabric *fabric, bool faulty)
{
    static const struct backend backend = {.name = "model"};
    struct modelled_soak soak = {.located.bad_hosts = NEW(bool, fabric->cluster.host_count)};
    soak_model_draw(&soak.model, fabric);
    if (faulty)
        soak_model_plant(&soak.model);
    soak.session = (struct session){.options = &soak.model.options,
                                    .recorder = recorder_new(),
                                    .job = job_of(fabric),
                                    .seed = fabric->seed,
                                    .backend = &backend};
    soak.output = tmpfile();
    if (!soak.output)
        abort();
    fflush(stdout);
    int output = dup(STDOUT_FILENO);
    dup2(fileno(soak.output), STDOUT_FILENO);
    recorder_begin(soak.session.recorder);
    struct answer answer = run_soak(&soak);
    dup2(output, STDOUT_FILENO);
    close(output);
    fclose(soak.output);
    recorder_free(soak.session.recorder);
    free(soak.session.job.processes);
    diagnosis_free(&soak.located);
    soak_model_free(&soak.model);
    return answer;
}
