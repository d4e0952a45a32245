#include "results/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

#define QUIET_START 1.0 // seconds
#define CLEAR_LINE "\033[K"

static bool parent_has_terminal(void)
{
    char link[64], target[64] = "";
    snprintf(link, sizeof link, "/proc/%d/fd/2", getppid());
    return readlink(link, target, sizeof target - 1) > 0 &&
           (strncmp(target, "/dev/pts/", 9) == 0 || strncmp(target, "/dev/tty", 8) == 0);
}

struct progress progress_start(bool wanted, bool forwarded)
{
    bool terminal = wanted && (isatty(STDERR_FILENO) || (forwarded && parent_has_terminal()));
    return (struct progress){.wanted = terminal, .started = clock_now()};
}

void progress_show(struct progress *progress, const char *format, ...)
{
    double now = clock_now();
    if (!progress->wanted || now - progress->started < QUIET_START)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    // The cursor goes back, so that a row which a launcher forwards first overwrites this line.
    fprintf(stderr, CLEAR_LINE "[%.0f s] %s\r", now - progress->started, text);
    free(text);
    progress->shown = true;
}

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        fputs(CLEAR_LINE, stderr);
    progress->shown = false;
}
