#include "modes/soak/scheduler.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/progress_line.h"
#include "modes/soak/prometheus.h"
#include "modes/soak/soak_comms.h"
#include "modes/soak/starting_level.h"
#include "modes/soak/summary.h"

#define LATENCY_WEIGHT 0.1  // a tiny load's share of the time, beside a large one's 1
#define LONGEST_ROUND 0.5   // seconds for all loads, in long windows too
#define COUNTERS_SHARE 0.02 // of the time, at most
#define DIAGNOSES_SHARE 0.1 // likewise, after the first few
#define DEFAULT_DRAW_SECONDS 600
enum { FREE_DIAGNOSES = 3, MAX_WRONG_STEPS = 100, STEP_GROWTH = 4 };

struct scheduler {
    const struct session *session;
    const struct soak_settings *settings;
    bool can_diagnose;

    pthread_mutex_t lock; // for all below, which the watchdog may sum up at any time
    struct timeline *timeline;
    struct progress progress;
    struct error *failure;
    bool prometheus_fail;

    size_t next_load, unwarmed;
    uint64_t steps, wrong_steps, draws;
    bool has_returned; // to the first groups
    bool has_judged_start, has_diagnosed_late;
    double weights;  // of all loads
    double overhead; // seconds since the last step that are the soak's own doing
    bool has_counted;
    // By timeline_elapsed:
    double window_ends, counters_due, line_due, draw_due, paused_at, diagnosed_at;
};

static double weight_of(const struct load *load)
{
    return load->test.bytes >= BULK_BYTES ? 1 : LATENCY_WEIGHT;
}

static double draw_seconds(const struct soak_settings *settings)
{
    if (settings->group_hosts == OPTION_UNSET)
        return INFINITY;
    return settings->shuffle_every > 0 ? settings->shuffle_every : DEFAULT_DRAW_SECONDS;
}

// Monitoring that breaks is no reason to lose days of soaking.
static void update_metrics(struct scheduler *scheduler, bool is_running, enum code code)
{
    const char *path = scheduler->settings->prometheus_path;
    if (!path)
        return;
    struct checks checks = soak_checks(scheduler->timeline, false);
    struct verdict verdict = recorder_verdict(scheduler->session->recorder, code);
    verdict_add_checks(&verdict, &checks);
    struct error *error = prometheus_write(path, scheduler->timeline, is_running, verdict.status);
    if (error && !scheduler->prometheus_fail)
        recorder_finding(scheduler->session->recorder,
                         finding_new(FINDING_SKIPPED, "%s; the soak goes on", error->message));
    scheduler->prometheus_fail = error != NULL;
    error_free(error);
    checks_free(&checks);
}

static void check_ending(struct checks *checks, enum code code)
{
    bool is_fault = code == CODE_HANG || code == CODE_COMMUNICATION || code == CODE_CUDA;
    if (status_of_code(code) == STATUS_FAIL)
        checks_add(checks, "completion", is_fault ? OUTCOME_FAIL : OUTCOME_ERROR,
                   "%s ended the soak", code == CODE_HANG ? "a hang" : "an error");
}

// `code` says what cut the soak short; CODE_PASSED if nothing did.
static char *sum_up(struct scheduler *scheduler, enum code code)
{
    progress_clear(&scheduler->progress);
    timeline_close_window(scheduler->timeline);
    stall_detector_finish(&scheduler->timeline->stall_detector);
    events_publish(&scheduler->timeline->events);
    struct checks checks = soak_checks(scheduler->timeline, true);
    check_ending(&checks, code);
    char *text = soak_summary(scheduler->timeline, &checks);
    update_metrics(scheduler, false, code);
    checks_free(&checks);
    return text;
}

// The lock stays taken, so that the main thread adds nothing before the process ends.
static char *sum_up_early(void *context, enum code code)
{
    struct scheduler *scheduler = context;
    double deadline = clock_seconds(CLOCK_REALTIME) + 0.4;
    struct timespec until = {(time_t)deadline, (long)(1e9 * (deadline - floor(deadline)))};
    if (pthread_mutex_timedlock(&scheduler->lock, &until) != 0)
        return NULL;
    recorder_end_with_verdict_line(scheduler->session->recorder);
    return sum_up(scheduler, code);
}

struct scheduler *scheduler_start(const struct soak_setup *setup)
{
    const struct session *session = setup->session;
    const struct load_set *load_set = setup->load_set;
    const struct soak_settings *settings = &session->options->soak;
    struct scheduler *scheduler = NEW(struct scheduler, 1);
    *scheduler =
        (struct scheduler){.session = session,
                           .settings = settings,
                           .can_diagnose = setup->can_diagnose,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .timeline = timeline_new(setup),
                           .progress = progress_start(true, session->job.launcher.name != NULL),
                           .unwarmed = load_set->count,
                           .window_ends = settings->window,
                           .line_due = settings->log_every,
                           .draw_due = draw_seconds(settings)};
    for (size_t i = 0; i < load_set->count; i++) {
        scheduler->weights += weight_of(&load_set->loads[i]);
        timeline_count(scheduler->timeline, i, &load_set->loads[i].trials);
    }
    recorder_set_epilogue(session->recorder, sum_up_early, scheduler);
    return scheduler;
}

