// Why a collective loses bandwidth as groups grow, from the scale ladder's rows.
#ifndef MODES_SWEEP_LADDER_ANALYSIS_H
#define MODES_SWEEP_LADDER_ANALYSIS_H

#include "records/records.h"

// busbw over the groups of one size.
struct extremes {
    double min, median, max;
};

struct ladder_row {
    const char *collective;
    int series;        // rows of one collective, type, op and root share it
    int service_level; // or NOBODY
    int hosts, groups; // in each group, and how many groups
    size_t size;
    double
        crossing; // the share of busbw that crosses hosts, where that grows with the group; else 1
    struct extremes alone, together;
    char *slowest; // the hosts of the group that was slowest alone
};

enum { LADDER_TRIALS = 3 }; // of a group that seems slow, whose best counts

// Whether a group is further behind like ones than longer routes could explain.
bool is_gross_loss(double busbw, double usual_busbw, size_t size);
bool ladder_has_slow_group(const struct ladder_row *row);

// `rows` come by service level, then by growing groups, then by series and growing size. The
// caller frees the findings.
struct finding *ladder_explain(const struct ladder_row *rows, size_t count, size_t *found);

#endif
