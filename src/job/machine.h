// What this process runs on: a real host, or one of SimGrid's (doc/simulation.md).
#ifndef JOB_MACHINE_H
#define JOB_MACHINE_H

#include <stdbool.h>
#include <stddef.h>

// All ranks are then in one process, whose real host says nothing about theirs.
bool machine_is_simulated(void);

void machine_name(char *name, size_t size);

// Until clock_now reaches `time`, and as exactly as it can.
void machine_wait_until(double time);

// How long to leave a library alone that has been polled for `waited` seconds.
double machine_poll_gap(double waited);

#endif
