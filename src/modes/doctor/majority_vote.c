// Where a host falls short of the others. Hosts are compared by what they have and not by its
// names, which shift when a card is missing.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/ranges.h"
#include "modes/doctor/checks.h"
#include "modes/doctor/host_comparison_rules.h"

enum { VALUES_SHOWN = 4, RANGES_SHOWN = 4 };

struct host_part {
    double figure;
    const struct nic *nic; // one of these two
    const struct gpu *gpu;
};

// A host's value in one attribute.
struct host_value {
    char *text;              // NULL where it has no say
    struct host_part *parts; // best first
    size_t count;
    size_t first_alike, votes; // votes are counted in the first of those alike
};

struct majority {
    const struct host_attribute *attribute;
    const struct inventories *inventories;
    struct host_value *values_by_host;
    size_t voters;
    bool minor;
};

static int compare_parts(const void *left, const void *right)
{
    const struct host_part *a = left, *b = right;
    return (a->figure < b->figure) - (a->figure > b->figure);
}

// "8 x 400 Gb/s + 1 x 100 Gb/s"
static char *list_parts(const struct host_attribute *attribute, const struct host_value *host_value)
{
    if (!attribute->unit || host_value->count == 0)
        return text_format("%zu", host_value->count);
    char *text = NULL;
    for (size_t first = 0, end = 0; first < host_value->count; first = end) {
        double figure = host_value->parts[first].figure;
        while (end < host_value->count && host_value->parts[end].figure == figure)
            end++;
        text_append(&text, "%s%zu", first ? " + " : "", end - first);
        if (figure > 0)
            text_append(&text, " x %.4g%s", figure, attribute->unit);
    }
    return text;
}

static struct host_value fill_in(const struct host_attribute *attribute,
                                 const struct inventory *host)
{
    if (attribute->of_host)
        return (struct host_value){.text = attribute->of_host(host)};
    size_t candidates = attribute->of_nic ? host->nic_count : host->gpu_count;
    struct host_value host_value = {.parts = NEW(struct host_part, candidates)};
    for (size_t i = 0; i < candidates; i++) {
        struct host_part part = {.nic = attribute->of_nic ? &host->nics[i] : NULL,
                                 .gpu = attribute->of_nic ? NULL : &inventory_gpus(host)[i]};
        part.figure = attribute->of_nic ? attribute->of_nic(host, part.nic)
                                        : attribute->of_gpu(host, part.gpu);
        if (part.figure != NO_PART)
            host_value.parts[host_value.count++] = part;
    }
    qsort(host_value.parts, host_value.count, sizeof *host_value.parts, compare_parts);
    if (attribute->fewer.kind)
        host_value.text = list_parts(attribute, &host_value);
    else if (host_value.count)
        host_value.text =
            text_format("%g%s", host_value.parts[host_value.count - 1].figure, attribute->unit);
    return host_value;
}

static bool has_fewer(const struct host_attribute *attribute, const struct host_value *a,
                      const struct host_value *b)
{
    return attribute->fewer.kind && a->count < b->count;
}

static bool falls_short(const struct host_attribute *attribute, const struct host_value *a,
                        const struct host_value *b)
{
    if (attribute->of_host || has_fewer(attribute, a, b))
        return true;
    if (!attribute->fewer.kind)
        return a->parts[a->count - 1].figure < b->parts[b->count - 1].figure;
    for (size_t i = 0; i < b->count; i++)
        if (a->parts[i].figure < b->parts[i].figure)
            return true;
    return false;
}

static bool same_port(const struct nic *a, const struct nic *b)
{
    return a->port == b->port && strcmp(a->bus_id, b->bus_id) == 0 &&
           (*a->bus_id || strcmp(a->device, b->device) == 0);
}

static const struct host_part *counterpart(const struct host_part *part,
                                           const struct host_value *host_value)
{
    for (const struct host_part *other = host_value->parts;
         other < host_value->parts + host_value->count; other++)
        if (part->nic ? same_port(part->nic, other->nic)
                      : strcmp(part->gpu->bus_id, other->gpu->bus_id) == 0)
            return other;
    return NULL;
}

// The parts to look at.
struct suspects {
    size_t count;
    bool down;
    struct nic_name last;
    char *text;
};

static void suspect(struct suspects *suspects, const char *name, const char *state)
{
    text_append(&suspects->text, "%s%s is %s", suspects->count++ ? ", " : "; ", name, state);
    snprintf(suspects->last.text, sizeof suspects->last.text, "%s", name);
}

static void suspect_lack(struct suspects *suspects, const struct inventory *host,
                         const struct host_part *lacking)
{
    for (size_t i = 0; lacking->nic && i < host->nic_count; i++)
        if (same_port(&host->nics[i], lacking->nic)) {
            suspect(suspects, nic_name(&host->nics[i]).text, host->nics[i].state);
            suspects->down = true;
            return;
        }
    const char *place = lacking->nic ? lacking->nic->bus_id : lacking->gpu->bus_id;
    suspect(suspects, *place || !lacking->nic ? place : lacking->nic->device, "missing");
}

// Names nothing where the hosts' addresses do not correspond, as in some clouds.
static struct suspects find_suspects(const struct host_attribute *attribute,
                                     const struct inventory *host, const struct host_value *odd,
                                     const struct host_value *usual)
{
    struct suspects suspects = {0};
    bool corresponds = true;
    for (size_t i = 0; i < odd->count; i++)
        corresponds &= counterpart(&odd->parts[i], usual) != NULL;
    for (size_t i = 0; i < usual->count; i++) {
        const struct host_part *theirs = &usual->parts[i], *mine = counterpart(theirs, odd);
        if (mine && mine->figure < theirs->figure)
            suspect(&suspects, mine->nic ? nic_name(mine->nic).text : mine->gpu->bus_id, "lower");
        else if (!mine && corresponds && attribute->fewer.kind)
            suspect_lack(&suspects, host, theirs);
    }
    return suspects;
}

