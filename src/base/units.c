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
