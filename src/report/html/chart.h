// The one routine that draws values against a size, a count or the time.
#ifndef REPORT_HTML_CHART_H
#define REPORT_HTML_CHART_H

#include "report/html/axis.h"

// `low` and `high` are the band around `y`, or NaN. A `y` of NaN breaks the line.
struct sample {
    double x, y, low, high;
    bool flagged;
};

// Looks from 0 up differ in colour, dashes and marker.
enum { LOOKS = 6, LOOK_CEILING = LOOKS, LOOK_CROWD, LOOK_BARS, LOOK_LOWEST };

struct chart_series {
    char *name;
    int look;
    struct sample *samples; // by x
    size_t count;
};

// A moment, drawn as a line across the chart.
struct event {
    double x;
    bool fault;
    int number;
    const char *text;
};

enum chart_shape {
    CHART_HALF,  // two fit side by side
    CHART_STRIP, // as wide as the page
    CHART_SLIM,
    CHART_EVENTS // only numbers its events
};

struct chart {
    enum chart_shape shape;
    struct axis x, y;
    const char *flag; // what a flagged sample means
    bool less_is_worse;
    const struct event *events;
    size_t event_count;
    struct chart_series *series;
    size_t count;
};

// Against a logarithmic x, unless that is a clock. Times are logarithmic too.
struct chart chart_new(enum chart_shape shape, enum unit x, enum unit y);
// The result is valid until the next call.
struct chart_series *chart_add(struct chart *chart, int look, const char *format, ...)
    PRINTF_LIKE(3);
void series_add(struct chart_series *series, struct sample sample);
void series_add_value(struct chart_series *series, double x, double y);

// Also frees the series. Samples too close to tell apart merge into the worst of them.
void chart_write(FILE *out, struct chart *chart, const char *title_format, ...) PRINTF_LIKE(3);

#endif
