#include "report/setups.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "probe/environment.h"
#include "probe/nccl_values.h"

enum { FACTS_SHOWN = 8, FEW_SETUPS = 8 };

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

bool setting_is_incidental(const char *name)
{
    return is_among(name, (const char *[]){"results", "output_file", "seed", "junit", "prometheus",
                                           "exclude-file", "write-criteria", NULL});
}

// Runs are compared size by size and curve by curve, so it does not matter which others they have.
static bool only_selects(const char *name)
{
    return is_among(name, (const char *[]){"minbytes", "maxbytes", "stepbytes", "stepfactor",
                                           "run_cycles", "placement", "datatype", "op", NULL});
}

bool variable_can_change_speed(const char *variable)
{
    return !variable_is_per_rank(variable) &&
           !is_among(variable,
                     (const char *[]){"NCCL_DEBUG", "NCCL_DEBUG_SUBSYS", "NCCL_COMM_ID", NULL});
}

static void set_fact(json_t *facts, const char *name, const char *value)
{
    if (name && value)
        json_object_set_new_nocheck(facts, name, json_string_nocheck(value));
}

static void set_count(json_t *facts, const char *name, int count)
{
    char text[16];
    snprintf(text, sizeof text, "%d", count);
    set_fact(facts, name, count ? text : NULL);
}

// In the order of the alphabet, whichever host has which. Free it.
static char *list_models(const struct run_record *run)
{
    char *list = NULL;
    for (const char *last = "", *next; last; last = next) {
        next = NULL;
        for (size_t i = 0; i < run->device_count; i++) {
            const char *name = run->devices[i].name;
            if (strcmp(name, last) > 0 && (!next || strcmp(name, next) < 0))
                next = name;
        }
        if (next)
            text_append(&list, "%s%s", list ? " and " : "", next);
    }
    return list;
}

static json_t *hardware_of(const struct run_record *run)
{
    json_t *facts = json_object();
    char *models = list_models(run);
    set_count(facts, "ranks", run->ranks);
    set_count(facts, "hosts", run->hosts);
    set_fact(facts, "GPU", models);
    set_fact(facts, "backend", run->backend);
    set_fact(facts, "buffers", run->buffers);
    set_fact(facts, "simulated", run->simulated ? "yes" : NULL);
    free(models);
    return facts;
}

static void add_settings(json_t *facts, const struct run *run)
{
    const struct run_record *header = &run->header;
    for (size_t i = 0; i < header->environment.count; i++) {
        const struct named_text *variable = &header->environment.each[i];
        if (!variable->value || !variable_can_change_speed(variable->name))
            continue;
        char *meaning = nccl_meaning(variable->name, variable->value, run_nccl_version(run));
        set_fact(facts, variable->name, meaning);
        free(meaning);
    }
    for (size_t i = 0; i < header->versions.count; i++)
        set_fact(facts, header->versions.each[i].name, header->versions.each[i].value);
    for (size_t i = 0; i < header->setting_count; i++) {
        const struct setting *setting = &header->settings[i];
        if (setting_is_incidental(setting->name) || only_selects(setting->name) ||
            json_is_null(setting->value))
            continue;
        json_object_set_nocheck(facts, setting->name, setting->value);
    }
    set_fact(facts, "workload", header->workload ? header->workload->file : NULL);
}

char *path_pattern(const char *path)
{
    char *pattern = text_copy(path), *to = pattern;
    for (const char *c = path; *c && strcmp(c, ".gz") != 0; c++)
        if (!isdigit((unsigned char)*c))
            *to++ = *c;
        else if (!isdigit((unsigned char)c[1]))
            *to++ = '#';
    *to = '\0';
    return pattern;
}

static bool has_unnamed_collective(const struct run *run)
{
    return run->curve_count > 0 && !run->curves[0].collective;
}

// What may tell an old log's collective: its file's name but for hosts and numbers, and its place
// in that file. Free it.
static char *test_of(const struct run *run)
{
    char *name = text_copy(run->path);
    for (size_t i = 0; i < run->header.host_names.count; i++) {
        const char *host = run->header.host_names.each[i];
        char *found = strstr(name, host);
        if (found)
            memset(found, '0', strlen(host));
    }
    char *test = path_pattern(name);
    if (run->place_in_file > 0)
        text_append(&test, ", run %zu", run->place_in_file + 1);
    free(name);
    return test;
}

// Logs that name no collective are taken to be of the same one, unless the same hosts have two
// tests.
static bool has_several_unnamed_tests(struct run *const *runs, size_t count)
{
    json_t *tests = json_object();
    bool several = false;
    for (size_t i = 0; i < count && !several; i++) {
        if (!has_unnamed_collective(runs[i]))
            continue;
        char *hosts = run_host_ranges(runs[i], 0), *test = test_of(runs[i]);
        const char *earlier = json_text_in(tests, hosts ? hosts : "");
        several = earlier && strcmp(earlier, test) != 0;
        set_fact(tests, hosts ? hosts : "", test);
        free(test);
        free(hosts);
    }
    json_decref(tests);
    return several;
}

// Equal facts get the same number, and new ones the next.
static size_t number_of(json_t *numbers, const json_t *facts)
{
    char *key = json_dumps(facts, JSON_COMPACT | JSON_SORT_KEYS);
    const char *name = key ? key : "";
    if (!json_object_get(numbers, name))
        json_object_set_new_nocheck(numbers, name, json_integer((int)json_object_size(numbers)));
    size_t number = (size_t)json_integer_in(numbers, name);
    free(key);
    return number;
}

// A run shares these lists with the one before it if they are equal, so most need no closer look.
static bool shares_settings(const struct run_record *a, const struct run_record *b)
{
    return a->settings == b->settings && a->environment.each == b->environment.each &&
           a->versions.each == b->versions.each && a->workload == b->workload;
}

