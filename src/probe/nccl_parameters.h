// NCCL's integer settings and their defaults, by version.
#ifndef PROBE_NCCL_PARAMETERS_H
#define PROBE_NCCL_PARAMETERS_H

#include <stdbool.h>
#include <stdint.h>

#define NO_DEFAULT INT64_MIN

// Whether this version (22809 for 2.28.9; 0 if unknown) reads the variable as an integer.
// `*preset` is then what it takes when the variable is not set, or NO_DEFAULT if that is not known.
bool nccl_integer_parameter(const char *name, int version, int64_t *preset);

#endif
