#include "harness/measure/sched_stats.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"

// Shorter absences are not worth a system call.
#define NOTICEABLE 100e-6

// The time that the thread has waited for a CPU; NaN if the kernel does not say.
static double read_queued(const struct sched_stats *sched_stats)
{
    char text[96] = "";
    bool has_text = pread(sched_stats->scheduler_file, text, sizeof text - 1, 0) > 0;
    const char *second = has_text ? strchr(text, ' ') : NULL;
    return second ? 1e-9 * strtod(second, NULL) : NAN;
}

struct sched_stats sched_stats_open(void)
{
    struct sched_stats sched_stats = {.scheduler_file =
                                          open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC),
                                      .marked_at = clock_now(),
                                      .cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID)};
    sched_stats.queued = read_queued(&sched_stats);
    return sched_stats;
}

struct sched_times sched_stats_mark(struct sched_stats *sched_stats)
{
    double now = clock_now(), cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    struct sched_times times = {.cycle = now - sched_stats->marked_at};
    times.off_cpu = fmax(times.cycle - (cpu - sched_stats->cpu), 0);
    sched_stats->marked_at = now;
    sched_stats->cpu = cpu;
    sched_stats->unexplained += times.off_cpu;
    if (sched_stats->unexplained < NOTICEABLE)
        return times;
    double queued = read_queued(sched_stats);
    times.asleep = fmax(times.off_cpu - (queued - sched_stats->queued), 0); // 0 for NaN
    sched_stats->queued = queued;
    sched_stats->unexplained = 0;
    return times;
}

void sched_stats_close(struct sched_stats *sched_stats)
{
    if (sched_stats->scheduler_file >= 0)
        close(sched_stats->scheduler_file);
}

struct cpu_usage cpu_usage_now(void)
{
    struct sched_stats now = sched_stats_open();
    sched_stats_close(&now);
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (struct cpu_usage){now.marked_at, now.cpu, now.queued, usage.ru_nivcsw};
}

double cpu_wait_share(const struct cpu_usage *before)
{
    struct cpu_usage after = cpu_usage_now();
    double wall = after.wall - before->wall, off_cpu = wall - (after.cpu - before->cpu);
    double waiting = fmin(off_cpu, after.queued - before->queued); // off_cpu for NaN
    return after.preemptions > before->preemptions && waiting > 0 ? waiting / wall : 0;
}
