#include "job/compare_processes.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/units.h"
#include "job/gather_unique.h"

enum { VALUES_SHOWN = 4 };

void facts_add(struct facts *facts, enum fact_weight weight, const char *name, const char *value)
{
    APPEND(facts->items, facts->count, text_format("%c%s=%s", weight, name, value));
}

void facts_note(struct facts *facts, const char *name, const char *note)
{
    APPEND(facts->notes, facts->note_count, text_format("%s=%s", name, note));
}

void facts_free(struct facts *facts)
{
    for (size_t i = 0; i < facts->count; i++)
        free(facts->items[i]);
    free(facts->items);
    for (size_t i = 0; i < facts->note_count; i++)
        free(facts->notes[i]);
    free(facts->notes);
}

// Of the weight, the name and the '='.
static size_t key_length(const char *fact)
{
    return strcspn(fact, "=") + 1;
}

static bool all_alike(const struct facts *facts, const struct group *world)
{
    uint64_t sum = 0; // so that the order does not count
    for (size_t i = 0; i < facts->count; i++)
        sum += hash_text(0, facts->items[i]);
    double hash = (double)(sum >> 12), extremes[2] = {hash, -hash};
    group_combine(world, COMBINE_MAX, extremes, 2);
    return extremes[0] == -extremes[1];
}

// The processes that gave none of these values.
static struct unique_text unset_entry(const struct unique_text *values, size_t count, int size)
{
    struct unique_text unset = {0};
    bool *has = NEW(bool, size);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < values[i].count; k++)
            has[values[i].processes[k]] = true;
    for (int process = 0; process < size; process++)
        if (!has[process])
            APPEND(unset.processes, unset.count, process);
    free(has);
    return unset;
}

static int fewest_first(const void *left, const void *right)
{
    const struct unique_text *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count ? -1 : 1)
                                : a->processes[0] - b->processes[0];
}

static void add_value(char **text, const struct unique_text *value)
{
    if (value->text)
        text_append(text, "'%.200s'", value->text + key_length(value->text));
    else
        text_append(text, "not set");
}

// `values` is sorted, rarest first. Only a strict majority makes the others odd.
static struct finding describe(const struct job *job, const char *fact,
                               const struct unique_text *values, size_t count)
{
    int name_length = (int)key_length(fact) - 2;
    bool has_majority = values[count - 1].count > values[count - 2].count;
    size_t named = has_majority ? count - 1 : count;
    struct finding finding = finding_new(FINDING_MISMATCH, "%.*s is ", name_length, fact + 1);
    for (size_t i = 0; i < named && i < VALUES_SHOWN; i++) {
        char *who = job_name_processes(job, values[i].processes, values[i].count);
        text_append(&finding.message, "%s", i ? ", " : "");
        add_value(&finding.message, &values[i]);
        text_append(&finding.message, " for %s", who);
        free(who);
    }
    if (named > VALUES_SHOWN)
        text_append(&finding.message, ", has %zu more values", named - VALUES_SHOWN);
    if (has_majority) {
        size_t others = values[count - 1].count * (size_t)job->ranks_per_process;
        text_append(&finding.message, ", but ");
        add_value(&finding.message, &values[count - 1]);
        text_append(&finding.message, " for the other %zu rank%s", others, plural(others));
    }
    finding.evidence = json_pack("{ss#sb}", "name", fact + 1, name_length, "must_match",
                                 fact[0] == FACT_MUST_MATCH);
    if (named == 1)
        finding_name_processes(&finding, job, values[0].processes, values[0].count);
    return finding;
}

static void add_notes(char **text, const struct job *job, const char *fact,
                      const struct unique_texts *all)
{
    struct unique_text *notes = NEW(struct unique_text, all->count);
    size_t count = 0, key = key_length(fact) - 1;
    for (size_t i = 0; i < all->count; i++)
        if (strncmp(all->entries[i].text, fact + 1, key) == 0)
            notes[count++] = all->entries[i];
    qsort(notes, count, sizeof *notes, fewest_first);
    for (size_t i = 0; i < count && i < VALUES_SHOWN; i++) {
        char *who = job_name_processes(job, notes[i].processes, notes[i].count);
        text_append(text, ". For %s it is %s", who, notes[i].text + key);
        free(who);
    }
    free(notes);
}

// `given` holds the values of one fact. Adds its name to `refused` if it had to match.
static void report(const struct job *job, struct recorder *recorder,
                   const struct unique_text *given, size_t count, const struct unique_texts *notes,
                   char **refused)
{
    struct unique_text *values = NEW(struct unique_text, count + 1);
    struct unique_text unset = unset_entry(given, count, job->world.size);
    memcpy(values, given, count * sizeof *values);
    if (unset.count)
        values[count++] = unset;
    if (count > 1) {
        qsort(values, count, sizeof *values, fewest_first);
        struct finding finding = describe(job, given->text, values, count);
        add_notes(&finding.message, job, given->text, notes);
        recorder_finding(recorder, finding);
        if (given->text[0] == FACT_MUST_MATCH)
            text_append(refused, "%s%.*s", *refused ? ", " : "", (int)key_length(given->text) - 2,
                        given->text + 1);
    }
    free(unset.processes);
    free(values);
}

struct error *facts_compare(struct facts *facts, const struct job *job, struct recorder *recorder)
{
    if (all_alike(facts, &job->world))
        return NULL;
    struct unique_texts unique =
        gather_unique(&job->world, (const char *const *)facts->items, facts->count);
    struct unique_texts notes =
        gather_unique(&job->world, (const char *const *)facts->notes, facts->note_count);
    char *refused = NULL;
    for (size_t first = 0, end = 0; first < unique.count; first = end) {
        const char *fact = unique.entries[first].text;
        while (end < unique.count && strncmp(unique.entries[end].text, fact, key_length(fact)) == 0)
            end++;
        report(job, recorder, &unique.entries[first], end - first, &notes, &refused);
    }
    unique_texts_free(&notes);
    unique_texts_free(&unique);
    struct error *error = NULL;
    if (group_combine_integer(&job->world, COMBINE_MAX, refused != NULL)) {
        error = fail(CODE_USAGE,
                     "the ranks differ in %s, which would hang or falsify the run. Give all the "
                     "same; mpirun passes a variable to other hosts only with -x",
                     refused ? refused : "");
    }
    free(refused);
    return error_agreed(error);
}