// Steps vary in length, so that what happens between them has no period of its own.
static struct soak_request next_step(struct scheduler *scheduler)
{
    const struct load_set *load_set = scheduler->timeline->load_set;
    size_t load = scheduler->next_load;
    scheduler->next_load = (load + 1) % load_set->count;
    double round = fmin(scheduler->settings->window / 2, LONGEST_ROUND);
    double seconds = round * weight_of(&load_set->loads[load]) / scheduler->weights;
    // The median is slow to follow a fall and blind to delays, and steps would outlast their
    // windows.
    const struct load_figures *figures = &scheduler->timeline->figures[load];
    double usual = fmax(scheduler->timeline->stall_detector.outliers[load].cycle.median,
                        fmax(figures->last_time, figures->last_cycle));
    double most = fmin(STEP_GROWTH * figures->last_count, 0.75 * MAX_OP_SAMPLES);
    double count = usual > 0 ? fmin(seconds / usual, most) : 1;
    uint64_t random = hash_add(hash_add(scheduler->session->seed, scheduler->steps++), 0);
    count *= 0.75 + 0.5 * (double)(random % 1024) / 1024;
    return (struct soak_request){TASK_RUN, load, .count = (uint64_t)fmax(floor(count + 0.5), 1)};
}

static void close_window(struct scheduler *scheduler, double now)
{
    const struct soak_settings *settings = scheduler->settings;
    progress_clear(&scheduler->progress);
    timeline_close_window(scheduler->timeline);
    update_metrics(scheduler, true, CODE_PASSED);
    if (now >= scheduler->line_due) {
        char *status = timeline_status(scheduler->timeline, false);
        recorder_print(scheduler->session->recorder,
                       text_format("%s  %s\n", date_utc().text, status));
        free(status);
        scheduler->line_due = (floor(now / settings->log_every) + 1) * settings->log_every;
    }
    char *brief = timeline_status(scheduler->timeline, true);
    progress_show(&scheduler->progress, "%s", brief);
    free(brief);
    scheduler->failure = recorder_failure(scheduler->session->recorder);
    // Windows keep to their grid, unless that would leave a sliver of one.
    scheduler->window_ends += settings->window;
    if (scheduler->window_ends < now + settings->window / 2)
        scheduler->window_ends = now + settings->window;
    scheduler->has_counted = false;
    scheduler->overhead += timeline_elapsed(scheduler->timeline) - now;
}

// A loss at the end is followed until it is clear whether it lasts, every load runs once, and a
// soak that may still pass does not spend most of its time paused.
static bool is_over(const struct scheduler *scheduler, double now)
{
    const struct soak_settings *settings = scheduler->settings;
    bool undecided =
        timeline_is_undecided(scheduler->timeline) &&
        now < fmax(settings->duration, scheduler->diagnosed_at) + 2 * settings->lasting;
    const struct timeline *timeline = scheduler->timeline;
    bool has_soaked = now - timeline->paused >= settings->duration / 2 ||
                      timeline->diagnosed_faults + timeline->trend.lasting_losses > 0;
    return scheduler->wrong_steps >= MAX_WRONG_STEPS ||
           (now >= settings->duration && !undecided && has_soaked &&
            scheduler->steps >= scheduler->timeline->load_set->count);
}

// Past the end there is one more, if no fault is located yet, since the verdict may rest on it.
static bool may_diagnose(const struct scheduler *scheduler, double now)
{
    const struct timeline *timeline = scheduler->timeline;
    if (!scheduler->can_diagnose || scheduler->wrong_steps >= MAX_WRONG_STEPS)
        return false;
    if (now >= scheduler->settings->duration)
        return !scheduler->has_diagnosed_late && timeline->diagnosed_faults == 0;
    return timeline->diagnoses < FREE_DIAGNOSES || timeline->paused < DIAGNOSES_SHARE * now;
}

// The starting level is looked at once it is known, and at the end, when it is judged.
static bool wants_diagnosis(struct scheduler *scheduler, bool is_last)
{
    const struct trend *trend = &scheduler->timeline->trend;
    bool looks = trend_was_judged(trend) && (is_last || !scheduler->has_judged_start);
    scheduler->has_judged_start |= looks;
    return trend->wants_diagnosis || (looks && starting_level_wants_diagnosis(scheduler->timeline));
}

// Groups stay until they have a baseline, and until a loss is decided.
static bool is_draw_over(const struct scheduler *scheduler, double now)
{
    const struct trend *trend = &scheduler->timeline->trend;
    bool is_due =
        now >= scheduler->draw_due || (scheduler->has_returned && trend_draw_is_unchanged(trend));
    return is_due && trend->is_draw_judged && !trend_is_undecided(trend);
}

