// One self-contained HTML page.
#ifndef REPORT_HTML_PAGE_H
#define REPORT_HTML_PAGE_H

#include <stdio.h>

#include "report/compare.h"

// Stands in each page's first kilobyte.
#define PAGE_MARK "<meta name=\"generator\" content=\"collbench"

bool page_is_ours(const char *path);

void page_write_report(FILE *out, const struct report *report);
void page_write_comparison(FILE *out, const struct comparison *comparison);

#endif
