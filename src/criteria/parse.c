// From a file's lines to criteria.
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "backends/registry.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/ranges.h"
#include "base/units.h"
#include "criteria/criteria.h"

static const char *const keywords[] = {"backend", "hosts", "ranks",  "gpus", "nics",
                                       "loss",    "stall", "errors", "flaps"};

struct criterion_unit {
    const char *name;
    double factor;
};

static const struct criterion_unit bandwidths[] = {
    {"", 1},        {"GB/s", 1},    {"GBps", 1},      {"GB/sec", 1},
    {"MB/s", 1e-3}, {"MBps", 1e-3}, {"MB/sec", 1e-3}, {0}};
// The micro sign, and the Greek letter.
static const struct criterion_unit times[] = {{"", 1},          {"us", 1},   {"\xc2\xb5s", 1},
                                              {"\xce\xbcs", 1}, {"usec", 1}, {"ms", 1e3},
                                              {"s", 1e6},       {0}};
static const struct criterion_unit percentages[] = {{"%", 1}, {0}};
static const struct criterion_unit rates[] = {{"", 1}, {"Gb/s", 1}, {"Gbps", 1}, {"G", 1}, {0}};

static char *trimmed(char *text)
{
    text += strspn(text, " ");
    for (size_t end = strlen(text); end > 0 && text[end - 1] == ' '; end--)
        text[end - 1] = '\0';
    return text;
}

// Without its comment, and with spaces for tabs and for the no-break spaces of pasted text.
static char *plain_line(char *line)
{
    line[strcspn(line, "#")] = '\0';
    for (char *at = line; *at; at++)
        if (strncmp(at, "\xc2\xa0", 2) == 0)
            at[0] = at[1] = ' ';
        else if (isspace((unsigned char)*at))
            *at = ' ';
    return trimmed(line);
}

static bool parse_amount(const char *text, const struct criterion_unit *units, double *value)
{
    char *rest;
    double number = strtod(text, &rest);
    for (rest += strspn(rest, " "); units->name; units++)
        if (strcasecmp(rest, units->name) == 0) {
            *value = number * units->factor;
            return *value > 0 && isfinite(*value);
        }
    return false;
}

// What follows a comparison in the direction of `sign`, '<' or '>'; NULL for any other text.
static char *after_comparison(char *text, char sign, bool *is_strict)
{
    const char *const inclusive[] = {sign == '<' ? "<=" : ">=", sign == '<' ? "=<" : "=>",
                                     sign == '<' ? "\xe2\x89\xa4" : "\xe2\x89\xa5"};
    text = trimmed(text);
    *is_strict = false;
    for (size_t i = 0; i < COUNT_OF(inclusive); i++)
        if (strncmp(text, inclusive[i], strlen(inclusive[i])) == 0)
            return trimmed(text + strlen(inclusive[i]));
    *is_strict = true;
    return *text == sign ? trimmed(text + 1) : NULL;
}

static struct error *parse_count(const char *text, size_t *count)
{
    int64_t value;
    if (!parse_integer(text, 10, &value) || value < 1 || value > VF_MAX_RANKS)
        return fail(CODE_USAGE, "'%.40s' is not a count from 1 to %d", text, VF_MAX_RANKS);
    *count = (size_t)value;
    return NULL;
}

static struct error *parse_backend(struct criterion *criterion, const char *value)
{
    for (int id = 0; id < BACKEND_COUNT; id++)
        if (strcasecmp(value, backend_names[id]) == 0) {
            criterion->backend = backend_names[id];
            criterion->text = text_format("backend %s", criterion->backend);
            return NULL;
        }
    struct error *error = fail(CODE_USAGE, "'%.40s' is not a back end; choose from", value);
    for (int id = 0; id < BACKEND_COUNT; id++)
        text_append(&error->message, "%s %s", id ? "," : "", backend_names[id]);
    return error;
}

static struct error *count_host(void *context, const char *name)
{
    (void)name;
    size_t *count = context;
    return ++*count > VF_MAX_RANKS ? fail(CODE_USAGE, "more than %d hosts", VF_MAX_RANKS) : NULL;
}

// Spaces separate names as commas do, and mean nothing beside a comma, a hyphen or a bracket.
static struct error *parse_host_list(struct criterion *criterion, const char *value)
{
    char *end = criterion->host_list = NEW(char, strlen(value) + 1);
    for (const char *at = value; *at; at++)
        if (*at != ' ')
            *end++ = (char)tolower((unsigned char)*at);
        else if (!strchr(" ,-[]", at[1]) && !strchr(",-[", end[-1]))
            *end++ = ',';
    criterion->text = text_format("hosts %s", criterion->host_list);
    TRY(hosts_expand(criterion->host_list, count_host, &criterion->count));
    return criterion->count ? NULL : fail(CODE_USAGE, "the list names no host");
}

static struct error *parse_hardware(struct criterion *criterion, char *value)
{
    const char *keyword = keywords[criterion->kind];
    if (!*value)
        return fail(CODE_USAGE, "'%s' needs a value", keyword);
    if (criterion->kind == CRITERION_BACKEND)
        return parse_backend(criterion, value);
    double number;
    if (criterion->kind == CRITERION_HOSTS && !parse_real(value, &number))
        return parse_host_list(criterion, value);
    char *rate = criterion->kind == CRITERION_NICS ? strpbrk(value, "xX") : NULL;
    if (rate)
        *rate++ = '\0';
    TRY(parse_count(value, &criterion->count));
    criterion->text = text_format("%s %zu", keyword, criterion->count);
    if (rate && !parse_amount(rate, rates, &criterion->limit))
        return fail(CODE_USAGE, "'%.40s' is not a rate such as 400 Gb/s", trimmed(rate));
    if (rate)
        text_append(&criterion->text, " x %g Gb/s", criterion->limit);
    return NULL;
}

