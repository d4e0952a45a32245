#include "modes/diagnose/slurm_topology.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/ranges.h"

struct named {
    const char *name;
    int index;
};

// A switch's line.
struct switch_line {
    size_t line;
    char *nodes, *switches; // or NULL
};

struct topology_reader {
    struct topology *topology;
    struct switch_line *entries;
    struct named *hosts, *switches; // sorted by name
    int host_count;
    int current; // the switch whose lists are being expanded
    size_t names;
};

// Up to the first dot, since Slurm and the hosts may differ in whether they give the domain.
static int compare_named(const void *left, const void *right)
{
    const char *a = ((const struct named *)left)->name, *b = ((const struct named *)right)->name;
    size_t a_length = strcspn(a, "."), b_length = strcspn(b, ".");
    int order = strncasecmp(a, b, a_length < b_length ? a_length : b_length);
    if (order || a_length != b_length)
        return order ? order : a_length < b_length ? -1 : 1;
    return a[a_length] && b[b_length] ? strcasecmp(a + a_length, b + b_length) : 0;
}

static int compare_exactly(const void *left, const void *right)
{
    return strcmp(((const struct named *)left)->name, ((const struct named *)right)->name);
}

static struct error *count_name(struct topology_reader *reader)
{
    if (++reader->names > TOPOLOGY_MAX_NAMES)
        return fail(CODE_USAGE, "the ranges come to more than %d names", TOPOLOGY_MAX_NAMES);
    return NULL;
}

// A host with a NIC on each of several leaves belongs to the first.
static struct error *add_node(void *context, const char *name)
{
    struct topology_reader *reader = context;
    const struct named *host = bsearch(&(struct named){name, 0}, reader->hosts,
                                       (size_t)reader->host_count, sizeof *host, compare_named);
    if (host && reader->topology->leaf_of[host->index] < 0)
        reader->topology->leaf_of[host->index] = reader->current;
    return count_name(reader);
}

static struct error *add_child(void *context, const char *name)
{
    struct topology_reader *reader = context;
    const struct named *child =
        bsearch(&(struct named){name, 0}, reader->switches, (size_t)reader->topology->count,
                sizeof *child, compare_exactly);
    if (!child)
        return fail(CODE_USAGE, "no line defines the switch '%.60s'", name);
    if (reader->topology->switches[child->index].parent < 0)
        reader->topology->switches[child->index].parent = reader->current;
    return count_name(reader);
}

// Cuts KEY=VALUE off `*rest`; blanks may stand around the sign, and quotes around the value.
static struct error *next_setting(char **rest, char **key, char **value)
{
    *key = *rest;
    char *end = *key + strcspn(*key, " \t="), *sign = end + strspn(end, " \t");
    if (*sign != '=')
        return fail(CODE_USAGE, "'%.*s' is not KEY=VALUE; a comment starts with #",
                    (int)(end - *key > 60 ? 60 : end - *key), *key);
    *value = sign + 1 + strspn(sign + 1, " \t\"");
    *end = '\0';
    end = *value + strcspn(*value, " \t\"");
    *rest = end + strspn(end, " \t\"");
    *end = '\0';
    return NULL;
}

static struct error *read_line(struct topology_reader *reader, char *rest, size_t number)
{
    struct switch_line entry = {.line = number};
    const char *name = NULL;
    for (rest += strspn(rest, " \t"); *rest;) {
        char *key, *value = NULL;
        TRY(next_setting(&rest, &key, &value));
        if (strcasecmp(key, "SwitchName") == 0 || strcasecmp(key, "BlockName") == 0)
            name = value;
        else if (strcasecmp(key, "Nodes") == 0)
            entry.nodes = value;
        else if (strcasecmp(key, "Switches") == 0)
            entry.switches = value;
        else if (strcasecmp(key, "LinkSpeed") != 0 && strcasecmp(key, "BlockSizes") != 0 &&
                 strcasecmp(key, "Level") != 0)
            return fail(CODE_USAGE, "unknown key '%.60s'", key);
    }
    if (!name)
        return entry.nodes || entry.switches ? fail(CODE_USAGE, "no SwitchName") : NULL;
    int count = reader->topology->count;
    APPEND(reader->entries, count, entry);
    APPEND(reader->topology->switches, reader->topology->count,
           (struct network_switch){text_format("%s", name), -1, 0});
    return NULL;
}

