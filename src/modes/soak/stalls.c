#include "modes/soak/stalls.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"

#define CLOCK_JITTER 0.02 // seconds by which a spike with a period in time may miss its period
#define MIN_DIAGNOSED_STALL 1.0 // seconds; its connections are new, and may start slowly
enum { SAMPLES_HELD = 4 };

struct stall_detector stall_detector_new(const struct load_set *load_set, struct events *events,
                                         const struct trend *trend)
{
    return (struct stall_detector){.load_set = load_set,
                                   .events = events,
                                   .trend = trend,
                                   .held = NEW(struct held_stall, load_set->count),
                                   .outliers = NEW(struct outliers, load_set->count),
                                   .by_load = NEW(struct op_counter, load_set->count)};
}

void stall_detector_free(struct stall_detector *stall_detector)
{
    for (size_t i = 0; i < stall_detector->load_set->count; i++)
        free(stall_detector->by_load[i].periodicity);
    for (size_t i = 0; i < COLLECTIVE_COUNT; i++)
        free(stall_detector->by_collective[i].periodicity);
    free(stall_detector->all.periodicity);
    free(stall_detector->by_time.periodicity);
    free(stall_detector->by_load);
    free(stall_detector->held);
    free(stall_detector->outliers);
}

static struct op_counter *collective_count(struct stall_detector *stall_detector, size_t load)
{
    return &stall_detector->by_collective[collective_index(
        stall_detector->load_set->loads[load].test.collective)];
}

void stall_detector_skip(struct stall_detector *stall_detector, size_t load, uint64_t operations)
{
    stall_detector->all.operations += operations;
    collective_count(stall_detector, load)->operations += operations;
    stall_detector->by_load[load].operations += operations;
}

static void name_straggler(const struct stall_detector *stall_detector, struct finding *finding,
                           int rank)
{
    finding->rank = rank;
    if (rank != NOBODY)
        text_append(&finding->message,
                    "\nrank %d (host %s) was away from its CPU, and the others waited for it; look "
                    "there for other processes, swapping or a driver that blocks",
                    rank, job_host_of_rank(&stall_detector->events->session->job, rank));
}

static void count_stall(struct stall_detector *stall_detector, struct finding finding,
                        const struct stall *stall)
{
    finding.t = stall->t;
    json_object_set_new(finding.evidence, "seconds", json_number(stall->seconds));
    events_add(stall_detector->events, finding);
    stall_detector->stalls++;
    stall_detector->stalled += stall->seconds;
    stall_detector->longest_stall = fmax(stall_detector->longest_stall, stall->seconds);
}

static void report_stall(struct stall_detector *stall_detector, size_t index,
                         const struct stall *stall)
{
    const struct load *load = &stall_detector->load_set->loads[index];
    char *name = load_name(stall_detector->load_set, load);
    struct finding finding =
        finding_new(FINDING_STALL, "%s stood still for %s; it usually takes %s", name,
                    duration_label(stall->seconds).text,
                    duration_label(stall_detector->outliers[index].time.median).text);
    free(name);
    name_straggler(stall_detector, &finding, stall->rank);
    finding.evidence = load_to_json(load);
    count_stall(stall_detector, finding, stall);
}

void stall_detector_add_diagnosis(struct stall_detector *stall_detector,
                                  const struct diagnosis *diagnosis, double t)
{
    struct stall stall = {.t = t, .seconds = diagnosis->longest_stall};
    if (stall.seconds < MIN_DIAGNOSED_STALL)
        return;
    struct finding finding =
        finding_new(FINDING_STALL, "a message of the diagnosis stood still for %s",
                    duration_label(stall.seconds).text);
    finding.evidence = json_object();
    count_stall(stall_detector, finding, &stall);
}

// One cause shows in several counts, and at a steady pace in time too.
static bool was_reported(const struct stall_detector *stall_detector,
                         const struct periodic_spike *periodic, bool in_time)
{
    const struct reported_period *reported = &stall_detector->reported;
    bool alike = reported->rank == periodic->rank &&
                 fabs(reported->size - periodic->size) < 0.5 * reported->size;
    return stall_detector->periods > 0 &&
           (reported->period == periodic->period || (alike && in_time));
}

// `what` is counted; NULL for time.
static void report_period(struct stall_detector *stall_detector,
                          const struct periodic_spike *periodic, const char *what, double t)
{
    if (was_reported(stall_detector, periodic, !what))
        return;
    stall_detector->reported =
        (struct reported_period){periodic->period, periodic->rank, periodic->size, t};
    stall_detector->periods++;
    struct finding finding = finding_new(FINDING_PERIODIC, "a spike of %s comes every ",
                                         duration_label(periodic->size).text);
    if (what)
        text_append(&finding.message, "%.0f operations of %s", periodic->period, what);
    else
        text_append(&finding.message, "%s", duration_label(periodic->period).text);
    text_append(&finding.message, "; seen %d times", periodic->spikes);
    name_straggler(stall_detector, &finding, periodic->rank);
    finding.t = t;
    finding.evidence =
        json_pack("{so ss so so si}", "period", json_number(periodic->period), "unit",
                  what ? "operations" : "seconds", "of", json_text(what), "seconds",
                  json_number(periodic->size), "spikes", periodic->spikes);
    events_add(stall_detector->events, finding);
}

