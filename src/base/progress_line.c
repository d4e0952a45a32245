#include "base/progress_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

#define QUIET_START 1.0 // seconds
#define CLEAR_LINE "\033[K"
// Up and down again. Open MPI 5's mpirun holds text back until a newline, so "\r" will not do.
#define TO_LINE_START "\033[A\n"

// The parent process, or its parent where MPICH's proxy stands between.
static long launcher_pid(void)
{
    static const char proxy[] = "(hydra_pmi_proxy) ";
    char stat[128];
    const char *name =
        file_peek(stat, sizeof stat, "/proc/%d/stat", getppid()) ? strstr(stat, proxy) : NULL;
    return name ? strtol(name + strlen(proxy) + strlen("S "), NULL, 10) : getppid();
}

static bool launcher_has_terminal(void)
{
    char link[64], target[64] = "";
    snprintf(link, sizeof link, "/proc/%ld/fd/2", launcher_pid());
    return readlink(link, target, sizeof target - 1) > 0 &&
           (strncmp(target, "/dev/pts/", 9) == 0 || strncmp(target, "/dev/tty", 8) == 0);
}

struct progress progress_start(bool wanted, bool forwarded)
{
    bool terminal = wanted && (isatty(STDERR_FILENO) || (forwarded && launcher_has_terminal()));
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
    fprintf(stderr, CLEAR_LINE "[%.0f s] %s" TO_LINE_START, now - progress->started, text);
    free(text);
    progress->shown = true;
}

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        fputs(CLEAR_LINE TO_LINE_START, stderr);
    progress->shown = false;
}