static struct error *parse_soak_limit(struct criterion *criterion, char *comparison)
{
    const char *keyword = keywords[criterion->kind];
    bool is_strict; // which matters only for counts
    char *value = after_comparison(comparison, '<', &is_strict);
    if (!value)
        return fail(CODE_USAGE, "%s needs '<=' and the greatest value", keyword);
    double *limit = &criterion->limit;
    if (criterion->kind == CRITERION_LOSS) {
        if (!parse_amount(value, percentages, limit) || *limit < 1 || *limit > ANY_LOSS_PERCENT)
            return fail(CODE_USAGE, "'%.40s' is not a share from 1%% to 100%%", value);
        criterion->text = text_format("loss <= %g%%", *limit);
    } else if (criterion->kind == CRITERION_STALL) {
        if (parse_real(value, limit) || !parse_duration(value, limit) || *limit < 0.1)
            return fail(CODE_USAGE, "'%.40s' is not a time with its unit, from 100 ms", value);
        criterion->text = text_format("stall <= %g s", *limit);
    } else {
        if (!parse_real(value, limit) || *limit < is_strict || *limit != floor(*limit))
            return fail(CODE_USAGE, "'%.40s' is not a count that can be met", value);
        *limit -= is_strict;
        criterion->text = text_format("%s <= %.0f", keyword, *limit);
    }
    return NULL;
}

static struct error *parse_limit(struct criterion *criterion, char *comparison)
{
    bool is_time = criterion->kind == CRITERION_TIME;
    bool is_strict;
    char *value = after_comparison(comparison, is_time ? '<' : '>', &is_strict);
    if (!value)
        return fail(CODE_USAGE, is_time ? "time needs '<=' and the greatest value"
                                        : "busbw needs '>=' and the least value");
    if (!is_time && (strstr(value, "Gb") || strstr(value, "Mb")))
        return fail(CODE_USAGE, "'%.40s' looks like bits; busbw is in bytes, as GB/s", value);
    if (!parse_amount(value, is_time ? times : bandwidths, &criterion->limit))
        return fail(CODE_USAGE, "'%.40s' is not an amount above 0, such as %s", value,
                    is_time ? "45 us or 1.5 ms" : "370 GB/s or 12.5 MB/s");
    return NULL;
}

static struct error *parse_threshold(struct criterion *criterion, char *rest)
{
    char *busbw = strcasestr(rest, "busbw"), *measure = busbw ? busbw : strcasestr(rest, "time");
    if (!measure)
        return fail(CODE_USAGE, "a collective needs 'SIZE busbw >= LEAST' or 'SIZE time <= MOST'");
    criterion->kind = busbw ? CRITERION_BUSBW : CRITERION_TIME;
    TRY(parse_limit(criterion, measure + strlen(busbw ? "busbw" : "time")));
    *measure = '\0';
    int64_t bytes;
    if (!parse_size(rest, &bytes) || bytes == 0)
        return fail(CODE_USAGE, "'%.40s' is not a size such as 8, 64K or 1G", trimmed(rest));
    criterion->bytes = (size_t)bytes;
    criterion->text = criterion_threshold_text(criterion->collective->name, criterion->bytes,
                                               criterion->kind, criterion->limit);
    return NULL;
}

static struct error *parse_line(struct criterion *criterion, char *line)
{
    size_t length = strcspn(line, " :=<\xe2");
    char *rest = line + length + strspn(line + length, " :");
    if (*rest == '=' && rest[1] != '<')
        rest += strspn(rest, " =");
    for (size_t kind = 0; kind < COUNT_OF(keywords); kind++)
        if (length == strlen(keywords[kind]) && strncasecmp(line, keywords[kind], length) == 0) {
            criterion->kind = (enum criterion_kind)kind;
            return criterion_is_soak_limit(criterion) ? parse_soak_limit(criterion, rest)
                                                      : parse_hardware(criterion, rest);
        }
    const char *perf = strcasestr(line, "_perf"); // as in all_reduce_perf_mpi
    criterion->collective =
        collective_named(line, perf ? min_size((size_t)(perf - line), length) : length);
    if (!criterion->collective)
        return fail(CODE_USAGE,
                    "'%.*s' is not a collective, backend, hosts, ranks, gpus, nics, loss, stall, "
                    "errors or flaps",
                    (int)min_size(length, 40), line);
    return parse_threshold(criterion, rest);
}

struct error *criteria_parse(struct criteria *criteria, char *text)
{
    *criteria = (struct criteria){0};
    for (int number = 1; text; number++) {
        char *line = plain_line(next_line(&text));
        if (!*line)
            continue;
        if (criteria->count == CRITERIA_MAX_COUNT)
            return fail(CODE_USAGE, "line %d: more than %d criteria", number, CRITERIA_MAX_COUNT);
        APPEND(criteria->each, criteria->count, (struct criterion){0});
        TRY(error_context(parse_line(&criteria->each[criteria->count - 1], line), "line %d",
                          number));
    }
    // A file that was cut short must not pass for one whose demands were met.
    return criteria->count ? NULL : fail(CODE_USAGE, "holds no criteria");
}

void criteria_free(struct criteria *criteria)
{
    for (size_t i = 0; i < criteria->count; i++) {
        free(criteria->each[i].text);
        free(criteria->each[i].host_list);
    }
    free(criteria->each);
}