struct spike {
    double t, seconds;
    int rank;
};

static bool finds_period(struct op_counter *count, bool in_time, const struct spike *spike,
                         struct periodic_spike *periodic)
{
    if (!count->periodicity) {
        count->periodicity = NEW(struct periodicity, 1);
        *count->periodicity = periodicity_new(in_time ? CLOCK_JITTER : 0);
    }
    return periodicity_add(count->periodicity, in_time ? spike->t : (double)count->operations,
                           spike->seconds, spike->rank, periodic);
}

static void add_spike(struct stall_detector *stall_detector, size_t index,
                      const struct spike *spike)
{
    const struct load *load = &stall_detector->load_set->loads[index];
    struct periodic_spike periodic;
    if (finds_period(&stall_detector->all, false, spike, &periodic))
        report_period(stall_detector, &periodic, "the soak", spike->t);
    if (finds_period(collective_count(stall_detector, index), false, spike, &periodic))
        report_period(stall_detector, &periodic, load->test.collective->name, spike->t);
    if (finds_period(&stall_detector->by_load[index], false, spike, &periodic)) {
        char *name = load_name(stall_detector->load_set, load);
        report_period(stall_detector, &periodic, name, spike->t);
        free(name);
    }
    if (finds_period(&stall_detector->by_time, true, spike, &periodic))
        report_period(stall_detector, &periodic, NULL, spike->t);
}

static void add_stall(struct stall_detector *stall_detector, size_t load, const struct stall *stall)
{
    if (!stall_is_stretch(stall) || stall_detector->load_set->loads[load].test.bytes < BULK_BYTES)
        report_stall(stall_detector, load, stall);
    else if (stall->seconds > stall_detector->held[load].stall.seconds)
        stall_detector->held[load] = (struct held_stall){*stall, stall_detector->trend->samples};
}

static void release_stalls(struct stall_detector *stall_detector, uint64_t after_samples)
{
    bool is_lost = trend_is_lost(stall_detector->trend);
    for (size_t i = 0; i < stall_detector->load_set->count; i++) {
        struct held_stall *held = &stall_detector->held[i];
        if (!is_lost && stall_detector->trend->samples < held->since + after_samples)
            continue;
        if (!is_lost && held->stall.operations > 0)
            report_stall(stall_detector, i, &held->stall);
        *held = (struct held_stall){0};
    }
}

void stall_detector_settle(struct stall_detector *stall_detector)
{
    release_stalls(stall_detector, SAMPLES_HELD);
}

void stall_detector_add(struct stall_detector *stall_detector, size_t load,
                        const struct op_sample *sample, double t, bool cold)
{
    struct outliers *outliers = &stall_detector->outliers[load];
    stall_detector_skip(stall_detector, load, 1);
    double spike = outliers_spike(outliers, sample->slowest),
           excess = outliers_excess(outliers, sample->cycle);
    // A slow stretch is one spike, or its evenly spaced operations would have a period.
    bool follows_one = stall_detector->was_spike;
    stall_detector->was_spike = spike > 0;
    if (spike > 0 && !cold && (!follows_one || op_sample_straggler(sample, spike) != NOBODY))
        add_spike(stall_detector, load,
                  &(struct spike){t - spike, spike, op_sample_straggler(sample, spike)});

    // A rank that is held up after an operation's last barrier delays only the next one.
    int straggler = excess > 0 ? op_sample_straggler(sample, excess) : NOBODY;
    if (excess > 0 && straggler == NOBODY)
        straggler = op_sample_straggler(&stall_detector->previous, excess);
    stall_detector->previous = excess > 0 ? (struct op_sample){0} : *sample;
    struct stall stall;
    if (outliers_early_stall(outliers, t, sample->cycle, &stall))
        add_stall(stall_detector, load, &stall);
    if (outliers_stall(outliers, t, excess, straggler, &stall))
        add_stall(stall_detector, load, &stall);
}

void stall_detector_finish(struct stall_detector *stall_detector)
{
    struct stall stall;
    for (size_t i = 0; i < stall_detector->load_set->count; i++)
        if (outliers_stall(&stall_detector->outliers[i], 0, 0, NOBODY, &stall))
            add_stall(stall_detector, i, &stall);
    release_stalls(stall_detector, 0);
}

void stall_detector_new_draw(struct stall_detector *stall_detector)
{
    stall_detector_finish(stall_detector);
    for (size_t i = 0; i < stall_detector->load_set->count; i++)
        stall_detector->outliers[i] = (struct outliers){0};
}