// At the end of a window.
static struct soak_request choose_task(struct scheduler *scheduler, double now)
{
    bool is_last = is_over(scheduler, now);
    scheduler->paused_at = now;
    if (!scheduler->failure && wants_diagnosis(scheduler, is_last) &&
        may_diagnose(scheduler, now)) {
        scheduler->has_diagnosed_late = now >= scheduler->settings->duration;
        progress_clear(&scheduler->progress);
        recorder_print(scheduler->session->recorder,
                       text_format("#\n# The soak pauses, to look for a fault\n"));
        return (struct soak_request){.task = TASK_DIAGNOSE};
    }
    if (scheduler->failure || is_last)
        return (struct soak_request){.task = TASK_STOP};
    if (!is_draw_over(scheduler, now))
        return next_step(scheduler);
    scheduler->draw_due = now + draw_seconds(scheduler->settings);
    scheduler->has_returned = scheduler->timeline->trend.wants_first_draw;
    return (struct soak_request){TASK_DRAW,
                                 .draw = scheduler->has_returned ? 0 : ++scheduler->draws};
}

static struct soak_request next_request(struct scheduler *scheduler)
{
    if (scheduler->unwarmed > 0)
        return (struct soak_request){TASK_WARM_UP, --scheduler->unwarmed, .count = 1};
    double now = timeline_elapsed(scheduler->timeline);
    bool is_last = is_over(scheduler, now);
    if (now < scheduler->window_ends && !is_last)
        return next_step(scheduler);
    bool is_wanted = now >= scheduler->counters_due || is_last;
    if (!scheduler->has_counted && (is_wanted || scheduler->timeline->events.waiting_count > 0)) {
        progress_clear(&scheduler->progress); // counters may print findings
        return (struct soak_request){.task = TASK_COUNTERS};
    }
    close_window(scheduler, now);
    return choose_task(scheduler, now);
}

struct soak_request scheduler_next(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    struct soak_request request = next_request(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
    return request;
}

void scheduler_ran(struct scheduler *scheduler, const struct soak_request *request,
                   struct op_samples *samples)
{
    struct timeline *timeline = scheduler->timeline;
    pthread_mutex_lock(&scheduler->lock);
    if (request->task == TASK_WARM_UP)
        timeline_count(timeline, request->load, samples);
    else
        timeline_add(timeline, request->load, samples, scheduler->overhead);
    if (request->task == TASK_WARM_UP && scheduler->unwarmed == 0) {
        timeline_resume(timeline, timeline_elapsed(timeline) - scheduler->paused_at);
        scheduler->window_ends = timeline_elapsed(timeline) + scheduler->settings->window;
    }
    // Reporting wrong data takes any time.
    scheduler->overhead = samples->wrong ? INFINITY : 0;
    if (samples->wrong && ++scheduler->wrong_steps == MAX_WRONG_STEPS)
        recorder_print(scheduler->session->recorder,
                       text_format("# The soak ends here: wrong data keeps coming\n"));
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_counted(struct scheduler *scheduler, const struct counter_deltas *deltas,
                       struct counter_totals totals, double seconds)
{
    pthread_mutex_lock(&scheduler->lock);
    timeline_add_counters(scheduler->timeline, deltas, totals);
    scheduler->has_counted = true;
    scheduler->overhead += seconds;
    scheduler->counters_due = timeline_elapsed(scheduler->timeline) + seconds / COUNTERS_SHARE;
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_resume(struct scheduler *scheduler, const struct diagnosis *diagnosis)
{
    pthread_mutex_lock(&scheduler->lock);
    if (diagnosis)
        timeline_add_diagnosis(scheduler->timeline, diagnosis);
    else
        timeline_new_draw(scheduler->timeline, scheduler->has_returned);
    if (diagnosis)
        scheduler->diagnosed_at = timeline_elapsed(scheduler->timeline);
    scheduler->unwarmed = scheduler->timeline->load_set->count;
    pthread_mutex_unlock(&scheduler->lock);
    if (diagnosis)
        recorder_print(scheduler->session->recorder, text_format("# The soak goes on\n#\n"));
}

const struct timeline *scheduler_timeline(const struct scheduler *scheduler)
{
    return scheduler->timeline;
}

struct error *scheduler_finish(struct scheduler *scheduler, const struct error *error)
{
    if (!scheduler)
        return NULL;
    recorder_set_epilogue(scheduler->session->recorder, NULL, NULL);
    pthread_mutex_lock(&scheduler->lock);
    error = error ? error : scheduler->failure;
    recorder_print(scheduler->session->recorder,
                   sum_up(scheduler, error ? error->code : CODE_PASSED));
    pthread_mutex_unlock(&scheduler->lock);
    struct error *failure = scheduler->failure;
    timeline_free(scheduler->timeline);
    free(scheduler);
    return failure;
}
