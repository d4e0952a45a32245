// Sorts stored runs of two hosts into sets of like runs and pairings, and has each set judged.
#include "report/pair_runs.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/ranges.h"

struct pair_entry {
    struct run *run;
    int pair_set, ends[PART_KINDS][2];
    size_t order;
};

// The keys of these objects also keep the parts' names.
struct numbering {
    json_t *parts[PART_KINDS];
};

static int number_of(json_t *numbers, const char *key)
{
    if (!json_object_get(numbers, key))
        json_object_set_new_nocheck(numbers, key, json_integer((int)json_object_size(numbers)));
    return (int)json_integer_in(numbers, key);
}

static const char *host_of(const struct run *run, size_t end)
{
    return run->header.host_names.each[end];
}

static bool is_pair_run(const struct run *run)
{
    return run->header.host_names.count == 2 && run->header.hosts <= 2 && *host_of(run, 0) &&
           *host_of(run, 1) && strcmp(host_of(run, 0), host_of(run, 1)) != 0;
}

// The bus ids of the host's ranks, with commas between. Free it.
static char *list_bus_ids(const struct run *run, const char *host)
{
    char *list = text_format("%s", "");
    for (size_t i = 0; i < run->header.device_count; i++) {
        const struct rank_info *device = &run->header.devices[i];
        const char *text = device->bus_id;
        if (*text && strcmp(device->host, host) == 0)
            text_append(&list, "%s%s", *list ? "," : "", text);
    }
    return list;
}

static void number_end(struct pair_study *study, struct numbering *numbering,
                       struct pair_entry *entry, int end, const char *host)
{
    char *bus_ids = list_bus_ids(entry->run, host);
    int host_number = entry->ends[PART_HOST][end] = number_of(numbering->parts[PART_HOST], host);
    int slot = entry->ends[PART_SLOT][end] = number_of(numbering->parts[PART_SLOT], bus_ids);
    char *key = text_format("%d %d", host_number, slot);
    entry->ends[PART_DEVICE][end] = number_of(numbering->parts[PART_DEVICE], key);
    const char *kept =
        *bus_ids ? json_object_iter_key(json_object_iter_at(numbering->parts[PART_SLOT], bus_ids))
                 : NULL;
    struct pair_part parts[PART_KINDS] = {{host, NULL}, {host, kept}, {NULL, kept}};
    for (int kind = 0; kind < PART_KINDS; kind++)
        if (entry->ends[kind][end] == study->counts[kind])
            APPEND(study->parts[kind], study->counts[kind], parts[kind]);
    free(key);
    free(bus_ids);
}

static int compare_pairings(const struct pair_entry *a, const struct pair_entry *b)
{
    const int *left = a->ends[PART_DEVICE], *right = b->ends[PART_DEVICE];
    if (a->pair_set != b->pair_set)
        return a->pair_set - b->pair_set;
    return left[0] != right[0] ? left[0] - right[0] : left[1] - right[1];
}

static int compare_entries(const void *left, const void *right)
{
    const struct pair_entry *a = left, *b = right;
    int order = compare_pairings(a, b);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

// Sorted by set and pairing.
static struct pair_entry *list_entries(struct pair_study *study, struct numbering *numbering,
                                       size_t *count)
{
    struct pair_entry *entries = NEW(struct pair_entry, study->report->count);
    *count = 0;
    for (size_t i = 0; i < study->report->count; i++) {
        struct run *run = study->report->runs[i];
        if (!is_pair_run(run))
            continue;
        struct pair_entry *entry = &entries[(*count)++];
        *entry = (struct pair_entry){run, (int)run->setup, .order = i};
        bool swapped = strcmp(host_of(run, 0), host_of(run, 1)) > 0;
        number_end(study, numbering, entry, 0, host_of(run, swapped));
        number_end(study, numbering, entry, 1, host_of(run, !swapped));
    }
    qsort(entries, *count, sizeof *entries, compare_entries);
    return entries;
}

static void judge_entries(const struct pair_study *study, const struct pair_entry *entries,
                          size_t count)
{
    struct pair_set all = {NEW(struct pairing, count), 0}, pair_set = all;
    struct run **runs = NEW(struct run *, count);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_pairings(&entries[i - 1], &entries[i]) != 0) {
            all.pairings[all.count].runs = &runs[i];
            memcpy(all.pairings[all.count].ends, entries[i].ends, sizeof entries[i].ends);
            all.count++, pair_set.count++;
        }
        struct pairing *pairing = &all.pairings[all.count - 1];
        pairing->runs[pairing->run_count++] = entries[i].run;
        pairing->broken |= entries[i].run->status >= STATUS_INCOMPLETE;
        if (i + 1 == count || entries[i + 1].pair_set != entries[i].pair_set) {
            pairs_compare(study, &pair_set);
            pairs_blame(study, &pair_set);
            pair_set = (struct pair_set){all.pairings + all.count, 0};
        }
    }
    // A run that ends early may not have said enough to be placed in its set.
    pairs_find_shared(study, &all, SYMPTOM_BROKEN);
    free(runs);
    free(all.pairings);
}

void report_judge_pairs(struct report *report)
{
    struct pair_study study = {.report = report};
    struct numbering numbering = {{json_object(), json_object(), json_object()}};
    size_t count;
    struct pair_entry *entries = list_entries(&study, &numbering, &count);
    if (study.counts[PART_HOST] > 2)
        judge_entries(&study, entries, count);
    free(entries);
    for (int kind = 0; kind < PART_KINDS; kind++) {
        json_decref(numbering.parts[kind]);
        free(study.parts[kind]);
    }
}

struct finding about_part(enum finding_kind kind, const struct pair_part *part)
{
    struct finding finding = !part->host ? finding_new(kind, "GPU slot %s", part->bus_id)
                             : part->bus_id
                                 ? finding_new(kind, "GPU %s of host %s", part->bus_id, part->host)
                                 : finding_new(kind, "host %s", part->host);
    finding.host = part->host;
    finding.device = part->bus_id;
    return finding;
}

char *pairs_name_hosts(const struct pair_study *study, const bool *chosen)
{
    const char **names = NULL;
    size_t count = 0;
    for (int host = 0; host < study->counts[PART_HOST]; host++)
        if (chosen[host])
            APPEND(names, count, study->parts[PART_HOST][host].host);
    char *text = host_ranges(names, count, 8);
    free(names);
    return text;
}
