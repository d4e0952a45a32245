#include "modes/soak/stalls.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"

#define CLOCK_JITTER 0.02 // seconds by which a spike with a period in time may miss its beat
enum { SAMPLES_HELD = 4 };

struct jolts jolts_new(const struct mix *mix, struct events *events, const struct trend *trend)
{
    return (struct jolts){.mix = mix,
                          .events = events,
                          .trend = trend,
                          .held = NEW(struct held_stall, mix->count),
                          .delays = NEW(struct delays, mix->count),
                          .by_load = NEW(struct count, mix->count)};
}

void jolts_free(struct jolts *jolts)
{
    for (size_t i = 0; i < jolts->mix->count; i++)
        free(jolts->by_load[i].rhythm);
    for (size_t i = 0; i < COLLECTIVE_COUNT; i++)
        free(jolts->by_collective[i].rhythm);
    free(jolts->all.rhythm);
    free(jolts->by_time.rhythm);
    free(jolts->by_load);
    free(jolts->held);
    free(jolts->delays);
}

static struct count *collective_count(struct jolts *jolts, size_t load)
{
    return &jolts->by_collective[collective_index(jolts->mix->loads[load].step.collective)];
}

void jolts_skip(struct jolts *jolts, size_t load, uint64_t operations)
{
    jolts->all.operations += operations;
    collective_count(jolts, load)->operations += operations;
    jolts->by_load[load].operations += operations;
}

static void name_absentee(const struct jolts *jolts, struct finding *finding, int rank)
{
    finding->rank = rank;
    if (rank != NOBODY)
        text_append(&finding->message,
                    "\nrank %d (host %s) was away from its CPU, and the others waited for it; look "
                    "there for other processes, swapping or a driver that blocks",
                    rank, job_host_of_rank(&jolts->events->session->job, rank));
}

static void tell_stall(struct jolts *jolts, size_t index, const struct stall *stall)
{
    const struct load *load = &jolts->mix->loads[index];
    char *name = load_name(jolts->mix, load);
    struct finding finding = finding_new("stall", "%s stood still for %s; it usually takes %s",
                                         name, duration_label(stall->seconds).text,
                                         duration_label(jolts->delays[index].time.median).text);
    free(name);
    name_absentee(jolts, &finding, stall->rank);
    finding.t = stall->t;
    finding.evidence = load_to_json(load);
    json_object_set_new(finding.evidence, "seconds", json_number(stall->seconds));
    events_add(jolts->events, finding);
    jolts->stalls++;
    jolts->stalled += stall->seconds;
    jolts->longest_stall = fmax(jolts->longest_stall, stall->seconds);
}

// One cause shows in several counts, and at a steady pace in time too.
static bool was_told(const struct jolts *jolts, const struct beat *beat, bool in_time)
{
    const struct told *told = &jolts->told;
    bool alike = told->rank == beat->rank && fabs(told->size - beat->size) < 0.5 * told->size;
    return jolts->periods > 0 && (told->period == beat->period || (alike && in_time));
}

// `what` is counted; NULL for time.
static void tell_period(struct jolts *jolts, const struct beat *beat, const char *what, double t)
{
    if (was_told(jolts, beat, !what))
        return;
    jolts->told = (struct told){beat->period, beat->rank, beat->size, t};
    jolts->periods++;
    struct finding finding =
        finding_new("periodic", "a spike of %s comes every ", duration_label(beat->size).text);
    if (what)
        text_append(&finding.message, "%.0f operations of %s", beat->period, what);
    else
        text_append(&finding.message, "%s", duration_label(beat->period).text);
    text_append(&finding.message, "; seen %d times", beat->spikes);
    name_absentee(jolts, &finding, beat->rank);
    finding.t = t;
    finding.evidence = json_pack("{so ss so so si}", "period", json_number(beat->period), "unit",
                                 what ? "operations" : "seconds", "of", json_text(what), "seconds",
                                 json_number(beat->size), "spikes", beat->spikes);
    events_add(jolts->events, finding);
}