static struct error *read_lines(struct topology_reader *reader, char *text)
{
    size_t number = 0;
    for (char *line; (line = next_line(&text));) {
        number++;
        // A backslash at the end joins the next line on.
        for (char *end = strchr(line, '\0'); end > line && end[-1] == '\\' && text; number++) {
            const char *more = next_line(&text);
            end = memmove(end - 1, more, strlen(more) + 1);
            end += strlen(end);
        }
        line[strcspn(line, "#")] = '\0';
        TRY(error_context(read_line(reader, line, number), "line %zu", number));
    }
    return NULL;
}

static struct error *link_up(struct topology_reader *reader)
{
    struct topology *topology = reader->topology;
    if (!reader->entries)
        return fail(CODE_USAGE, "no SwitchName line");
    reader->switches = NEW(struct named, topology->count);
    for (int i = 0; i < topology->count; i++)
        reader->switches[i] = (struct named){topology->switches[i].name, i};
    qsort(reader->switches, (size_t)topology->count, sizeof *reader->switches, compare_exactly);
    for (int i = 1; i < topology->count; i++)
        if (compare_exactly(&reader->switches[i - 1], &reader->switches[i]) == 0)
            return fail(CODE_USAGE, "two lines define the switch '%.60s'",
                        reader->switches[i].name);
    for (reader->current = 0; reader->current < topology->count; reader->current++) {
        const struct switch_line *entry = &reader->entries[reader->current];
        struct error *error = entry->nodes ? hosts_expand(entry->nodes, add_node, reader) : NULL;
        if (!error && entry->switches)
            error = hosts_expand(entry->switches, add_child, reader);
        TRY(error_context(error, "line %zu", entry->line));
    }
    return NULL;
}

static struct error *find_heights(struct topology *topology)
{
    for (int i = 0; i < topology->count; i++) {
        int height = 0;
        for (int at = topology->switches[i].parent; at >= 0; at = topology->switches[at].parent) {
            if (++height > TOPOLOGY_MAX_HEIGHT)
                return fail(CODE_USAGE, "the switches above '%.60s' form a loop, or over %d levels",
                            topology->switches[i].name, TOPOLOGY_MAX_HEIGHT);
            if (topology->switches[at].height < height)
                topology->switches[at].height = height;
        }
    }
    return NULL;
}

static struct error *check_all_placed(const struct topology *topology, const char *const *hosts,
                                      int host_count)
{
    const char **missing = NULL;
    size_t count = 0;
    for (int i = 0; i < host_count; i++)
        if (topology->leaf_of[i] < 0)
            APPEND(missing, count, hosts[i]);
    if (count == 0)
        return NULL;
    char *list = host_ranges(missing, count, 8);
    struct error *error = fail(CODE_USAGE, "no switch lists %s", list);
    free(list);
    free(missing);
    return error;
}

struct error *topology_parse(struct topology *topology, char *text, const char *const *hosts,
                             int host_count)
{
    *topology = (struct topology){.leaf_of = NEW(int, host_count)};
    struct topology_reader reader = {
        .topology = topology, .hosts = NEW(struct named, host_count), .host_count = host_count};
    for (int i = 0; i < host_count; i++) {
        reader.hosts[i] = (struct named){hosts[i], i};
        topology->leaf_of[i] = -1;
    }
    qsort(reader.hosts, (size_t)host_count, sizeof *reader.hosts, compare_named);
    struct error *error = read_lines(&reader, text);
    error = error ? error : link_up(&reader);
    error = error ? error : find_heights(topology);
    error = error ? error : check_all_placed(topology, hosts, host_count);
    free(reader.entries);
    free(reader.switches);
    free(reader.hosts);
    if (error)
        topology_free(topology);
    return error;
}

void topology_free(struct topology *topology)
{
    for (int i = 0; i < topology->count; i++)
        free(topology->switches[i].name);
    free(topology->switches);
    free(topology->leaf_of);
    *topology = (struct topology){0};
}

int topology_above(const struct topology *topology, int host, int height)
{
    int at = topology->leaf_of[host];
    while (at >= 0 && topology->switches[at].height < height)
        at = topology->switches[at].parent;
    return at >= 0 && topology->switches[at].height == height ? at : -1;
}

int topology_height(const struct topology *topology)
{
    int highest = 0;
    for (int i = 0; i < topology->count; i++)
        highest = topology->switches[i].height > highest ? topology->switches[i].height : highest;
    return highest + 1;
}
