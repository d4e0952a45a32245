#include "base/clock.h"

static struct date date_as(const char *format, struct tm *(*split)(const time_t *, struct tm *))
{
    struct date date = {""};
    struct tm fields;
    time_t now = time(NULL);
    strftime(date.text, sizeof date.text, format, split(&now, &fields));
    return date;
}

struct date date_local(void)
{
    return date_as("%Y-%m-%d %H:%M:%S", localtime_r);
}

struct date date_utc(void)
{
    return date_as("%Y-%m-%dT%H:%M:%SZ", gmtime_r);
}
