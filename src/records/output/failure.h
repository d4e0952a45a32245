#ifndef RECORDS_OUTPUT_FAILURE_H
#define RECORDS_OUTPUT_FAILURE_H

#include "base/error.h"

// Writes out what libraries have left in stdio's buffers, before an exit that would not.
void flush_library_output(void);

// Prints why a run ends, in the words that nccl-tests' users search logs for. `library` may be
// NULL.
void print_failure(enum code code, const char *host, const char *library, const char *message);

#endif
