// When a growing size has reached its plateau, and whether that is enough. Pure functions.
#ifndef MODES_ACCEPT_PLATEAU_H
#define MODES_ACCEPT_PLATEAU_H

#include "records/checks.h"
#include "records/records.h"

// `results` are of sizes that double. It goes by the slowest rank, whose time all processes share.
bool plateau_reached(const struct result *results, size_t count);

struct plateau_params {
    double tolerance;        // a share, as 0.05
    double oversubscription; // 1 or more
    bool fills_nics;         // the library is known to use every NIC for this collective
    bool has_threshold;      // the user has said what busbw is enough
};

// Whether the needed share of the ceiling lies within the result's interval.
bool plateau_is_open(const struct result *plateau, const struct plateau_params *params);

// Adds the check against the ceiling. The last result is the plateau: buffers on the way can
// flatter a smaller size.
void plateau_judge(const struct result *results, size_t count, const struct plateau_params *params,
                   struct checks *checks);

#endif
