// Numbers as people type and read them. The parsers take a whole string and refuse any junk.
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// In C syntax with `base` 0 (0x10, 010, and 0b10 too).
bool parse_integer(const char *text, int base, int64_t *value);
// Finite.
bool parse_real(const char *text, double *value);
// With or without its sign.
bool parse_percent(const char *text, double *percent);
// 8, 1e6, 1.5M, "2 GiB": powers of 1024, cut to whole bytes, up to LARGEST_SIZE.
bool parse_size(const char *text, int64_t *bytes);

// 90, 250ms, 1.5h, "2 days", 1h30m, and Slurm's [DAYS-]HH:MM:SS. A bare number is seconds.
bool parse_duration(const char *text, double *seconds);

struct label {
    char text[32];
};

// 512 B, 1.5 KiB, 8 GiB
struct label interval_label(double share); // "2.5%", or "unknown"
struct label size_label(size_t bytes);

// 12.5 us, 301 ms, 42.1 s, 5m03s, 71h59m
struct label duration_label(double seconds);

// "s" unless `count` is 1.
const char *plural(size_t count);

#endif
