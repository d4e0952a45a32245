// The only ways for text to reach the page. Each escapes all that it formats; `tag` is the
// program's own, and may have attributes: "td class=number".
#ifndef REPORT_HTML_HTML_H
#define REPORT_HTML_HTML_H

#include <stdio.h>

#include "base/error.h"
#include "base/units.h"

void html_text(FILE *out, const char *format, ...) PRINTF_LIKE(2);
void html_element(FILE *out, const char *tag, const char *format, ...) PRINTF_LIKE(3);
// An element that holds `text`, cut short if it is very long; "unknown" for NULL.
void html_known(FILE *out, const char *tag, const char *text);
// The same for a text that it frees.
void html_taken(FILE *out, const char *tag, char *text);
// A term and its description, within a <dl>.
void html_fact(FILE *out, const char *term, const char *text);

// Starts a table. `headings` are parted by '|', and those of numbers start with '>'.
void html_table(FILE *out, const char *headings);
// Ends it, and says so if only `shown` of `count` rows are there.
void html_table_end(FILE *out, size_t shown, size_t count, const char *things);
void html_left_out(FILE *out, size_t shown, size_t count, const char *things);

// `tone` is pass, fail, warn or plain.
void html_badge(FILE *out, const char *tone, const char *word);

// All that comes before and after the content.
void html_begin(FILE *out, const char *title);
void html_end(FILE *out);

enum unit {
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_GBPS,
    UNIT_MICROSECONDS,
    UNIT_SHARE, // a change, with its sign
    UNIT_CLOCK  // seconds since 1970
};

// "41.2 GB/s"; a dash for NaN.
struct label quantity(enum unit unit, double value);
void html_quantity(FILE *out, enum unit unit, double value);

// `format` is strftime's.
struct label utc_label(double seconds, const char *format);

#endif
