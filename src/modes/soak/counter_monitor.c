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

struct watch {
    const struct session *session;
    struct monitor monitor;
    struct device_past *pasts; // one for each of its devices

    // In process 0.
    uint64_t totals[CLASS_COUNT];
    char *where;
    int places;
    size_t findings;
};

// Only doubles, to be combined with MAX.
struct peaks {
    double change[SIGN_COUNT], state[SIGN_COUNT];
    double slowness, temperature; // slowness is LARGEST less the clock
    double news;
};

static void print_header(const struct watch *watch)
{
    const struct session *session = watch->session;
    const struct monitor *monitor = &watch->monitor;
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
    session_note(session, "counter_saturated", note);
    free(note);
}

struct watch *watch_open(const struct session *session)
{
    struct watch *watch = NEW(struct watch, 1);
    watch->session = session;
    session_enter(session, "finding the hosts' counters");
    pulse_move(session->pulse, ACTIVITY_WORKING, 0);
    if (session->job.host.index == 0 && !machine_is_simulated())
        watch->monitor = monitor_open("", NVML_LIBRARY, session->job.hosts == 1);
    watch->pasts = NEW(struct device_past, watch->monitor.count);
    pulse_move(session->pulse, ACTIVITY_MEETING, 0);
    print_header(watch);
    return watch;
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
        for (enum sign sign = 0; sign < SIGN_COUNT; sign++) {
            changes[sign] += (double)device->of[sign].change;
            peaks.change[sign] = pack(changes[sign], process);
            peaks.state[sign] = fmax(peaks.state[sign], device->of[sign].state);
        }
        if (device->clock_mhz)
            peaks.slowness = fmax(peaks.slowness, pack(LARGEST - device->clock_mhz, process));
        peaks.temperature = fmax(peaks.temperature, pack(device->temperature_c, process));
    }
    return peaks;
}

static struct movement movement_from(const double *changes, const struct peaks *peaks)
{
    struct movement movement = {.least_clock_mhz = unpack(peaks->slowness),
                                .most_temperature_c = unpack(peaks->temperature)};
    if (peaks->slowness > 0)
        movement.least_clock_mhz.value = LARGEST - movement.least_clock_mhz.value;
    for (enum sign sign = 0; sign < SIGN_COUNT; sign++) {
        struct extreme most = unpack(peaks->change[sign]);
        movement.of[sign] = (struct moved){.change = changes[sign],
                                           .lead = most.value,
                                           .process = most.process,
                                           .state = (enum reading_state)peaks->state[sign]};
    }
    return movement;
}

static void add_place(struct watch *watch, const char *host, const char *device)
{
    if (watch->places > PLACES_NAMED)
        return;
    char *place = text_format("host %s (%s)", host, device);
    if (!watch->where || !strstr(watch->where, place)) {
        if (watch->places++ == PLACES_NAMED)
            text_append(&watch->where, " and more");
        else
            text_append(&watch->where, "%s%s", watch->where ? ", " : "", place);
    }
    free(place);
}

static void tell(struct watch *watch, const struct news *mine, size_t count)
{
    const struct session *session = watch->session;
    size_t bytes;
    struct news *all = group_gather_pieces(&session->job.world, mine ? (const void *)mine : "",
                                           count * sizeof *mine, &bytes);
    for (size_t i = 0; all && i < bytes / sizeof *all; i++) {
        const char *host = session->job.processes[all[i].process].host_name;
        if (class_is_fault(sign_class(all[i].sign)))
            add_place(watch, host, all[i].device);
        if (watch->findings == FINDINGS_SHOWN)
            recorder_print(session->recorder,
                           text_format("# counter: further cases go to --results only\n"));
        (watch->findings++ < FINDINGS_SHOWN ? recorder_finding : recorder_store)(
            session->recorder, news_finding(&all[i], host));
    }
    free(all);
}

double watch_sample(struct watch *watch, struct movement *moved)
{
    const struct session *session = watch->session;
    const struct group *world = &session->job.world;
    pulse_move(session->pulse, ACTIVITY_WORKING, 0);
    double start = clock_now();
    monitor_sample(&watch->monitor);
    struct news *news = NULL;
    size_t count = 0;
    for (size_t i = 0; i < watch->monitor.count; i++)
        news_collect(&news, &count, &watch->pasts[i], &watch->monitor.devices[i], world->index);
    double changes[SIGN_COUNT] = {0};
    struct peaks peaks = sum_devices(&watch->monitor, world->index, changes);
    peaks.news = (double)count;
    double seconds = clock_now() - start;

    pulse_move(session->pulse, ACTIVITY_MEETING, 0);
    group_combine(world, COMBINE_SUM, changes, SIGN_COUNT);
    group_combine(world, COMBINE_MAX, (double *)&peaks, sizeof peaks / sizeof(double));
    if (peaks.news > 0)
        tell(watch, news, count);
    free(news);
    for (enum sign sign = 0; sign < SIGN_COUNT; sign++)
        watch->totals[sign_class(sign)] += (uint64_t)fmin(changes[sign], 0x1p53);
    if (moved)
        *moved = movement_from(changes, &peaks);
    return seconds;
}

struct watch_totals watch_totals(const struct watch *watch)
{
    return (struct watch_totals){.flaps = watch->totals[CLASS_FLAP],
                                 .errors = watch->totals[CLASS_LINK_ERROR],
                                 .gpu_faults = watch->totals[CLASS_GPU_FAULT],
                                 .fatal_events = watch->totals[CLASS_FATAL],
                                 .where = watch->where};
}

void watch_close(struct watch *watch)
{
    if (!watch)
        return;
    monitor_close(&watch->monitor);
    free(watch->pasts);
    free(watch->where);
    free(watch);
}
