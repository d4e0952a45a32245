#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"

static const char *after_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

bool parse_integer(const char *text, int base, int64_t *value)
{
    text = after_blanks(text);
    if (base == 0 && strncasecmp(text, "0b", 2) == 0 && isdigit((unsigned char)text[2])) {
        text += 2;
        base = 2;
    }
    char *end;
    errno = 0;
    *value = strtoll(text, &end, base);
    return end != text && errno == 0 && *after_blanks(end) == '\0';
}

// Returns what follows the number, or NULL if there is none.
static const char *leading_real(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && isfinite(*value) ? after_blanks(end) : NULL;
}

bool parse_real(const char *text, double *value)
{
    const char *rest = leading_real(text, value);
    return rest && *rest == '\0';
}

bool parse_percent(const char *text, double *percent)
{
    const char *rest = leading_real(text, percent);
    return rest && *after_blanks(rest + (*rest == '%')) == '\0';
}

bool parse_size(const char *text, int64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    double value;
    const char *rest = leading_real(text, &value);
    if (!rest)
        return false;
    const char *prefix = *rest ? strchr(prefixes, toupper((unsigned char)*rest)) : NULL;
    if (prefix) {
        value = ldexp(value, 10 * (int)(prefix - prefixes + 1));
        rest += tolower((unsigned char)rest[1]) == 'i' ? 2 : 1;
    }
    if (toupper((unsigned char)*rest) == 'B')
        rest++;
    if (*after_blanks(rest) != '\0' || value < 0 || value > (double)LARGEST_SIZE)
        return false;
    *bytes = (int64_t)value;
    return true;
}

// The seconds in the unit that starts `*text`, which moves past it; 0 if there is none.
static double take_time_unit(const char **text)
{
    static const struct {
        const char *names;
        double seconds;
    } units[] = {{" us ", 1e-6},
                 {" ms ", 1e-3},
                 {" s sec secs second seconds ", 1},
                 {" m min mins minute minutes ", 60},
                 {" h hr hrs hour hours ", 3600},
                 {" d day days ", 86400}};
    char word[16];
    int length = 0;
    while (isalpha((unsigned char)(*text)[length]) && length < 12)
        length++;
    snprintf(word, sizeof word, " %.*s ", length, *text);
    *text = after_blanks(*text + length);
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (strcasestr(units[i].names, word))
            return units[i].seconds;
    return 0;
}

// Two fields are refused: Slurm reads them as minutes and seconds, people as hours and minutes.
static bool parse_clock_time(const char *text, double *seconds)
{
    static const double factors[] = {86400, 3600, 60, 1};
    *seconds = 0;
    for (int field = strchr(text, '-') ? 0 : 1; field < 4; field++) {
        char *end;
        if (!isdigit((unsigned char)*text))
            return false;
        *seconds += factors[field] * (double)strtoull(text, &end, 10);
        if (*end != "-::"[field])
            return false;
        text = end + 1;
    }
    return true;
}

bool parse_duration(const char *text, double *seconds)
{
    if (strchr(text, ':'))
        return parse_clock_time(text, seconds);
    if (parse_real(text, seconds))
        return *seconds >= 0;
    *seconds = 0;
    do {
        double value;
        text = leading_real(text, &value);
        double unit = text ? take_time_unit(&text) : 0;
        if (unit == 0 || value < 0)
            return false;
        *seconds += value * unit;
    } while (*text);
    return isfinite(*seconds);
}

struct label duration_label(double seconds)
{
    struct label label;
    long whole = lround(seconds);
    if (seconds < 0.9995e-3)
        snprintf(label.text, sizeof label.text, "%.3g us", 1e6 * seconds);
    else if (seconds < 0.9995)
        snprintf(label.text, sizeof label.text, "%.3g ms", 1e3 * seconds);
    else if (whole < 60)
        snprintf(label.text, sizeof label.text, "%.3g s", seconds);
    else if (whole < 3600)
        snprintf(label.text, sizeof label.text, "%ldm%02lds", whole / 60, whole % 60);
    else
        snprintf(label.text, sizeof label.text, "%ldh%02ldm", whole / 3600, whole / 60 % 60);
    return label;
}

struct label size_label(size_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    int unit = 0;
    for (; value >= 1024; unit++)
        value /= 1024;
    struct label label;
    snprintf(label.text, sizeof label.text, "%.4g %s", value, units[unit]);
    return label;
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

struct label interval_label(double share)
{
    struct label label = {"unknown"};
    if (isfinite(share))
        snprintf(label.text, sizeof label.text, share < 0.1 ? "%.1f%%" : "%.0f%%", 100 * share);
    return label;
}
