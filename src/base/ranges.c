#include "base/ranges.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

char *number_ranges(const int *numbers, size_t count, size_t limit)
{
    char *text = text_format("%s", "");
    for (size_t first = 0, shown = 0; first < count; shown++) {
        if (limit && shown == limit) {
            text_append(&text, " and %zu more", count - first);
            break;
        }
        size_t last = first;
        while (last + 1 < count && numbers[last + 1] == numbers[last] + 1)
            last++;
        text_append(&text, last > first ? "%s%d-%d" : "%s%d", first ? "," : "", numbers[first],
                    numbers[last]);
        first = last + 1;
    }
    return text;
}

// A name split before its trailing number.
struct host_name {
    const char *name;
    int stem, digits;
    long number;
};

static struct host_name split(const char *name)
{
    struct host_name host = {.name = name, .stem = (int)strlen(name)};
    while (host.stem > 0 && host.digits < 9 && isdigit((unsigned char)name[host.stem - 1])) {
        host.stem--;
        host.digits++;
    }
    host.number = strtol(name + host.stem, NULL, 10);
    return host;
}

static int compare_stems(const struct host_name *a, const struct host_name *b)
{
    int order = strncmp(a->name, b->name, (size_t)(a->stem < b->stem ? a->stem : b->stem));
    if (order || a->stem != b->stem)
        return order ? order : a->stem - b->stem;
    return (a->digits > 0) - (b->digits > 0);
}

static int compare_hosts(const void *left, const void *right)
{
    const struct host_name *a = left, *b = right;
    int order = compare_stems(a, b);
    if (order || a->digits != b->digits)
        return order ? order : a->digits - b->digits;
    return (a->number > b->number) - (a->number < b->number);
}

// Whether `next` is `host` plus one, written alike: 9 and 10 are, 9 and 010 are not.
static bool follows(const struct host_name *host, const struct host_name *next)
{
    return compare_stems(host, next) == 0 && next->number == host->number + 1 &&
           (next->digits == host->digits || next->name[next->stem] != '0');
}

static size_t sorted_hosts(const char *const *names, size_t count, struct host_name *hosts)
{
    for (size_t i = 0; i < count; i++)
        hosts[i] = split(names[i]);
    qsort(hosts, count, sizeof *hosts, compare_hosts);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || compare_hosts(&hosts[kept - 1], &hosts[i]) != 0)
            hosts[kept++] = hosts[i];
    return kept;
}

char *host_ranges(const char *const *names, size_t count, size_t limit)
{
    struct host_name *hosts = NEW(struct host_name, count);
    count = sorted_hosts(names, count, hosts);
    char *text = text_format("%s", "");
    bool open = false;
    size_t first = 0;
    for (size_t shown = 0; first < count && (!limit || shown < limit); shown++) {
        const struct host_name *host = &hosts[first];
        size_t last = first;
        while (last + 1 < count && follows(&hosts[last], &hosts[last + 1]))
            last++;
        bool more = last + 1 < count && compare_stems(host, &hosts[last + 1]) == 0;
        text_append(&text, "%s%.*s", first ? "," : "", open ? 0 : host->stem, host->name);
        bool opens = !open && (more || last > first);
        text_append(&text, "%s%s", opens ? "[" : "", host->name + host->stem);
        if (last > first)
            text_append(&text, "-%s", hosts[last].name + host->stem);
        text_append(&text, "%s", (open || opens) && !more ? "]" : "");
        open = more;
        first = last + 1;
    }
    if (first < count)
        text_append(&text, "%s and %zu more", open ? "]" : "", count - first);
    free(hosts);
    return text;
}

struct expansion {
    char name[256];
    name_visitor *visit;
    void *context;
};

static struct error *bad_list(const char *at)
{
    return fail(CODE_USAGE, "'%.40s' is not a list such as gpu[01-16,20],login", at);
}

// Returns what follows a number of up to 9 digits, or NULL.
static const char *take_number(const char *text, long *number)
{
    size_t digits = strspn(text, "0123456789");
    *number = strtol(text, NULL, 10);
    return digits > 0 && digits <= 9 ? text + digits : NULL;
}

// Adds the pattern from `rest` to `end` to the `used` bytes of the name, in every way.
static struct error *expand_name(struct expansion *expansion, size_t used, const char *rest,
                                 const char *end)
{
    size_t plain = strcspn(rest, "[],");
    if (used + plain + 10 > sizeof expansion->name)
        return fail(CODE_USAGE, "a name is longer than %zu bytes", sizeof expansion->name - 10);
    *(char *)mempcpy(expansion->name + used, rest, plain) = '\0';
    used += plain;
    const char *at = rest + plain, *close = memchr(at, ']', (size_t)(end - at));
    if (at == end)
        return expansion->visit(expansion->context, expansion->name);
    if (*at != '[' || !close)
        return bad_list(rest);
    while (at < close) {
        long first, last;
        const char *start = at + 1, *after_first = take_number(start, &first);
        at = after_first ? take_number(*after_first == '-' ? after_first + 1 : start, &last) : NULL;
        if (!at || (*at != ',' && at != close) || last < first)
            return bad_list(rest);
        for (long number = first; number <= last; number++) {
            int digits =
                snprintf(expansion->name + used, 10, "%0*ld", (int)(after_first - start), number);
            TRY(expand_name(expansion, used + (size_t)digits, close + 1, end));
        }
    }
    return NULL;
}

struct error *hosts_expand(const char *list, name_visitor *visit, void *context)
{
    struct expansion expansion = {.visit = visit, .context = context};
    while (*list) {
        const char *end = list;
        for (bool inside = false; *end && (inside || *end != ','); end++)
            inside = *end == '[' || (inside && *end != ']');
        if (end > list)
            TRY(expand_name(&expansion, 0, list, end));
        list = *end ? end + 1 : end;
    }
    return NULL;
}
