// Folds a soak's windows into a fixed number of bins, which widen as it grows.
#ifndef REPORT_SOAK_HISTORY_H
#define REPORT_SOAK_HISTORY_H

#include "report/run.h"

// `*history` starts as NULL.
void history_add_window(struct history **history, const struct window_record *window);
void history_add_stall(struct history *history, double t);
void history_free(struct history *history);

#endif