static void blame(struct host_findings *findings_by_host, const struct majority *majority,
                  size_t host, const struct host_value *usual)
{
    const struct host_attribute *attribute = majority->attribute;
    const struct host_value *odd = &majority->values_by_host[host];
    struct suspects suspects =
        find_suspects(attribute, majority->inventories->hosts[host], odd, usual);
    struct finding_spec spec = !has_fewer(attribute, odd, usual) ? attribute->lower
                               : suspects.down                   ? attribute->down
                                                                 : attribute->fewer;
    spec.severity = majority->minor ? SEVERITY_WARNING : spec.severity;
    host_findings_add(findings_by_host, spec, majority->inventories->names[host],
                      suspects.count == 1 ? suspects.last.text : NULL,
                      "%s: %s, where %zu hosts have %s%s", attribute->name, odd->text, usual->votes,
                      usual->text, suspects.text ? suspects.text : "");
    free(suspects.text);
}

// Says who has what, and blames nobody.
static void show_split(struct host_findings *findings_by_host, const struct majority *majority,
                       bool grave)
{
    const struct host_attribute *attribute = majority->attribute;
    const char **names = NEW(const char *, majority->inventories->count);
    char *text = NULL;
    for (size_t first = 0, values = 0; first < majority->inventories->count; first++) {
        if (majority->values_by_host[first].votes == 0 || values++ > VALUES_SHOWN)
            continue;
        size_t count = 0;
        for (size_t i = first; i < majority->inventories->count; i++)
            if (majority->values_by_host[i].text &&
                majority->values_by_host[i].first_alike == first)
                names[count++] = majority->inventories->names[i];
        char *ranges = host_ranges(names, count, RANGES_SHOWN);
        if (values > VALUES_SHOWN)
            text_append(&text, "; and more");
        else
            text_append(&text, "%s%s in %s", text ? "; " : "", majority->values_by_host[first].text,
                        ranges);
        free(ranges);
    }
    bool fault =
        grave && !majority->minor &&
        (finding_kinds[attribute->lower.kind].severity == SEVERITY_FAULT || attribute->fewer.kind);
    host_findings_add(
        findings_by_host,
        (struct finding_spec){FINDING_HOSTS_DIFFER,
                              "No host is blamed: compare them with their specification, and "
                              "check unlike hardware separately",
                              fault ? SEVERITY_FAULT : SEVERITY_WARNING},
        NULL, NULL, "%s: %s", attribute->name, text);
    free(text);
    free(names);
}

// Returns the value that more than half have, or NULL.
static const struct host_value *count_votes(struct majority *majority)
{
    json_t *firsts = json_object();
    struct host_value *values_by_host = majority->values_by_host;
    for (size_t i = 0; i < majority->inventories->count; i++) {
        if (!values_by_host[i].text)
            continue;
        if (!json_object_get(firsts, values_by_host[i].text))
            json_object_set_new_nocheck(firsts, values_by_host[i].text,
                                        json_integer((json_int_t)i));
        values_by_host[i].first_alike = (size_t)json_integer_in(firsts, values_by_host[i].text);
        values_by_host[values_by_host[i].first_alike].votes++;
        majority->voters++;
    }
    json_decref(firsts);
    for (size_t i = 0; i < majority->inventories->count; i++)
        if (2 * values_by_host[i].votes > majority->voters)
            return &values_by_host[i];
    return NULL;
}

// A few hosts with more than the rest are spare hardware. Many suggest that the rest lost theirs,
// as when a switch is off.
static void judge(struct host_findings *findings_by_host, struct majority *majority)
{
    const struct host_value *usual = count_votes(majority);
    size_t better = 0;
    for (size_t i = 0; usual && i < majority->inventories->count; i++) {
        const struct host_value *host_value = &majority->values_by_host[i];
        if (!host_value->text || &majority->values_by_host[host_value->first_alike] == usual)
            continue;
        if (falls_short(majority->attribute, host_value, usual))
            blame(findings_by_host, majority, i, usual);
        else
            better++;
    }
    if (better || (!usual && majority->voters))
        show_split(findings_by_host, majority, !usual || 4 * better >= majority->voters);
}

void compare_hosts(struct host_findings *findings_by_host, const struct inventories *inventories)
{
    size_t with_rdma = 0;
    for (size_t i = 0; i < inventories->count; i++)
        with_rdma += inventory_fabric(inventories->hosts[i]).rdma;
    for (const struct host_attribute *attribute = host_attributes;
         attribute < host_attributes + host_attribute_count; attribute++) {
        struct majority majority = {.attribute = attribute,
                                    .inventories = inventories,
                                    .values_by_host = NEW(struct host_value, inventories->count),
                                    .minor = attribute->minor_beside_rdma &&
                                             2 * with_rdma >= inventories->count};
        for (size_t i = 0; i < inventories->count; i++)
            majority.values_by_host[i] = fill_in(attribute, inventories->hosts[i]);
        judge(findings_by_host, &majority);
        for (size_t i = 0; i < inventories->count; i++) {
            free(majority.values_by_host[i].text);
            free(majority.values_by_host[i].parts);
        }
        free(majority.values_by_host);
    }
}