struct spike {
    double t, seconds;
    int rank;
};

static bool finds_beat(struct count *count, bool in_time, const struct spike *spike,
                       struct beat *beat)
{
    if (!count->rhythm) {
        count->rhythm = NEW(struct rhythm, 1);
        *count->rhythm = rhythm_new(in_time ? CLOCK_JITTER : 0);
    }
    return rhythm_add(count->rhythm, in_time ? spike->t : (double)count->operations, spike->seconds,
                      spike->rank, beat);
}

static void add_spike(struct jolts *jolts, size_t index, const struct spike *spike)
{
    const struct load *load = &jolts->mix->loads[index];
    struct beat beat;
    if (finds_beat(&jolts->all, false, spike, &beat))
        tell_period(jolts, &beat, "the soak", spike->t);
    if (finds_beat(collective_count(jolts, index), false, spike, &beat))
        tell_period(jolts, &beat, load->step.collective->name, spike->t);
    if (finds_beat(&jolts->by_load[index], false, spike, &beat)) {
        char *name = load_name(jolts->mix, load);
        tell_period(jolts, &beat, name, spike->t);
        free(name);
    }
    if (finds_beat(&jolts->by_time, true, spike, &beat))
        tell_period(jolts, &beat, NULL, spike->t);
}

static void add_stall(struct jolts *jolts, size_t load, const struct stall *stall)
{
    if (!stall_is_stretch(stall) || jolts->mix->loads[load].step.bytes < BULK_BYTES)
        tell_stall(jolts, load, stall);
    else if (stall->seconds > jolts->held[load].stall.seconds)
        jolts->held[load] = (struct held_stall){*stall, jolts->trend->samples};
}

static void release_stalls(struct jolts *jolts, uint64_t after_samples)
{
    bool is_lost = trend_is_lost(jolts->trend);
    for (size_t i = 0; i < jolts->mix->count; i++) {
        struct held_stall *held = &jolts->held[i];
        if (!is_lost && jolts->trend->samples < held->since + after_samples)
            continue;
        if (!is_lost && held->stall.operations > 0)
            tell_stall(jolts, i, &held->stall);
        *held = (struct held_stall){0};
    }
}

void jolts_settle(struct jolts *jolts)
{
    release_stalls(jolts, SAMPLES_HELD);
}

void jolts_add(struct jolts *jolts, size_t load, const struct lap *lap, double t, bool cold)
{
    struct delays *delays = &jolts->delays[load];
    jolts_skip(jolts, load, 1);
    double spike = delays_spike(delays, lap->slowest), excess = delays_excess(delays, lap->cycle);
    // A slow stretch is one spike, or its evenly spaced operations would have a period.
    bool follows_one = jolts->was_spike;
    jolts->was_spike = spike > 0;
    if (spike > 0 && !cold && (!follows_one || lap_absentee(lap, spike) != NOBODY))
        add_spike(jolts, load, &(struct spike){t - spike, spike, lap_absentee(lap, spike)});

    // A rank that is held up after an operation's last barrier delays only the next one.
    int absentee = excess > 0 ? lap_absentee(lap, excess) : NOBODY;
    if (excess > 0 && absentee == NOBODY)
        absentee = lap_absentee(&jolts->previous, excess);
    jolts->previous = excess > 0 ? (struct lap){0} : *lap;
    struct stall stall;
    if (delays_stall(delays, t, excess, absentee, &stall))
        add_stall(jolts, load, &stall);
}

void jolts_finish(struct jolts *jolts)
{
    struct stall stall;
    for (size_t i = 0; i < jolts->mix->count; i++)
        if (delays_stall(&jolts->delays[i], 0, 0, NOBODY, &stall))
            add_stall(jolts, i, &stall);
    release_stalls(jolts, 0);
}
