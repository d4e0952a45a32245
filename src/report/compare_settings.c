// What differed between two sets of runs, beside their figures.
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/ranges.h"
#include "probe/nccl_values.h"
#include "report/compare_speeds.h"

enum { VALUES_SHOWN = 3, RANGES_SHOWN = 6 };

#define VARIABLE "environment."
#define DEFAULT "(default)"

// Facts are an object of sets: {"versions.nccl": {"2.27.3": true}}.
static void add_fact(json_t *facts, const char *name, const char *value)
{
    if (!json_object_get(facts, name))
        json_object_set_new_nocheck(facts, name, json_object());
    json_object_set_new_nocheck(json_object_get(facts, name), value, json_true());
}

static void add_text(json_t *facts, const char *prefix, const char *key, const char *text)
{
    char *name = text_format("%s%s", prefix, key);
    if (text)
        add_fact(facts, name, text);
    free(name);
}

static void add_value(json_t *facts, const char *prefix, const char *key, const json_t *value)
{
    char *dump = !value || json_is_null(value) || json_is_string(value)
                     ? NULL
                     : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(9));
    add_text(facts, prefix, key, dump ? dump : json_string_value(value));
    free(dump);
}

// The fields that the table marks, in the form in which they are stored.
static void add_fields(json_t *facts, const char *prefix, const struct record_type *type,
                       const void *record)
{
    for (const struct field *field = type->fields; field < type->fields + type->count; field++) {
        json_t *value = field->compared ? field_to_json(field, record) : NULL;
        add_value(facts, prefix, field->name, value);
        json_decref(value);
    }
}

static void add_variables(json_t *facts, const struct text_map *variables, int nccl_version)
{
    for (size_t i = 0; i < variables->count; i++) {
        const struct named_text *variable = &variables->each[i];
        if (!variable->value)
            continue;
        char *meaning = nccl_meaning(variable->name, variable->value, nccl_version);
        add_text(facts, VARIABLE, variable->name, meaning ? meaning : DEFAULT);
        free(meaning);
    }
}

static void add_run(json_t *facts, const struct run_record *run)
{
    add_fields(facts, "", &run_record_type, run);
    for (size_t i = 0; i < run->host_names.count; i++)
        add_fact(facts, "host_names", run->host_names.each[i]);
    for (size_t i = 0; i < run->device_count; i++)
        if (*run->devices[i].name)
            add_fact(facts, "devices", run->devices[i].name);
    for (size_t i = 0; i < run->versions.count; i++)
        add_text(facts, "versions.", run->versions.each[i].name, run->versions.each[i].value);
    for (size_t i = 0; i < run->setting_count; i++)
        if (!setting_is_incidental(run->settings[i].name))
            add_value(facts, "settings.", run->settings[i].name, run->settings[i].value);
    if (run->workload)
        add_fields(facts, "workload.", &replay_plan_type, run->workload);
    for (size_t i = 0; i < run->inventory.count; i++)
        add_fields(facts, "inventory.", &host_kind_type, &run->inventory.each[i]);
}

// `other` has the values to leave out, or is NULL.
static const char **values_of(json_t *set, const json_t *other, size_t *count)
{
    const char *value, **values = NEW(const char *, json_object_size(set));
    json_t *unused;
    *count = 0;
    json_object_foreach (set, value, unused)
        if (!json_object_get(other, value))
            values[(*count)++] = value;
    return values;
}

static char *describe(const char *name, json_t *set, const json_t *other)
{
    bool are_hosts = strcmp(name, "host_names") == 0;
    size_t count;
    const char **values = values_of(set, are_hosts ? other : NULL, &count);
    char *text = are_hosts && count ? host_ranges(values, count, RANGES_SHOWN) : NULL;
    for (size_t i = 0; !are_hosts && i < count && i <= VALUES_SHOWN; i++)
        text_append(&text, "%s%.200s", i ? " or " : "", i < VALUES_SHOWN ? values[i] : "others");
    free(values);
    return text ? text : text_format(are_hosts ? "(no others)" : "(unset)");
}

static json_t *facts_of(const struct report *report, int nccl_version)
{
    json_t *facts = json_object();
    for (size_t i = 0; i < report->count; i++) {
        add_run(facts, &report->runs[i]->header);
        add_variables(facts, &report->runs[i]->header.environment, nccl_version);
    }
    return facts;
}

static bool are_all_ours(const struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        if (report->runs[i]->header.source)
            return false;
    return report->count > 0;
}

// Defaults change with the version, so mixed versions count as an unknown one.
static int common_nccl_version(const struct comparison *comparison)
{
    const struct report *sides[] = {comparison->base, comparison->new};
    int common = -1;
    for (size_t side = 0; side < COUNT_OF(sides); side++)
        for (size_t i = 0; i < sides[side]->count; i++) {
            int version = run_nccl_version(sides[side]->runs[i]);
            common = common < 0 || common == version ? version : 0;
        }
    return common;
}

// The configuration file that a fact came from in one of the runs, or NULL.
static const char *file_of(const struct report *report, const char *name)
{
    const char *file = NULL;
    for (size_t i = 0; !file && i < report->count && !strncmp(name, VARIABLE, strlen(VARIABLE));
         i++)
        file = text_map_get(&report->runs[i]->header.environment_files, name + strlen(VARIABLE));
    return file;
}

static bool all_record_files(const struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        if (!report->runs[i]->header.environment_files.each)
            return false;
    return true;
}

// What a log leaves out is unknown, while what our own records leave out was not set, unless it is
// a setting from a file and they hold none of those.
static bool was_unset(const char *name, const struct report *report, const struct report *other)
{
    bool can_be_unset =
        !strncmp(name, VARIABLE, strlen(VARIABLE)) || !strncmp(name, "settings.", 9);
    return can_be_unset && are_all_ours(report) &&
           (all_record_files(report) || !file_of(other, name));
}

static bool is_default(const json_t *set)
{
    return !set || (json_object_size(set) == 1 && json_object_get(set, DEFAULT));
}

static char *describe_side(const struct report *report, const char *name, json_t *set,
                           const json_t *other)
{
    char *text = describe(name, set, other);
    const char *file = file_of(report, name);
    if (file)
        text_append(&text, " (in %.200s)", file);
    return text;
}

void list_differences(struct comparison *comparison)
{
    int version = common_nccl_version(comparison);
    json_t *base = facts_of(comparison->base, version), *new = facts_of(comparison->new, version);
    json_t *all = json_copy(base), *unused;
    json_object_update_missing(all, new);
    const char *name;
    json_object_foreach (all, name, unused) {
        json_t *before = json_object_get(base, name), *after = json_object_get(new, name);
        bool is_known = (before || was_unset(name, comparison->base, comparison->new)) &&
                        (after || was_unset(name, comparison->new, comparison->base));
        if (is_known && !json_equal(before, after) && !(is_default(before) && is_default(after)))
            APPEND(comparison->differences, comparison->difference_count,
                   (struct difference){text_format("%s", name),
                                       describe_side(comparison->base, name, before, after),
                                       describe_side(comparison->new, name, after, before)});
    }
    json_decref(all);
    json_decref(base);
    json_decref(new);
}
