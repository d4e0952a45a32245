// This process's communication variables as NCCL sees them: the environment's, and then those of
// NCCL's configuration files.
#ifndef PROBE_VARIABLES_H
#define PROBE_VARIABLES_H

#include <stddef.h>

struct variable {
    char *name, *value;
    char *file; // NULL for the environment
};

// Secrets are among them; see variable_is_secret.
struct variables {
    struct variable *items;
    size_t count;
    int nccl_version; // 0 where no NCCL loads, or nothing here depends on it
};

struct variables variables_read(void);
void variables_free(struct variables *variables);

// NULL where it is not set.
const char *variables_value(const struct variables *variables, const char *name);

// "NAME=value" for each that is no secret; ends in NULL. Free the texts and the array.
char **variables_public_entries(void);

#endif
