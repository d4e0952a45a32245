#include "modes/soak/counter_monitor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/units.h"
#include "job/machine.h"
#include "modes/soak/counter_events.h"
#include "probe/monitor.h"
#include "probe/nvml.h"

// A value and the process that has it share a double's 53 bits, so that MAX finds both.
#define PROCESSES 0x1p21
#define LARGEST (0x1p32 - 1)

enum { PLACES_NAMED = 8, FINDINGS_SHOWN = 50 };

struct counter_monitor {
    const struct session *session;
    struct monitor monitor;
    struct device_totals *pasts; // one for each of its devices

    // In process 0.
    uint64_t totals[CLASS_COUNT];
    double limits[CLASS_COUNT];
    char *where;
    int places;
    size_t findings;
};

// Only doubles, to be combined with MAX.
struct peaks {
    double change[HEALTH_COUNT], state[HEALTH_COUNT];
    double slowness, temperature; // slowness is LARGEST less the clock
    double counter_events;
};

static void print_header(const struct counter_monitor *counters)
{
    const struct session *session = counters->session;
    const struct monitor *monitor = &counters->monitor;
    double sums[] = {(double)monitor->links.count, (double)monitor->gpus.count};
    group_combine(&session->job.world, COMBINE_SUM, sums, COUNT_OF(sums));
    size_t nics = (size_t)sums[0], gpus = (size_t)sums[1], hosts = (size_t)session->job.hosts;
    recorder_print(session->recorder,
                   text_format("# Counters: watching %zu NIC%s and %zu GPU%s on %zu host%s\n", nics,
                               plural(nics), gpus, plural(gpus), hosts, plural(hosts)));
    char *note = NULL;
    if (monitor->links.saturated)
        note = text_format("cannot watch counters that are stuck at their maximum: %s. Reset them, "
                           "as with perfquery -R.",
                           monitor->links.saturated);
    session_note(session, FINDING_COUNTER_SATURATED, note);
    free(note);
}

struct counter_monitor *counter_monitor_open(const struct session *session,
                                             const struct criteria *criteria)
{
    struct counter_monitor *counters = NEW(struct counter_monitor, 1);
    counters->session = session;
    counters->limits[CLASS_FLAP] = criteria_limit(criteria, CRITERION_FLAPS, 0);
    counters->limits[CLASS_LINK_ERROR] = criteria_limit(criteria, CRITERION_ERRORS, 0);
    session_enter(session, "finding the hosts' counters");
    heartbeat_advance(session->heartbeat, ACTIVITY_WORKING, 0);
    if (session->job.host.index == 0 && !machine_is_simulated())
        counters->monitor = monitor_open("", NVML_LIBRARY, session->job.hosts == 1);
    counters->pasts = NEW(struct device_totals, counters->monitor.count);
    heartbeat_advance(session->heartbeat, ACTIVITY_BARRIER, 0);
    print_header(counters);
    return counters;
}

static double pack(double value, int process)
{
    return value > 0 ? fmin(value, LARGEST) * PROCESSES + process : 0;
}

static struct extreme unpack(double packed)
{
    return (struct extreme){.value = floor(packed / PROCESSES),
                            .process = (int)fmod(packed, PROCESSES)};
}

static struct peaks sum_devices(const struct monitor *monitor, int process, double *changes)
{
    struct peaks peaks = {0};
    for (size_t i = 0; i < monitor->count; i++) {
        const struct readings *device = &monitor->devices[i];
        for (enum health_counter which = 0; which < HEALTH_COUNT; which++) {
            changes[which] += (double)device->of[which].change;
            peaks.change[which] = pack(changes[which], process);
            peaks.state[which] = fmax(peaks.state[which], device->of[which].state);
        }
        if (device->clock_mhz)
            peaks.slowness = fmax(peaks.slowness, pack(LARGEST - device->clock_mhz, process));
        peaks.temperature = fmax(peaks.temperature, pack(device->temperature_c, process));
    }
    return peaks;
}

