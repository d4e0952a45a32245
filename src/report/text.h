// Reports and comparisons as plain text.
#ifndef REPORT_TEXT_H
#define REPORT_TEXT_H

#include "base/terminal.h"
#include "report/compare.h"

void text_write_report(FILE *out, const struct report *report);
// Only what does not pass, and the verdict.
void text_write_verdict(FILE *out, const struct report *report);
void text_write_comparison(FILE *out, const struct comparison *comparison);

#endif
