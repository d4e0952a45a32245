// What changed from one set of runs to another.
#ifndef REPORT_COMPARE_H
#define REPORT_COMPARE_H

#include "report/report.h"

enum change_verdict { SPEED_SAME, SPEED_UNSURE, SPEED_BETTER, SPEED_WORSE };
extern const char *const change_words[]; // "same", "unsure", "better", "WORSE"

struct size_change {
    struct point base, new; // each over all runs of its side
    double change;          // in speed, as a share: -0.1 is 10% slower
    double noise;           // the half width of its interval; NaN without repeats
    enum change_verdict verdict;
};

struct curve_change {
    char *name;
    struct size_change *sizes; // those that both have
    size_t count;
};

struct difference {
    char *name, *base, *new; // "versions.nccl", "2.27.3", "2.28.9"
};

struct comparison {
    const struct report *base, *new;
    struct curve_change *curves;
    size_t curve_count;
    struct difference *differences;
    size_t difference_count;
    char **notes; // what could not be compared, and why
    size_t note_count;
    size_t lacking;           // sizes that only BASE has a time for
    struct findings findings; // hosts that lost more than the others, or that NEW lacks

    size_t counts[SPEED_WORSE + 1];
    enum status status;
    char *headline; // the verdict's reason
};

// `tolerance` is a share.
struct comparison compare_reports(const struct report *base, const struct report *new,
                                  double tolerance);
void comparison_free(struct comparison *comparison);

#endif
