// Which hosts each threshold has been held against, so that one run's match does not cover for
// others.
#ifndef REPORT_COVERAGE_H
#define REPORT_COVERAGE_H

#include "report/report.h"

// Set `criteria`, and zero the rest.
struct coverage {
    const struct criteria *criteria;
    struct covered_place {
        char *name;      // its hosts, or else its file
        uint8_t *states; // by criterion
        const struct text_list *hosts;
    } * places;
    json_t *indexes; // of the places
    size_t count;
    const struct run *run; // the last, and its states
    uint8_t *run_states;
};

void coverage_add(struct coverage *coverage, const struct run *run, size_t threshold, bool matched);
// Adds a finding for each threshold or soak's limit that nothing matched, or that some hosts
// escaped.
void coverage_report(const struct coverage *coverage, struct report *report);
void coverage_free(struct coverage *coverage);

#endif
