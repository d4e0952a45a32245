// Where a thread's time went, from one operation to the next. Ranks that wait for another one spin,
// so the one that was away from its CPU is the one that held them up.
#ifndef HARNESS_MEASURE_SCHED_STATS_H
#define HARNESS_MEASURE_SCHED_STATS_H

#include <stdbool.h>

// Seconds since the mark before.
struct presence_times {
    double cycle;
    double off_cpu; // for any reason
    double asleep;  // stopped or blocked, rather than waiting for a CPU
};

struct attendance {
    int scheduler_file; // or -1
    double marked_at, cpu, queued;
    double unexplained; // off the CPU since `queued` was read
};

// From the thread that it follows.
struct attendance attendance_open(void);
struct presence_times attendance_mark(struct attendance *attendance);
void attendance_close(struct attendance *attendance);

// The calling thread's seconds so far.
struct cpu_usage {
    double wall, cpu, queued;
    long preemptions;
};

struct cpu_usage cpu_usage_now(void);
// Whether the thread has since waited for a CPU a fifth of the time. Sleep does not count.
bool cpu_was_shared(const struct cpu_usage *before);

#endif
