// An option is one table row, from which parsing, range checks, help and the run record follow.
#ifndef BASE_OPTION_PARSER_H
#define BASE_OPTION_PARSER_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum option_kind {
    OPTION_INTEGER,  // int64_t
    OPTION_HEX,      // int64_t
    OPTION_SIZE,     // int64_t
    OPTION_CHOICE,   // int64_t: an index into `choices`
    OPTION_SWITCH,   // int64_t: takes no value
    OPTION_REAL,     // double
    OPTION_PERCENT,  // double: 5 or 5%
    OPTION_DURATION, // double: seconds
    OPTION_TEXT      // const char *
};

#define OPTION_ALL (-1)                    // the value of the word "all"
#define OPTION_UNSET (-(INT64_C(1) << 40)) // a number that has no preset and was not given

struct option_row {
    char letter;
    const char *name; // the long flag; in capitals, an environment variable instead
    enum option_kind kind;
    size_t offset;
    const char *preset;
    const char *help;
    double lowest, highest; // unchecked if both are 0
    const char *const *choices;
    int choice_count;
    bool takes_all;
    bool per_process;  // may differ between the processes of a job
    unsigned commands; // a mask of the commands that take it; 0 for all
};

struct option_table {
    const struct option_row *rows;
    size_t count;
    unsigned command;
};

struct operands {
    const char **words;
    size_t count;
};

bool option_applies(const struct option_table *table, const struct option_row *row);
bool option_is_real(const struct option_row *row);
bool option_is_variable(const struct option_row *row);

struct error *options_set_presets(const struct option_table *table, void *values);

// Fills `values` from presets, the environment and `arguments` (which end in NULL), GNU style.
struct error *options_parse(const struct option_table *table, char **arguments, void *values,
                            struct operands *operands);

// The value as it could be typed, or NULL if it is unset. The caller frees it.
char *option_value(const struct option_row *row, const void *values);

void options_print_help(const struct option_table *table);

#endif
