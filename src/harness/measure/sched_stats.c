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
static double read_queued(const struct attendance *attendance)
{
    char text[96] = "";
    bool has_text = pread(attendance->scheduler_file, text, sizeof text - 1, 0) > 0;
    const char *second = has_text ? strchr(text, ' ') : NULL;
    return second ? 1e-9 * strtod(second, NULL) : NAN;
}

struct attendance attendance_open(void)
{
    struct attendance attendance = {.scheduler_file =
                                        open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC),
                                    .marked_at = clock_now(),
                                    .cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID)};
    attendance.queued = read_queued(&attendance);
    return attendance;
}

struct presence_times attendance_mark(struct attendance *attendance)
{
    double now = clock_now(), cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    struct presence_times times = {.cycle = now - attendance->marked_at};
    times.off_cpu = fmax(times.cycle - (cpu - attendance->cpu), 0);
    attendance->marked_at = now;
    attendance->cpu = cpu;
    attendance->unexplained += times.off_cpu;
    if (attendance->unexplained < NOTICEABLE)
        return times;
    double queued = read_queued(attendance);
    times.asleep = fmax(times.off_cpu - (queued - attendance->queued), 0); // 0 for NaN
    attendance->queued = queued;
    attendance->unexplained = 0;
    return times;
}

void attendance_close(struct attendance *attendance)
{
    if (attendance->scheduler_file >= 0)
        close(attendance->scheduler_file);
}

struct cpu_usage cpu_usage_now(void)
{
    struct attendance now = attendance_open();
    attendance_close(&now);
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (struct cpu_usage){now.marked_at, now.cpu, now.queued, usage.ru_nivcsw};
}

bool cpu_was_shared(const struct cpu_usage *before)
{
    struct cpu_usage after = cpu_usage_now();
    double wall = after.wall - before->wall, off_cpu = wall - (after.cpu - before->cpu);
    double waiting = fmin(off_cpu, after.queued - before->queued); // off_cpu for NaN
    return after.preemptions > before->preemptions && waiting > 0.2 * wall;
}