static struct counter_deltas counter_deltas_from(const double *changes, const struct peaks *peaks)
{
    struct counter_deltas counter_deltas = {.min_clock_mhz = unpack(peaks->slowness),
                                            .max_temperature_c = unpack(peaks->temperature)};
    if (peaks->slowness > 0)
        counter_deltas.min_clock_mhz.value = LARGEST - counter_deltas.min_clock_mhz.value;
    for (enum health_counter which = 0; which < HEALTH_COUNT; which++) {
        struct extreme max = unpack(peaks->change[which]);
        counter_deltas.of[which] =
            (struct counter_delta){.change = changes[which],
                                   .lead = max.value,
                                   .process = max.process,
                                   .state = (enum reading_state)peaks->state[which]};
    }
    return counter_deltas;
}

static void add_place(struct counter_monitor *counters, const char *host, const char *device)
{
    if (counters->places > PLACES_NAMED)
        return;
    char *place = text_format("host %s (%s)", host, device);
    if (!counters->where || !strstr(counters->where, place)) {
        if (counters->places++ == PLACES_NAMED)
            text_append(&counters->where, " and more");
        else
            text_append(&counters->where, "%s%s", counters->where ? ", " : "", place);
    }
    free(place);
}

static void report_events(struct counter_monitor *counters, const struct counter_event *mine,
                          size_t count)
{
    const struct session *session = counters->session;
    size_t bytes;
    struct counter_event *all = group_gather_pieces(
        &session->job.world, mine ? (const void *)mine : "", count * sizeof *mine, &bytes);
    for (size_t i = 0; all && i < bytes / sizeof *all; i++) {
        const char *host = session->job.processes[all[i].process].host_name;
        enum health_class class = health_counter_class(all[i].which);
        struct finding finding = counter_events_finding(&all[i], host);
        if (class_is_fault(class) && (double)counters->totals[class] > counters->limits[class])
            finding.severity = SEVERITY_FAULT;
        if (class_is_fault(class))
            add_place(counters, host, all[i].device);
        if (counters->findings == FINDINGS_SHOWN)
            recorder_print(session->recorder,
                           text_format("# counter: further cases go to --results only\n"));
        (counters->findings++ < FINDINGS_SHOWN ? recorder_finding
                                               : recorder_store)(session->recorder, finding);
    }
    free(all);
}

double counter_monitor_sample(struct counter_monitor *counters, struct counter_deltas *deltas)
{
    const struct session *session = counters->session;
    const struct group *world = &session->job.world;
    heartbeat_advance(session->heartbeat, ACTIVITY_WORKING, 0);
    double start = clock_now();
    monitor_sample(&counters->monitor);
    struct counter_event *counter_events = NULL;
    size_t count = 0;
    for (size_t i = 0; i < counters->monitor.count; i++)
        counter_events_collect(&counter_events, &count, &counters->pasts[i],
                               &counters->monitor.devices[i], world->index);
    double changes[HEALTH_COUNT] = {0};
    struct peaks peaks = sum_devices(&counters->monitor, world->index, changes);
    peaks.counter_events = (double)count;
    double seconds = clock_now() - start;

    heartbeat_advance(session->heartbeat, ACTIVITY_BARRIER, 0);
    group_combine(world, COMBINE_SUM, changes, HEALTH_COUNT);
    group_combine(world, COMBINE_MAX, (double *)&peaks, sizeof peaks / sizeof(double));
    for (enum health_counter which = 0; which < HEALTH_COUNT; which++)
        counters->totals[health_counter_class(which)] += (uint64_t)fmin(changes[which], 0x1p53);
    if (peaks.counter_events > 0)
        report_events(counters, counter_events, count);
    free(counter_events);
    if (deltas)
        *deltas = counter_deltas_from(changes, &peaks);
    return seconds;
}

struct counter_totals counter_monitor_totals(const struct counter_monitor *counters)
{
    return (struct counter_totals){.flaps = counters->totals[CLASS_FLAP],
                                   .errors = counters->totals[CLASS_LINK_ERROR],
                                   .gpu_faults = counters->totals[CLASS_GPU_FAULT],
                                   .fatal_events = counters->totals[CLASS_FATAL],
                                   .where = counters->where};
}

void counter_monitor_close(struct counter_monitor *counters)
{
    if (!counters)
        return;
    monitor_close(&counters->monitor);
    free(counters->pasts);
    free(counters->where);
    free(counters);
}
