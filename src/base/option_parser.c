#include "base/option_parser.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/units.h"

bool option_applies(const struct option_table *table, const struct option_row *row)
{
    return !row->commands || (row->commands & table->command);
}

bool option_is_variable(const struct option_row *row)
{
    return isupper((unsigned char)row->name[0]);
}

bool option_is_real(const struct option_row *row)
{
    return row->kind == OPTION_REAL || row->kind == OPTION_PERCENT || row->kind == OPTION_DURATION;
}

static bool is_flag(const struct option_table *table, const struct option_row *row)
{
    return option_applies(table, row) && !option_is_variable(row);
}

static char *choice_list(const struct option_row *row)
{
    char *list = NULL;
    for (int i = 0; i < row->choice_count; i++)
        text_append(&list, "%s%s", i ? "|" : "", row->choices[i]);
    text_append(&list, "%s", row->takes_all ? "|all" : "");
    return list;
}

static struct error *parse_choice(const struct option_row *row, const char *text, int64_t *value)
{
    for (*value = 0; *value < row->choice_count; ++*value)
        if (strcasecmp(text, row->choices[*value]) == 0)
            return NULL;
    char *list = choice_list(row);
    struct error *error = fail(CODE_USAGE, "'%s' is not one of %s", text, list);
    free(list);
    return error;
}

static struct error *check_range(const struct option_row *row, const char *text, double value)
{
    if (row->lowest == 0 && row->highest == 0)
        return NULL;
    if (value < row->lowest)
        return fail(CODE_USAGE, "'%s' is below the least value, %.16g", text, row->lowest);
    if (value > row->highest)
        return fail(CODE_USAGE, "'%s' is above the greatest value, %.0f", text, row->highest);
    return NULL;
}

static struct error *parse_value(const struct option_row *row, const char *text, void *field)
{
    int64_t *integer = field;
    if (row->takes_all && strcasecmp(text, "all") == 0) {
        *integer = OPTION_ALL;
        return NULL;
    }
    switch (row->kind) {
    case OPTION_TEXT:
        *(const char **)field = text;
        return *text ? NULL : fail(CODE_USAGE, "the value is empty");
    case OPTION_CHOICE:
        return parse_choice(row, text, integer);
    case OPTION_REAL:
        if (!parse_real(text, field))
            return fail(CODE_USAGE, "'%s' is not a number", text);
        return check_range(row, text, *(double *)field);
    case OPTION_PERCENT:
        if (!parse_percent(text, field))
            return fail(CODE_USAGE, "'%s' is not a share such as 1%% or 2.5", text);
        return check_range(row, text, *(double *)field);
    case OPTION_DURATION:
        if (!parse_duration(text, field))
            return fail(CODE_USAGE, "'%s' is not a time such as 90s, 30m, 72h or 1h30m", text);
        return check_range(row, text, *(double *)field);
    case OPTION_SIZE:
        if (!parse_size(text, integer))
            return fail(CODE_USAGE, "'%s' is not a size such as 8, 64K or 1.5G, up to 1024T", text);
        break;
    default:
        if (!parse_integer(text, row->kind == OPTION_HEX ? 16 : 0, integer))
            return fail(CODE_USAGE, "'%s' is not a whole number", text);
    }
    return check_range(row, text, (double)*integer);
}

static struct error *set(const struct option_row *row, const char *text, void *values)
{
    struct error *error = parse_value(row, text, (char *)values + row->offset);
    if (option_is_variable(row))
        return error_context(error, "invalid %s", row->name);
    const char *what = row->kind == OPTION_SIZE ? "size" : "value";
    if (row->letter)
        return error_context(error, "invalid %s specified for '%s' (-%c)", what, row->name,
                             row->letter);
    return error_context(error, "invalid %s specified for '--%s'", what, row->name);
}

struct error *options_set_presets(const struct option_table *table, void *values)
{
    for (const struct option_row *row = table->rows; row < table->rows + table->count; row++) {
        void *field = (char *)values + row->offset;
        if (row->preset)
            TRY(set(row, row->preset, values));
        else if (row->kind == OPTION_TEXT)
            *(const char **)field = NULL;
        else if (option_is_real(row))
            *(double *)field = OPTION_UNSET;
        else
            *(int64_t *)field = row->kind == OPTION_SWITCH ? 0 : OPTION_UNSET;
    }
    return NULL;
}

static struct error *read_variables(const struct option_table *table, void *values)
{
    for (const struct option_row *row = table->rows; row < table->rows + table->count; row++) {
        bool wanted = option_is_variable(row) && option_applies(table, row);
        const char *text = wanted ? getenv(row->name) : NULL;
        if (text && *text)
            TRY(set(row, text, values));
    }
    return NULL;
}