// Our own commands have other options than each other, and than a log states.
static const char *family_of(const struct setup *setup)
{
    const struct run_record *run = &setup->runs[0]->header;
    return run->source ? run->source : run->command ? run->command : "";
}

// Free it; NULL for none.
static char *fact_text(const json_t *value)
{
    return json_is_string(value) ? text_copy(json_string_value(value))
                                 : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
}

static bool is_hardware(const char *name)
{
    return is_among(
        name, (const char *[]){"ranks", "hosts", "GPU", "backend", "buffers", "simulated", NULL});
}

// Adds `more` to the count of the setups that have the fact, and returns it. All have the fact "".
// Those of the same family count and, for a setting, only those on the same hardware.
static json_int_t count_fact(json_t *counts, const struct setup *setup, bool is_setting,
                             const char *name, json_int_t more)
{
    char *value = fact_text(json_object_get(setup->facts, name));
    char *key = text_format("%s\n%d\n%s\n%s", family_of(setup), is_setting ? setup->hardware : -1,
                            name, value ? value : "");
    free(value);
    json_int_t count = json_integer_in(counts, key) + more;
    json_object_set_new_nocheck(counts, key, json_integer(count));
    free(key);
    return count;
}

static void label_setup(struct setup *setup, json_t *counts)
{
    size_t shown = 0;
    const char *name;
    json_t *value;
    json_object_foreach (setup->facts, name, value) {
        bool is_setting = !is_hardware(name);
        if (count_fact(counts, setup, is_setting, name, 0) ==
            count_fact(counts, setup, is_setting, "", 0))
            continue;
        setup->has_own_settings |= is_setting;
        char *text = shown++ < FACTS_SHOWN ? fact_text(value) : NULL;
        if (text)
            text_append(&setup->label, "%s%.60s=%.200s", setup->label ? ", " : "", name, text);
        free(text);
    }
    if (shown > FACTS_SHOWN)
        text_append(&setup->label, " and %zu more", shown - FACTS_SHOWN);
}

static void label_setups(const struct setups *setups)
{
    json_t *counts = json_object(), *unused;
    const char *name;
    for (size_t i = 0; i < setups->count; i++) {
        const struct setup *setup = &setups->each[i];
        count_fact(counts, setup, false, "", 1);
        count_fact(counts, setup, true, "", 1);
        json_object_foreach (setup->facts, name, unused)
            count_fact(counts, setup, !is_hardware(name), name, 1);
    }
    for (size_t i = 0; i < setups->count; i++)
        label_setup(&setups->each[i], counts);
    json_decref(counts);
}

struct sorter {
    struct setups setups;
    json_t *numbers, *hardware_numbers;
    bool by_test;
};

static size_t find_setup(struct sorter *sorter, const struct run *run, json_t *hardware)
{
    json_t *facts = json_copy(hardware);
    char *test = sorter->by_test && has_unnamed_collective(run) ? test_of(run) : NULL;
    set_fact(facts, "file", test);
    free(test);
    add_settings(facts, run);
    // Mostly there are few setups, and looking through them costs less than making a key.
    size_t number = 0, near = min_size(sorter->setups.count, FEW_SETUPS);
    while (number < near && !json_equal(facts, sorter->setups.each[number].facts))
        number++;
    if (number == near)
        number = number_of(sorter->numbers, facts);
    if (number == sorter->setups.count)
        APPEND(sorter->setups.each, sorter->setups.count,
               (struct setup){.facts = json_incref(facts),
                              .hardware = (int)number_of(sorter->hardware_numbers, hardware)});
    json_decref(facts);
    return number;
}

struct setups setups_of(struct run *const *runs, size_t count)
{
    struct sorter sorter = {
        {0}, json_object(), json_object(), has_several_unnamed_tests(runs, count)};
    json_t *before = NULL;
    for (size_t i = 0; i < count; i++) {
        json_t *hardware = hardware_of(&runs[i]->header);
        bool is_repeat = i > 0 && !sorter.by_test && json_equal(hardware, before) &&
                         shares_settings(&runs[i]->header, &runs[i - 1]->header);
        runs[i]->setup = is_repeat ? runs[i - 1]->setup : find_setup(&sorter, runs[i], hardware);
        struct setup *setup = &sorter.setups.each[runs[i]->setup];
        APPEND(setup->runs, setup->run_count, runs[i]);
        json_decref(before);
        before = hardware;
    }
    json_decref(before);
    json_decref(sorter.hardware_numbers);
    json_decref(sorter.numbers);
    label_setups(&sorter.setups);
    return sorter.setups;
}

void setups_free(struct setups *setups)
{
    for (size_t i = 0; i < setups->count; i++) {
        json_decref(setups->each[i].facts);
        free(setups->each[i].label);
        free(setups->each[i].runs);
    }
    free(setups->each);
}

size_t setup_distance(const struct setup *a, const struct setup *b)
{
    size_t distance = json_object_size(b->facts);
    const char *name;
    json_t *value;
    json_object_foreach (a->facts, name, value) {
        const json_t *other = json_object_get(b->facts, name);
        distance = distance + !other - (size_t)json_equal(value, other);
    }
    return distance;
}

char *setup_host_ranges(const struct setup *setup, size_t limit)
{
    const char **names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < setup->run_count; i++) {
        const struct text_list *hosts = &setup->runs[i]->header.host_names;
        bool is_repeat = i > 0 && hosts->each == setup->runs[i - 1]->header.host_names.each;
        for (size_t k = 0; !is_repeat && k < hosts->count; k++)
            APPEND(names, count, hosts->each[k]);
    }
    char *text = count ? host_ranges(names, count, limit) : NULL;
    free(names);
    return text;
}
