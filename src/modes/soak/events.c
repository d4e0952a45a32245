#include "modes/soak/events.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

// Days of stalls would bury everything else in the log.
enum { STALLS_PRINTED = 20 };

void events_add(struct events *events, struct finding finding)
{
    if (finding.rank != NOBODY)
        finding.host = job_host_of_rank(&events->session->job, finding.rank);
    APPEND(events->waiting, events->waiting_count, finding);
}

static void add_window(struct counter_window *sum, const struct counter_window *more)
{
    counter_deltas_add(&sum->deltas, &more->deltas);
    sum->end += more->end - more->start;
}

void events_note_counters(struct events *events, const struct counter_deltas *deltas, double start,
                          double end)
{
    struct counter_window *slot = &events->recent[events->windows++ % WINDOWS_KEPT];
    add_window(&events->older, slot);
    *slot = (struct counter_window){*deltas, start, end};
}

static void add_counters(const struct events *events, struct finding *finding)
{
    const struct job *job = &events->session->job;
    struct counter_window *during = NEW(struct counter_window, 2), *before = during + 1;
    *before = events->older;
    for (size_t i = 0; i < WINDOWS_KEPT; i++)
        add_window(events->recent[i].end > finding->t ? during : before, &events->recent[i]);
    const char *suspect = NULL;
    char *text = counter_deltas_explain(&during->deltas, during->end, &before->deltas, before->end,
                                        job, &suspect);
    if (text)
        text_append(&finding->message, "\n%s", text);
    finding->host = finding->host ? finding->host : suspect;
    json_object_set_new(finding->evidence, "counters",
                        counter_deltas_to_json(&during->deltas, job));
    free(text);
    free(during);
}

static bool is_worth_printing(struct events *events, const struct finding *finding)
{
    if (finding->kind != FINDING_STALL)
        return true;
    double seconds = json_number_value(json_object_get(finding->evidence, "seconds"));
    if (events->stalls_printed >= STALLS_PRINTED && seconds < 1.1 * events->longest_printed)
        return false;
    events->longest_printed = seconds > events->longest_printed ? seconds : events->longest_printed;
    if (++events->stalls_printed == STALLS_PRINTED)
        recorder_print(events->session->recorder,
                       text_format("# After the next stall, only longer ones are printed; "
                                   "--results has all\n"));
    return true;
}

void events_publish(struct events *events)
{
    struct recorder *recorder = events->session->recorder;
    for (size_t i = 0; i < events->waiting_count; i++) {
        struct finding finding = events->waiting[i];
        struct date date = date_utc_ago(recorder_time(recorder) - finding.t);
        char *message = text_format("%s: %s", date.text, finding.message);
        free(finding.message);
        finding.message = message;
        json_object_set_new(finding.evidence, "time", json_string(date.text));
        add_counters(events, &finding);
        (is_worth_printing(events, &finding) ? recorder_finding : recorder_store)(recorder,
                                                                                  finding);
    }
    free(events->waiting);
    events->waiting = NULL;
    events->waiting_count = 0;
}
