#include "harness/watchdog/native/stack.h"

#include <execinfo.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/numbers.h"

enum { SAMPLES = 4, HANDLER_FRAMES = 2, TIME_LEFT_MS = 500 };

void stack_prepare(void)
{
    void *frame;
    backtrace(&frame, 1); // loads the unwinder, which a signal handler could not
}

static void take_sample(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    struct stack_sample *sample = info->si_value.sival_ptr;
    if (info->si_code == SI_QUEUE && info->si_pid == getpid())
        sample->depth = backtrace(sample->frames, COUNT_OF(sample->frames));
}

static bool interrupt(pthread_t thread, struct stack_sample *sample)
{
    sample->depth = 0;
    pthread_sigqueue(thread, SIGRTMAX - 2, (union sigval){.sival_ptr = sample});
    for (int waited = 0; sample->depth == 0 && waited < TIME_LEFT_MS; waited++)
        usleep(1000);
    return sample->depth > 0;
}

// From /proc rather than dladdr, whose lock the stuck thread may hold.
static void file_at(const char *maps, uintptr_t address, char *name, size_t size)
{
    snprintf(name, size, "?");
    for (const char *line = maps; *line; line += *line == '\n') {
        char *rest;
        uintptr_t start = strtoumax(line, &rest, 16), end = strtoumax(rest + 1, NULL, 16);
        size_t length = strcspn(line, "\n");
        const char *slash = memrchr(line, '/', length);
        if (slash && address >= start && address < end)
            snprintf(name, size, "%.*s", (int)(line + length - slash - 1), slash + 1);
        line += length;
    }
}

static bool communicates(const char *file)
{
    static const char *const libraries[] = {
        "libmpi.so*", "libmpich*.so*", "libmpi_gnu*",  "libmpi_cray*", "libopen-*",   "libpmi*",
        "mca_*",      "libnccl*",      "libuc[cpst]*", "libfabric*",   "libibverbs*", "libmlx*",
        "librxe*",    "libefa*",       "libcuda*",     "libhcoll*",    "libpsm*"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (fnmatch(libraries[i], file, 0) == 0)
            return true;
    return false;
}

static bool read_sample(const char *maps, const struct stack_sample *sample, char *text,
                        size_t size)
{
    bool in_library = false;
    text[0] = '\0';
    for (int i = HANDLER_FRAMES; i < sample->depth; i++) {
        char file[64];
        file_at(maps, (uintptr_t)sample->frames[i], file, sizeof file);
        in_library |= communicates(file);
        size_t used = strlen(text);
        if (!strstr(text, file))
            snprintf(text + used, size - used, "%s%s", used ? " < " : "", file);
    }
    return in_library;
}

enum stack stack_inspect(pthread_t thread, struct stack_sample *sample, char *text, size_t size)
{
    struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGRTMAX - 2, &action, NULL);
    char *maps = NULL;
    error_free(file_read_text("/proc/self/maps", 64 * MIB, &maps));
    enum stack stack = maps ? STACK_ELSEWHERE : STACK_NOT_SEEN;
    for (int i = 0; i < SAMPLES && stack == STACK_ELSEWHERE; i++) {
        if (!interrupt(thread, sample))
            stack = STACK_BLOCKED;
        else if (read_sample(maps, sample, text, size))
            stack = STACK_IN_LIBRARY;
    }
    free(maps);
    return stack;
}
