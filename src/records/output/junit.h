// Checks as JUnit XML, for CI systems.
#ifndef RECORDS_OUTPUT_JUNIT_H
#define RECORDS_OUTPUT_JUNIT_H

#include "records/checks.h"

// An inconclusive check is a failure there, since CI systems count a skipped one as a pass.
char *junit_text(const struct checks *checks);

// Creates a report that says that the run did not finish. A hang or a kill leaves it so.
struct error *junit_create(const char *path, int *descriptor);
// Replaces that report, closes the file, and sets `*descriptor` to -1.
struct error *junit_finish(int *descriptor, const char *path, const struct checks *checks);

#endif
