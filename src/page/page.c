#include "page/page.h"

void page_write_report(FILE *out, const struct report *report)
{
    fprintf(out, "<!DOCTYPE html><title>collbench</title><p>%zu runs\n", report->count);
}

void page_write_comparison(FILE *out, const struct comparison *comparison)
{
    fprintf(out, "<!DOCTYPE html><title>collbench</title><p>%zu curves\n", comparison->curve_count);
}
