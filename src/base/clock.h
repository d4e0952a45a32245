#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <time.h>

static inline double clock_seconds(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// Seconds from an arbitrary start; never goes back.
static inline double clock_now(void)
{
    return clock_seconds(CLOCK_MONOTONIC);
}

struct date {
    char text[32];
};

// 2027-01-02 13:25:23
struct date date_local(void);
// 2027-01-02T12:25:23Z
struct date date_utc(void);
// 2027-01-02T12:25:23.250Z
struct date date_utc_ago(double seconds);

#endif
