#include "modes/accept/accept.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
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
}

static bool has_criterion(const struct accept *accept, enum criterion_kind kind)
{
    for (size_t i = 0; i < accept->criteria.count; i++)
        if (accept->criteria.each[i].kind == kind)
            return true;
    return false;
}

// A user who names a back end for host memory, or the number of ranks, has left them out on
// purpose.
static void check_unused_gpus(struct accept *accept, const struct session *session)
{
    size_t gpus = 0, used = session->memory->on_gpu ? (size_t)session_total_ranks(session) : 0;
    for (size_t i = 0; i < session->inventories.count; i++)
        gpus += session->inventories.hosts[i]->gpu_count;
    bool is_meant = used == 0 || has_criterion(accept, CRITERION_RANKS);
    if (used < gpus)
        checks_add(&accept->checks, "unused GPUs",
                   is_meant ? OUTCOME_SKIPPED : OUTCOME_INCONCLUSIVE,
                   "this run uses %zu of the hosts' %zu GPUs%s", used, gpus,
                   is_meant ? "" : "; start a rank for each, or state `ranks` in --criteria");
}

// The time of a large message bounds the bandwidth too.
static bool bounds_bandwidth(const struct criteria *criteria)
{
    for (size_t i = 0; i < criteria->count; i++)
        if (criteria->each[i].kind == CRITERION_BUSBW ||
            (criteria->each[i].kind == CRITERION_TIME && criteria->each[i].bytes >= MIB))
            return true;
    return false;
}

// Hosts that are all slow agree with each other, so a pass needs a standard from outside.
static void check_standard(struct accept *accept, const struct session *session,
                           const struct accept_sweep *sweep)
{
    struct verdict so_far = recorder_verdict(session->recorder, CODE_PASSED);
    verdict_add_checks(&so_far, &accept->checks);
    if (session_total_ranks(session) == 1) {
        checks_add(&accept->checks, "speed", OUTCOME_INCONCLUSIVE,
                   "one rank communicates nothing; start one for each GPU or NIC");
    } else if (!sweep->has_ceiling && !bounds_bandwidth(&accept->criteria)) {
        accept->lacks_only_a_standard = so_far.status == STATUS_PASS;
        checks_add(&accept->checks, "speed", OUTCOME_INCONCLUSIVE,
                   "there is nothing to hold it to; give %sa busbw threshold in --criteria, which "
                   "--write-criteria derives on a cluster that is known to be good",
                   session->job.hosts > 1 ? "--link-rate, or " : "");
    }
}

static void check_diagnosis(struct accept *accept, const struct diagnose *diagnose)
{
    char *reasons = NULL;
    for (size_t i = 0; i < diagnose->diagnosis.count; i++)
        add_headline(&reasons, &diagnose->diagnosis.findings[i]);
    checks_add(&accept->checks, "diagnose",
               diagnosis_count(&diagnose->diagnosis, SEVERITY_FAULT)   ? OUTCOME_FAIL
               : diagnosis_count(&diagnose->diagnosis, SEVERITY_DOUBT) ? OUTCOME_INCONCLUSIVE
               : diagnose->cluster.host_count < 3                      ? OUTCOME_SKIPPED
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
    accept->derived = text_format("# From a run of collbench %s that found no fault at %s\n%s%s",
                                  COLLBENCH_VERSION, date_utc().text, hardware,
                                  sweep->thresholds ? sweep->thresholds : "");
    free(hardware);
    free(facts.hosts);
}

static struct error *run_stages(struct accept *accept, struct session *session,
                                struct diagnose *diagnose, struct accept_sweep *sweep)
{
    TRY(diagnose_open(diagnose, session));
    diagnose->cluster.has_other_standard = true; // or check_standard objects
    recorder_print(session->recorder, session_banner(session));
    check_hosts(accept, session);
    check_unused_gpus(accept, session);
    TRY(session_agree(session, recorder_failure(session->recorder)));
    TRY(accept_sweep_run(sweep, session, &accept->criteria, &accept->checks));
    recorder_print(session->recorder, text_format("#\n"));
    TRY(diagnose_run(diagnose, session));
    check_diagnosis(accept, diagnose);
    if (session->recorder) {
        check_criteria(accept, session, sweep);
        check_standard(accept, session, sweep);
    }
    if (accept->derived_path && sweep->imprecise > 0)
        recorder_finding(
            session->recorder,
            finding_new(FINDING_IMPRECISE,
                        "--write-criteria leaves out %zu figure%s that wavered too "
                        "much; stop other work, or give --precision and a longer --budget",
                        sweep->imprecise, plural(sweep->imprecise)));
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
    bool is_good =
        !verdict || (verdict->code == CODE_INCONCLUSIVE && accept->lacks_only_a_standard);
    if (is_good && accept->derived_file >= 0)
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
