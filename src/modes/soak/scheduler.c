#include "modes/soak/scheduler.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/progress_line.h"
#include "modes/soak/prometheus.h"
#include "modes/soak/soak_comms.h"
#include "modes/soak/summary.h"

#define LATENCY_WEIGHT 0.1  // a tiny load's share of the time, beside a large one's 1
#define LONGEST_ROUND 0.5   // seconds for all loads, in long windows too
#define COUNTERS_SHARE 0.02 // of the time, at most
#define DIAGNOSES_SHARE 0.1 // likewise, after the first few
#define DEFAULT_DRAW_SECONDS 600
enum { FREE_DIAGNOSES = 3, MOST_WRONG_STEPS = 100 };

struct leader {
    const struct session *session;
    const struct soak_settings *settings;
    const struct criteria *criteria;
    bool can_diagnose;

    pthread_mutex_t lock; // for the timeline, which the watchdog may sum up at any time
    struct timeline *timeline;
    struct progress progress;
    struct error *failure;
    bool metrics_fail;

    size_t next_load, unwarmed;
    uint64_t steps, wrong_steps, diagnoses;
    double weights; // of all loads
    double chores;  // seconds since the last step that are the soak's own doing
    bool has_counted;
    // By timeline_elapsed:
    double window_ends, counters_due, line_due, draw_due, paused_at;
};

static double weight_of(const struct load *load)
{
    return load->step.bytes >= BULK_BYTES ? 1 : LATENCY_WEIGHT;
}

static double draw_seconds(const struct soak_settings *settings)
{
    if (settings->group_hosts == OPTION_UNSET)
        return INFINITY;
    return settings->shuffle_every > 0 ? settings->shuffle_every : DEFAULT_DRAW_SECONDS;
}

// Monitoring that breaks is no reason to lose days of soaking.
static void update_metrics(struct leader *leader, struct soak_state state)
{
    const char *path = leader->settings->metrics_path;
    if (!path)
        return;
    struct checks checks = soak_checks(leader->timeline, leader->criteria, false);
    state.has_failed |= checks_count(&checks, OUTCOME_FAIL) > 0;
    struct error *error = metrics_write(path, leader->timeline, state);
    if (error && !leader->metrics_fail)
        recorder_finding(leader->session->recorder,
                         finding_new("skipped", "%s; the soak goes on", error->message));
    leader->metrics_fail = error != NULL;
    error_free(error);
    checks_free(&checks);
}

static bool has_broken_off(enum code code)
{
    return code != CODE_PASSED && code < CODE_SIGNAL;
}

static void check_ending(struct checks *checks, enum code code)
{
    bool is_fault = code == CODE_HANG || code == CODE_COMMUNICATION || code == CODE_CUDA;
    if (has_broken_off(code))
        checks_add(checks, "completion", is_fault ? OUTCOME_FAIL : OUTCOME_ERROR,
                   "%s ended the soak", code == CODE_HANG ? "a hang" : "an error");
}

// `code` says what cut the soak short; CODE_PASSED if nothing did.
static char *sum_up(struct leader *leader, enum code code, size_t *faults, size_t *doubts)
{
    progress_clear(&leader->progress);
    timeline_close_window(leader->timeline);
    jolts_finish(&leader->timeline->jolts);
    events_publish(&leader->timeline->events);
    struct checks checks = soak_checks(leader->timeline, leader->criteria, true);
    check_ending(&checks, code);
    char *text = soak_summary(leader->timeline, &checks);
    *faults = checks_count(&checks, OUTCOME_FAIL);
    *doubts = checks_count(&checks, OUTCOME_INCONCLUSIVE);
    update_metrics(
        leader, (struct soak_state){.has_failed = *faults > 0 || has_broken_off(code),
                                    .has_passed = code == CODE_PASSED && *faults + *doubts == 0});
    checks_free(&checks);
    return text;
}

// The lock stays taken, so that the main thread adds nothing before the process ends.
static char *sum_up_early(void *context, enum code code)
{
    struct leader *leader = context;
    double deadline = clock_seconds(CLOCK_REALTIME) + 0.4;
    struct timespec until = {(time_t)deadline, (long)(1e9 * (deadline - floor(deadline)))};
    if (pthread_mutex_timedlock(&leader->lock, &until) != 0)
        return NULL;
    size_t faults, doubts;
    char *text = sum_up(leader, code, &faults, &doubts);
    text_append(&text, "# Verdict: %s\n", faults ? "FAIL" : "INCOMPLETE");
    return text;
}

