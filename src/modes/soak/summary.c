#include "modes/soak/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "harness/job_criteria.h"
#include "modes/soak/starting_level.h"

static struct result result_of(const struct timeline *timeline, size_t index)
{
    const struct load *load = &timeline->load_set->loads[index];
    const struct load_figures *figures = &timeline->figures[index];
    double to_us = 1e6 / (double)figures->all.count;
    struct result result = case_result(&load->test, &load->shape, figures->all.sum * to_us);
    result.time_min_us = figures->fastest_sum * to_us;
    result.time_mean_us = figures->mean_sum * to_us;
    result.time_max_us = result.time_us;
    result.ops = figures->ops;
    result.timed_ops = figures->all.count;
    result.verified_ops = figures->verified;
    result.wrong = figures->wrong;
    result.p50_us = 1e6 * histogram_quantile(&figures->all, 0.5);
    result.p99_us = 1e6 * histogram_quantile(&figures->all, 0.99);
    result.p999_us = 1e6 * histogram_quantile(&figures->all, 0.999);
    result.max_us = 1e6 * histogram_quantile(&figures->all, 1);
    result.busbw_lowest = figures->lowest_busbw;
    return result;
}

static void check_data(const struct timeline *timeline, struct checks *checks)
{
    // The timeline lacks what a diagnosis saw, and a step that a signal cut short.
    if (timeline->wrong || recorder_has_wrong_data(timeline->session->recorder))
        checks_add(checks, "data", OUTCOME_FAIL, "wrong data; the wrong_data lines say where");
    else
        checks_add(checks, "data",
                   timeline->verified == timeline->ops ? OUTCOME_PASS : OUTCOME_INCONCLUSIVE,
                   "%" PRIu64 " of %" PRIu64 " operations could be verified", timeline->verified,
                   timeline->ops);
}

static bool allows_any_loss(const struct timeline *timeline)
{
    return 100 * timeline->goodput.tolerance >= ANY_LOSS_PERCENT;
}

static void check_ranks(const struct timeline *timeline, struct checks *checks)
{
    if (timeline->load_set->loads->ranks < 2)
        checks_add(
            checks, "ranks", OUTCOME_INCONCLUSIVE, "a rank had nobody to communicate with; %s",
            session_total_ranks(timeline->session) > 1 ? "raise --group-hosts"
                                                       : "start the soak with mpirun or srun");
}

static void check_trend(const struct timeline *timeline, struct checks *checks)
{
    const struct trend *trend = &timeline->trend;
    double shortest_seen = fmax(trend->lasting, 2 * timeline->session->options->soak.window);
    if (allows_any_loss(timeline))
        checks_add(checks, "bandwidth", OUTCOME_SKIPPED, "any loss is allowed");
    else if (trend->lasting_losses)
        checks_add(checks, "bandwidth", OUTCOME_FAIL,
                   "%" PRIu64 " lasting loss%s, down to %.0f%% of the baseline",
                   trend->lasting_losses, trend->lasting_losses == 1 ? "" : "es",
                   100 * trend->lowest_lasting);
    else if (!trend_was_judged(trend))
        checks_add(checks, "bandwidth", OUTCOME_INCONCLUSIVE,
                   "too few windows to see a loss; raise --duration or lower --window");
    else if (timeline_elapsed(timeline) - timeline->paused < trend->lasting)
        checks_add(checks, "bandwidth", OUTCOME_INCONCLUSIVE,
                   "too short for a loss to last; raise --duration or lower --lasting");
    else if (trend->is_in_doubt)
        checks_add(checks, "bandwidth", OUTCOME_INCONCLUSIVE,
                   "the level stayed more than %.0f%% low, but noise could explain that",
                   100 * trend->tolerance);
    else if (timeline_is_undecided(timeline))
        checks_add(checks, "bandwidth", OUTCOME_INCONCLUSIVE, "the soak ended during a loss");
    else
        checks_add(checks, "bandwidth", OUTCOME_PASS, "no fall of %.0f%% lasted %s",
                   100 * trend->tolerance, duration_label(shortest_seen).text);
    if (timeline->diagnosed_faults)
        checks_add(checks, "diagnose", OUTCOME_FAIL, "%" PRIu64 " fault%s located",
                   timeline->diagnosed_faults, plural(timeline->diagnosed_faults));
}

// Without the counters.
static struct soak_record totals_of(const struct timeline *timeline)
{
    double elapsed = timeline_elapsed(timeline);
    struct work work = goodput_total(&timeline->goodput);
    return (struct soak_record){.seconds = elapsed,
                                .paused_seconds = timeline->paused,
                                .busy_share = timeline->busy / (elapsed - timeline->paused),
                                .ops = (int64_t)timeline->ops,
                                .verified_ops = (int64_t)timeline->verified,
                                .stalls = (int64_t)timeline->stall_detector.stalls,
                                .longest_stall = timeline->stall_detector.longest_stall,
                                .link_errors = (int64_t)timeline->totals.errors,
                                .flaps = (int64_t)timeline->totals.flaps,
                                .loss_limit_percent = 100 * timeline->trend.tolerance,
                                .lasting_loss_percent = 100 * (1 - timeline->trend.lowest_lasting),
                                .level = trend_share(&timeline->trend),
                                .goodput = timeline_goodput(timeline),
                                .goodput_margin = work.margin / work.seconds};
}

