// From values to places along one side of a chart, and its ticks.
#ifndef REPORT_HTML_AXIS_H
#define REPORT_HTML_AXIS_H

#include "report/html/html.h"

enum { MAX_TICKS = 16 };

struct axis {
    enum unit unit;
    bool log;
    const char *title; // or NULL
    double epoch;      // of a clock, whose values are seconds from it; NaN if it is unknown

    double low, high; // of the values
    double from, to;  // their places
    double ticks[MAX_TICKS];
    size_t tick_count;
};

bool axis_can_show(const struct axis *axis, double value);
// Widens `low` and `high`, which start as NaN.
void axis_include(struct axis *axis, double value);
// Chooses about `ticks` ticks. With `round`, the axis also grows to end at round values.
void axis_settle(struct axis *axis, int ticks, bool round);
double axis_place(const struct axis *axis, double value);

struct label axis_tick_label(const struct axis *axis, double value);
struct label axis_value_label(const struct axis *axis, double value);

#endif