struct leader *leader_start(const struct session *session, const struct mix *mix,
                            const struct criteria *criteria, bool can_diagnose)
{
    const struct soak_settings *settings = &session->options->soak;
    struct leader *leader = NEW(struct leader, 1);
    *leader = (struct leader){.session = session,
                              .settings = settings,
                              .criteria = criteria,
                              .can_diagnose = can_diagnose,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .timeline = timeline_new(session, mix, criteria),
                              .progress = progress_start(true, session->job.launcher.name != NULL),
                              .unwarmed = mix->count,
                              .window_ends = settings->window,
                              .line_due = settings->log_every,
                              .draw_due = draw_seconds(settings)};
    for (size_t i = 0; i < mix->count; i++) {
        leader->weights += weight_of(&mix->loads[i]);
        timeline_count(leader->timeline, i, &mix->loads[i].trials);
    }
    recorder_set_epilogue(session->recorder, sum_up_early, leader);
    return leader;
}

// Steps vary in length, so that what happens between them has no period of its own.
static struct soak_order next_step(struct leader *leader)
{
    const struct mix *mix = leader->timeline->mix;
    size_t load = leader->next_load;
    leader->next_load = (load + 1) % mix->count;
    double round = fmin(leader->settings->window / 2, LONGEST_ROUND);
    double seconds = round * weight_of(&mix->loads[load]) / leader->weights;
    // The median is slow to follow a fall in bandwidth, and steps would outlast their windows.
    double usual = fmax(leader->timeline->jolts.delays[load].cycle.median,
                        leader->timeline->figures[load].last_time);
    double count = usual > 0 ? fmin(seconds / usual, 0.75 * MOST_LAPS) : 1;
    uint64_t random = hash_add(hash_add(leader->session->seed, leader->steps++), 0);
    count *= 0.75 + 0.5 * (double)(random % 1024) / 1024;
    return (struct soak_order){TASK_RUN, load, (uint64_t)fmax(floor(count + 0.5), 1)};
}

static void close_window(struct leader *leader, double now)
{
    const struct soak_settings *settings = leader->settings;
    pthread_mutex_lock(&leader->lock);
    progress_clear(&leader->progress);
    timeline_close_window(leader->timeline);
    update_metrics(leader, (struct soak_state){.is_running = true});
    if (now >= leader->line_due) {
        char *status = timeline_status(leader->timeline, false);
        recorder_print(leader->session->recorder, text_format("%s  %s\n", date_utc().text, status));
        free(status);
        leader->line_due = (floor(now / settings->log_every) + 1) * settings->log_every;
    }
    char *brief = timeline_status(leader->timeline, true);
    progress_show(&leader->progress, "%s", brief);
    free(brief);
    pthread_mutex_unlock(&leader->lock);
    leader->failure = recorder_failure(leader->session->recorder);
    // Windows keep to their grid, unless that would leave a sliver of one.
    leader->window_ends += settings->window;
    if (leader->window_ends < now + settings->window / 2)
        leader->window_ends = now + settings->window;
    leader->has_counted = false;
    leader->chores += timeline_elapsed(leader->timeline) - now;
}

// A loss at the end is followed until it is clear whether it lasts, and every load runs once.
static bool is_over(const struct leader *leader, double now)
{
    const struct soak_settings *settings = leader->settings;
    bool undecided = trend_is_undecided(&leader->timeline->trend) &&
                     now < settings->duration + 2 * settings->lasting;
    return leader->wrong_steps >= MOST_WRONG_STEPS ||
           (now >= settings->duration && !undecided &&
            leader->steps >= leader->timeline->mix->count);
}

static bool may_diagnose(const struct leader *leader, double now)
{
    return leader->can_diagnose && now < leader->settings->duration &&
           (leader->diagnoses < FREE_DIAGNOSES || leader->timeline->paused < DIAGNOSES_SHARE * now);
}