// Until the end, it takes the rest of the soak to be perfect, so that only a certain failure shows.
static void check_goodput(const struct timeline *timeline, bool is_final, struct checks *checks)
{
    struct soak_record soak = totals_of(timeline);
    struct work work = goodput_total(&timeline->goodput);
    double gone = is_final ? 1 : fmin(work.seconds / timeline->session->options->soak.duration, 1);
    soak.goodput = 1 - gone * (1 - soak.goodput);
    soak.goodput_margin *= gone;
    struct criterion limit = {CRITERION_LOSS, (char[]){"goodput"},
                              .limit = criteria_limit(timeline->criteria, CRITERION_LOSS,
                                                      100 * timeline->goodput.tolerance)};
    struct check *check = criterion_judge_goodput(&limit, &soak, checks);
    int rank = work_straggler(&work);
    if (check->outcome == OUTCOME_FAIL && rank != NOBODY)
        text_append(&check->detail,
                    "\nmost of the lost time was spent waiting for rank %d (host %s)", rank,
                    job_host_of_rank(&timeline->session->job, rank));
}

static void check_limits(const struct timeline *timeline, struct checks *checks)
{
    struct soak_record soak = totals_of(timeline);
    const char *where = timeline->totals.where;
    struct criterion limits[] = {
        {CRITERION_STALL, (char[]){"stalls"}, .limit = timeline->trend.lasting},
        {CRITERION_FLAPS, (char[]){"link flaps"}, .limit = 0},
        {CRITERION_ERRORS, (char[]){"link errors"}, .limit = 0}};
    for (struct criterion *each = limits; each < limits + COUNT_OF(limits); each++) {
        each->limit = criteria_limit(timeline->criteria, each->kind, each->limit);
        criterion_judge_soak(each, &soak, each->kind == CRITERION_STALL ? NULL : where, checks);
    }
    uint64_t faults = timeline->totals.gpu_faults + timeline->totals.fatal_events;
    checks_add(checks, "device faults", faults ? OUTCOME_FAIL : OUTCOME_PASS,
               "%" PRIu64 ", and 0 are allowed%s%s", faults, faults && where ? "; " : "",
               faults && where ? where : "");
}

static void check_criteria(const struct timeline *timeline, struct checks *checks)
{
    struct result *results = NEW(struct result, timeline->load_set->count);
    size_t count = 0;
    for (size_t i = 0; i < timeline->load_set->count; i++)
        if (timeline->figures[i].all.count > 0)
            results[count++] = result_of(timeline, i);
    struct run_facts facts = session_facts(timeline->session, results, count);
    facts.is_soak = true;
    criteria_judge(timeline->criteria, &facts, checks);
    free(facts.hosts);
    free(results);
}

struct checks soak_checks(const struct timeline *timeline, bool is_final)
{
    struct checks checks = {0};
    check_data(timeline, &checks);
    check_ranks(timeline, &checks);
    check_goodput(timeline, is_final, &checks);
    check_trend(timeline, &checks);
    check_limits(timeline, &checks);
    if (is_final) {
        starting_level_judge(timeline, &checks);
        check_criteria(timeline, &checks);
    }
    return checks;
}

static void add_load(const struct timeline *timeline, size_t index, char **text)
{
    struct result result = result_of(timeline, index);
    char *name = load_name(timeline->load_set, &timeline->load_set->loads[index]);
    text_append(text,
                "  %-26s %11" PRIu64 " %9.4g %9.4g %10.1f %10.1f %10.1f %10.1f %6" PRIu64 "\n",
                name, result.ops, result.busbw, result.busbw_lowest, result.p50_us, result.p99_us,
                result.p999_us, result.max_us, result.wrong);
    recorder_write(timeline->session->recorder, record_to_json(&result_type, &result));
    free(name);
}

static void add_totals(const struct timeline *timeline, char **text)
{
    const struct session *session = timeline->session;
    const struct stall_detector *stall_detector = &timeline->stall_detector;
    struct soak_record soak = totals_of(timeline);
    text_append(text,
                "#\n# Soaked for %s: %" PRIu64
                " operations verified, %.0f%% of the time in collectives\n",
                duration_label(soak.seconds).text, timeline->verified, 100 * soak.busy_share);
    double lost = (1 - soak.goodput) * goodput_total(&timeline->goodput).seconds;
    if (!isnan(lost))
        text_append(text, "# Goodput: %.1f%% of the baseline, which is %s lost\n",
                    100 * soak.goodput, lost < 1e-6 ? "no time" : duration_label(lost).text);
    text_append(text, "# Events: %" PRIu64 " stall%s", stall_detector->stalls,
                plural(stall_detector->stalls));
    if (stall_detector->stalls)
        text_append(text, " (%s in all, the longest %s)",
                    duration_label(stall_detector->stalled).text,
                    duration_label(stall_detector->longest_stall).text);
    text_append(text, ", %" PRIu64 " fall%s in bandwidth, %" PRIu64 " periodic spike%s\n",
                timeline->trend.steps_down, plural(timeline->trend.steps_down),
                stall_detector->periods, plural(stall_detector->periods));
    soak.counters = counter_deltas_list(&timeline->deltas, &session->job);
    recorder_write(session->recorder, record_to_json(&soak_type, &soak));
    free(soak.counters.each);
}

char *soak_summary(const struct timeline *timeline, const struct checks *checks)
{
    char *text = text_format("#\n# %-26s %11s %9s %9s %10s %10s %10s %10s %6s\n", "", "operations",
                             "bus GB/s", "lowest", "p50 (us)", "p99", "p99.9", "max", "wrong");
    for (size_t i = 0; i < timeline->load_set->count; i++)
        if (timeline->figures[i].all.count > 0)
            add_load(timeline, i, &text);
    add_totals(timeline, &text);
    checks_record(checks, timeline->session->recorder);
    char *reasons = checks_summary(checks);
    text_append(&text, "%s", reasons);
    free(reasons);
    return text;
}
