// A line on stderr that says how far a long run is. It shows only on a terminal.
#ifndef BASE_PROGRESS_LINE_H
#define BASE_PROGRESS_LINE_H

#include "base/error.h"

struct progress {
    bool wanted, shown;
    double started;
};

// `forwarded`: the parent process is a launcher that copies our stderr to its own.
struct progress progress_start(bool wanted, bool forwarded);
void progress_show(struct progress *progress, const char *format, ...) PRINTF_LIKE(2);
void progress_clear(struct progress *progress);

#endif