// A unique prefix will do. Flags with a letter are nccl-tests' own and win, so that a prefix which
// is unique there stays so.
static const struct option_row *find_long(const struct option_table *table, const char *name,
                                          size_t length, bool *ambiguous)
{
    const struct option_row *found[2] = {NULL, NULL};
    int matches[2] = {0, 0};
    for (const struct option_row *row = table->rows; row < table->rows + table->count; row++) {
        if (!is_flag(table, row) || strncmp(row->name, name, length) != 0)
            continue;
        if (row->name[length] == '\0')
            return row;
        found[!row->letter] = row;
        matches[!row->letter]++;
    }
    int kind = matches[0] ? 0 : 1;
    *ambiguous = matches[kind] > 1;
    return *ambiguous ? NULL : found[kind];
}

static const struct option_row *find_short(const struct option_table *table, char letter)
{
    for (const struct option_row *row = table->rows; row < table->rows + table->count; row++)
        if (is_flag(table, row) && row->letter == letter)
            return row;
    return NULL;
}

// Takes one flag and its value off `*arguments`.
static struct error *take_flag(const struct option_table *table, char ***arguments, void *values)
{
    const char *word = *(*arguments)++;
    const struct option_row *row;
    const char *value;
    bool ambiguous = false;
    if (word[1] == '-') {
        size_t length = strcspn(word + 2, "=");
        row = find_long(table, word + 2, length, &ambiguous);
        value = word[2 + length] ? word + 3 + length : NULL;
    } else {
        row = find_short(table, word[1]);
        value = word[2] ? word + 2 : NULL;
    }
    if (!row)
        return fail(CODE_USAGE, "%s option '%s'; --help lists the options",
                    ambiguous ? "ambiguous" : "invalid", word);
    if (row->kind == OPTION_SWITCH)
        return value ? fail(CODE_USAGE, "--%s takes no value", row->name) : set(row, "1", values);
    if (!value && !**arguments)
        return fail(CODE_USAGE, "option '%s' needs a value", word);
    return set(row, value ? value : *(*arguments)++, values);
}

struct error *options_parse(const struct option_table *table, char **arguments, void *values,
                            struct operands *operands)
{
    TRY(options_set_presets(table, values));
    bool flags_ended = false;
    while (*arguments) {
        const char *word = *arguments;
        if (flags_ended || word[0] != '-' || word[1] == '\0') {
            APPEND(operands->words, operands->count, *arguments++);
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
            arguments++;
        } else {
            TRY(take_flag(table, &arguments, values));
        }
    }
    return read_variables(table, values);
}

char *option_value(const struct option_row *row, const void *values)
{
    const void *field = (const char *)values + row->offset;
    if (row->kind == OPTION_TEXT) {
        const char *text = *(const char *const *)field;
        return text ? text_format("%s", text) : NULL;
    }
    if (option_is_real(row)) {
        double real = *(const double *)field;
        return real == OPTION_UNSET ? NULL : text_format("%.15g", real);
    }
    int64_t integer = *(const int64_t *)field;
    if (integer == OPTION_UNSET)
        return NULL;
    if (integer == OPTION_ALL && row->takes_all)
        return text_format("all");
    if (row->kind == OPTION_CHOICE)
        return text_format("%s", row->choices[integer]);
    return text_format(row->kind == OPTION_HEX ? "0x%" PRIx64 : "%" PRId64, integer);
}

static void print_row(const struct option_row *row)
{
    static const char *const value_names[] = {
        [OPTION_INTEGER] = "N",     [OPTION_HEX] = "HEX",        [OPTION_SIZE] = "SIZE",
        [OPTION_SWITCH] = "",       [OPTION_REAL] = "X",         [OPTION_TEXT] = "TEXT",
        [OPTION_DURATION] = "TIME", [OPTION_PERCENT] = "PERCENT"};
    char *head = NULL;
    if (row->letter)
        text_append(&head, "-%c, ", row->letter);
    char *choices = row->kind == OPTION_CHOICE ? choice_list(row) : NULL;
    text_append(&head, option_is_variable(row) ? "%s=%s" : "--%s %s", row->name,
                choices ? choices : value_names[row->kind]);
    printf(strlen(head) > 30 ? "  %s\n%33s" : "  %-30s %s", head, "");
    printf(row->preset ? "%s [%s]\n" : "%s\n", row->help, row->preset);
    free(choices);
    free(head);
}

void options_print_help(const struct option_table *table)
{
    for (int variables = 0; variables < 2; variables++) {
        const char *title = variables ? "\nEnvironment:\n" : "\nOptions [default]:\n";
        for (const struct option_row *row = table->rows; row < table->rows + table->count; row++) {
            if (!option_applies(table, row) || option_is_variable(row) != variables)
                continue;
            fputs(title, stdout);
            title = "";
            print_row(row);
        }
    }
}
