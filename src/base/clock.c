#include "base/clock.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static struct date date_as(const char *format, time_t when,
                           struct tm *(*split)(const time_t *, struct tm *))
{
    struct date date = {""};
    struct tm fields;
    strftime(date.text, sizeof date.text, format, split(&when, &fields));
    return date;
}

struct date date_local(void)
{
    return date_as("%Y-%m-%d %H:%M:%S", time(NULL), localtime_r);
}

struct date date_utc(void)
{
    return date_as("%Y-%m-%dT%H:%M:%SZ", time(NULL), gmtime_r);
}

struct date date_utc_ago(double seconds)
{
    double whole, fraction = modf(clock_seconds(CLOCK_REALTIME) - seconds, &whole);
    struct date date = date_as("%Y-%m-%dT%H:%M:%S", (time_t)whole, gmtime_r);
    size_t length = strlen(date.text);
    snprintf(date.text + length, sizeof date.text - length, ".%03dZ", (int)(1000 * fraction));
    return date;
}
