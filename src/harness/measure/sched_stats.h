// Where a thread's time went, from one operation to the next. Ranks that wait for another one spin,
// so the one that was away from its CPU is the one that held them up.
#ifndef HARNESS_MEASURE_SCHED_STATS_H
#define HARNESS_MEASURE_SCHED_STATS_H

#include <stdbool.h>

// Seconds since the mark before.
struct sched_times {
    double cycle;
    double off_cpu; // for any reason
    double asleep;  // stopped or blocked, rather than waiting for a CPU
};

struct sched_stats {
    int scheduler_file; // or -1
    double marked_at, cpu, queued;
    double unexplained; // off the CPU since `queued` was read
};

// From the thread that it follows.
struct sched_stats sched_stats_open(void);
struct sched_times sched_stats_mark(struct sched_stats *sched_stats);
void sched_stats_close(struct sched_stats *sched_stats);

// The calling thread's seconds so far.
struct cpu_usage {
    double wall, cpu, queued;
    long preemptions;
};

struct cpu_usage cpu_usage_now(void);
// The share of the time since for which the thread has waited for a CPU. Sleep does not count.
double cpu_wait_share(const struct cpu_usage *before);

#endif
