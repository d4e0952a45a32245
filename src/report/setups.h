// Sorts runs by their hardware and settings. Only runs of one setup are ever pooled.
#ifndef REPORT_SETUPS_H
#define REPORT_SETUPS_H

#include "report/run.h"

struct setup {
    json_t *facts;         // values by name
    char *label;           // the facts that other setups of the same command lack; or NULL
    bool has_own_settings; // in that label, beside any hardware
    int hardware;          // the same for setups that differ only in settings and versions
    struct run **runs;
    size_t run_count;
};

struct setups {
    struct setup *each;
    size_t count;
};

// Also sets each run's `setup`.
struct setups setups_of(struct run *const *runs, size_t count);
void setups_free(struct setups *setups);

// In how many facts they differ.
size_t setup_distance(const struct setup *a, const struct setup *b);
// "node[01-16]", or NULL. Free it.
char *setup_host_ranges(const struct setup *setup, size_t limit);

// The path with '#' for each number, and without ".gz". Free it.
char *path_pattern(const char *path);

// Differs between any two runs, and changes nothing.
bool setting_is_incidental(const char *name);
// Not so for debug output, or for what differs from host to host in any case.
bool variable_can_change_speed(const char *variable);

#endif
