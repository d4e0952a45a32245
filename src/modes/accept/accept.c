#include "modes/accept/accept.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "harness/job_criteria.h"
#include "modes/accept/accept_sweep.h"
#include "modes/diagnose/diagnose.h"
#include "modes/doctor/doctor.h"
#include "records/output/junit.h"

struct accept accept_new(void)
{
    return (struct accept){.junit_file = -1, .derived_file = -1};
}

static struct error *open_files(struct accept *accept, const struct options *options)
{
    accept->junit_path = options->junit_path;
    accept->derived_path = options->new_criteria_path;
    if (accept->junit_path)
        TRY(junit_create(accept->junit_path, &accept->junit_file));
    return accept->derived_path ? file_create(accept->derived_path, &accept->derived_file) : NULL;
}

static void check_hosts(struct accept *accept, const struct session *session)
{
    struct host_findings findings_by_host = {0};
    doctor_run(session, &findings_by_host);
    char *reasons = host_findings_headlines(&findings_by_host, true);
    checks_add(&accept->checks, "doctor", reasons ? OUTCOME_FAIL : OUTCOME_PASS, "%s",
               reasons ? reasons : "no fault");
    free(reasons);
    host_findings_free(&findings_by_host);

    size_t gpus = 0, used = !session->memory->on_gpu ? 0 : (size_t)session_total_ranks(session);
    for (size_t i = 0; i < session->inventories.count; i++)
        gpus += session->inventories.hosts[i]->gpu_count;
    if (used < gpus)
        checks_add(&accept->checks, "unused GPUs", OUTCOME_SKIPPED,
                   "this run uses %zu of the hosts' %zu GPUs", used, gpus);
}

static void check_diagnosis(struct accept *accept, const struct diagnose *diagnose)
{
    char *reasons = NULL;
    for (size_t i = 0; i < diagnose->diagnosis.count; i++)
        add_headline(&reasons, &diagnose->diagnosis.findings[i]);
    checks_add(&accept->checks, "diagnose",
               diagnosis_count(&diagnose->diagnosis, SEVERITY_FAULT)   ? OUTCOME_FAIL
               : diagnosis_count(&diagnose->diagnosis, SEVERITY_DOUBT) ? OUTCOME_INCONCLUSIVE
                                                                       : OUTCOME_PASS,
               "%s", reasons ? reasons : "no part stands out");
    free(reasons);
}

static void check_criteria(struct accept *accept, const struct session *session,
                           const struct accept_sweep *sweep)
{
    struct run_facts facts = session_facts(session, sweep->results, sweep->result_count);
    criteria_judge(&accept->criteria, &facts, &accept->checks);
    char *hardware = criteria_for_hardware(&facts);
    accept->derived =
        text_format("# From a run of collbench %s that passed at %s\n%s%s", COLLBENCH_VERSION,
                    date_utc().text, hardware, sweep->thresholds ? sweep->thresholds : "");
    free(hardware);
    free(facts.hosts);
}

static struct error *run_stages(struct accept *accept, struct session *session,
                                struct diagnose *diagnose, struct accept_sweep *sweep)
{
    TRY(diagnose_open(diagnose, session));
    recorder_print(session->recorder, session_banner(session));
    check_hosts(accept, session);
    TRY(session_agree(session, recorder_failure(session->recorder)));
    TRY(accept_sweep_run(sweep, session, &accept->criteria, &accept->checks));
    recorder_print(session->recorder, text_format("#\n"));
    TRY(diagnose_run(diagnose, session));
    check_diagnosis(accept, diagnose);
    if (session->recorder)
        check_criteria(accept, session, sweep);
    checks_record(&accept->checks, session->recorder);
    recorder_print(session->recorder, checks_summary(&accept->checks));
    return NULL;
}

struct error *accept_run(struct accept *accept, struct session *session)
{
    TRY(session_agree(session, session->recorder ? open_files(accept, session->options) : NULL));
    TRY(criteria_share(&accept->criteria, session));
    TRY(session_open(session));
    session_describe_ranks(session, 0);
    struct diagnose diagnose;
    struct accept_sweep sweep = {0};
    struct error *error = run_stages(accept, session, &diagnose, &sweep);
    accept_sweep_free(&sweep);
    diagnose_close(&diagnose);
    return error;
}

// The file is this run's own, and empty: it would only be in the next run's way.
static void drop_derived(struct accept *accept)
{
    if (accept->derived_file < 0)
        return;
    if (file_is_regular(accept->derived_file))
        unlink(accept->derived_path);
    close(accept->derived_file);
    accept->derived_file = -1;
}

// JUnit shows only checks, so a verdict that none of them explains becomes one.
static void add_cause(struct checks *checks, const struct error *cause)
{
    enum outcome outcome = cause->code == CODE_FAILED         ? OUTCOME_FAIL
                           : cause->code == CODE_INCONCLUSIVE ? OUTCOME_INCONCLUSIVE
                                                              : OUTCOME_ERROR;
    if (checks_count(checks, outcome) == 0)
        checks_add(checks, "run", outcome, "%s", cause->message);
}

struct error *accept_write(struct accept *accept, const struct error *verdict)
{
    struct error *error = NULL;
    if (!verdict && accept->derived_file >= 0)
        error = file_finish(&accept->derived_file, accept->derived_path, accept->derived);
    drop_derived(accept);
    const struct error *cause = error ? error : verdict;
    if (cause)
        add_cause(&accept->checks, cause);
    if (accept->junit_file < 0)
        return error;
    return error_first(error,
                       junit_finish(&accept->junit_file, accept->junit_path, &accept->checks));
}

void accept_free(struct accept *accept)
{
    drop_derived(accept);
    if (accept->junit_file >= 0)
        close(accept->junit_file);
    criteria_free(&accept->criteria);
    checks_free(&accept->checks);
    free(accept->derived);
}
