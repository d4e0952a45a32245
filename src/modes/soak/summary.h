// A soak's figures and checks. In process 0 only.
#ifndef MODES_SOAK_SUMMARY_H
#define MODES_SOAK_SUMMARY_H

#include "modes/soak/timeline.h"

// The checks as they stand now. `is_final` adds those that need the whole soak's figures.
struct checks soak_checks(const struct timeline *timeline, bool is_final);

// Writes the closing records, and returns the text, to free.
char *soak_summary(const struct timeline *timeline, const struct checks *checks);

#endif