// At the end of a window.
static enum soak_task choose_task(struct leader *leader, double now)
{
    const struct trend *trend = &leader->timeline->trend;
    leader->paused_at = now;
    if (leader->failure || is_over(leader, now))
        return TASK_STOP;
    if (trend->wants_diagnosis && may_diagnose(leader, now)) {
        leader->diagnoses++;
        progress_clear(&leader->progress);
        recorder_print(leader->session->recorder,
                       text_format("#\n# The soak pauses, to locate the fault\n"));
        return TASK_DIAGNOSE;
    }
    // Groups stay until they have a baseline, and until a loss is decided.
    if (now < leader->draw_due || !trend->is_draw_judged || trend_is_undecided(trend))
        return TASK_RUN;
    leader->draw_due = now + draw_seconds(leader->settings);
    return TASK_DRAW;
}

struct soak_order leader_next(struct leader *leader)
{
    if (leader->unwarmed > 0)
        return (struct soak_order){TASK_WARM_UP, --leader->unwarmed, 1};
    double now = timeline_elapsed(leader->timeline);
    bool is_last = is_over(leader, now);
    if (now < leader->window_ends && !is_last)
        return next_step(leader);
    bool is_wanted = now >= leader->counters_due || is_last;
    if (!leader->has_counted && (is_wanted || leader->timeline->events.waiting_count > 0)) {
        progress_clear(&leader->progress); // counters may print findings
        return (struct soak_order){.task = TASK_COUNTERS};
    }
    close_window(leader, now);
    enum soak_task task = choose_task(leader, now);
    return task == TASK_RUN ? next_step(leader) : (struct soak_order){.task = task};
}

void leader_ran(struct leader *leader, const struct soak_order *order, struct laps *laps)
{
    pthread_mutex_lock(&leader->lock);
    if (order->task == TASK_WARM_UP)
        timeline_count(leader->timeline, order->load, laps);
    else
        timeline_add(leader->timeline, order->load, laps, leader->chores);
    if (order->task == TASK_WARM_UP && leader->unwarmed == 0)
        timeline_resume(leader->timeline, timeline_elapsed(leader->timeline) - leader->paused_at);
    pthread_mutex_unlock(&leader->lock);
    if (order->task == TASK_WARM_UP)
        leader->window_ends = timeline_elapsed(leader->timeline) + leader->settings->window;
    // Reporting wrong data takes any time.
    leader->chores = laps->wrong ? INFINITY : 0;
    if (laps->wrong && ++leader->wrong_steps == MOST_WRONG_STEPS)
        recorder_print(leader->session->recorder,
                       text_format("# The soak ends here: wrong data keeps coming\n"));
}

void leader_counted(struct leader *leader, const struct movement *moved, struct watch_totals totals,
                    double seconds)
{
    pthread_mutex_lock(&leader->lock);
    timeline_add_counters(leader->timeline, moved, totals);
    pthread_mutex_unlock(&leader->lock);
    leader->has_counted = true;
    leader->chores += seconds;
    leader->counters_due = timeline_elapsed(leader->timeline) + seconds / COUNTERS_SHARE;
}

void leader_resume(struct leader *leader, const struct diagnosis *diagnosis)
{
    struct timeline *timeline = leader->timeline;
    pthread_mutex_lock(&leader->lock);
    if (diagnosis) {
        trend_explain(&timeline->trend, diagnosis);
        timeline->diagnosed_faults += diagnosis->faults;
    } else {
        trend_new_draw(&timeline->trend);
    }
    pthread_mutex_unlock(&leader->lock);
    leader->unwarmed = timeline->mix->count;
    if (diagnosis)
        recorder_print(leader->session->recorder, text_format("# The soak goes on\n#\n"));
}

struct error *leader_finish(struct leader *leader, const struct error *error, size_t *faults,
                            size_t *doubts)
{
    if (!leader)
        return NULL;
    recorder_set_epilogue(leader->session->recorder, NULL, NULL);
    pthread_mutex_lock(&leader->lock);
    error = error ? error : leader->failure;
    recorder_print(leader->session->recorder,
                   sum_up(leader, error ? error->code : CODE_PASSED, faults, doubts));
    pthread_mutex_unlock(&leader->lock);
    struct error *failure = leader->failure;
    timeline_free(leader->timeline);
    free(leader);
    return failure;
}
