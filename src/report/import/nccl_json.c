// The JSON of nccl-tests (-J), and of rccl-tests, which is a flat list of results.
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "report/import/json_stream.h"
#include "report/import/partial_run.h"

enum { MAX_RANKS_PER_PROCESS = 128, MAX_HELD_ROWS = 50000 };

struct json_file {
    struct reader *reader;
    const struct sink *sink;
    struct partial_run partial;
    json_t *head;         // of the open run; NULL if none is
    json_t *early, *held; // the members and the rows so far, while the header may yet follow
    bool is_rccl, found;
    bool starts_as_run; // even if it is cut off before its results
    size_t unread;
};

// NaN unless it is a number that is not negative, or a string of one.
static double number_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const char *text = json_string_value(value);
    double number = json_number_value(value);
    if (!json_is_number(value) && !(text && parse_real(text + strspn(text, " "), &number)))
        return NAN;
    return number >= 0 ? number : NAN;
}

static int integer_at(const json_t *object, const char *key, int otherwise)
{
    double number = number_at(object, key);
    return number <= INT_MAX ? (int)number : otherwise;
}

static void open_run(struct json_file *file, json_t *head, bool is_rccl)
{
    file->partial =
        partial_run_new(file->reader, file->sink, is_rccl ? "rccl-tests JSON" : "nccl-tests JSON");
    file->head = json_incref(head);
    file->is_rccl = is_rccl;
    file->found = true;
}

static void close_run(struct json_file *file)
{
    if (!file->head)
        return;
    if (file->unread > 0)
        partial_run_add_finding(
            &file->partial, finding_new(FINDING_DAMAGED, "%zu part%s of the file could not be read",
                                        file->unread, plural(file->unread)));
    partial_run_finish(&file->partial);
    partial_run_free(&file->partial);
    json_decref(file->head);
    file->head = NULL;
    file->unread = 0;
}

static void take_settings(struct partial_run *partial, const json_t *config)
{
    static const struct {
        const char *key, *option;
    } settings[] = {{"nthreads", "nthreads"},      {"ngpus", "ngpus"},
                    {"minimum_bytes", "minbytes"}, {"maximum_bytes", "maxbytes"},
                    {"step_factor", "stepfactor"}, {"step_bytes", "stepbytes"},
                    {"iterations", "iters"},       {"warmup_iters", "warmup_iters"},
                    {"validation", "check"},       {"aggregated_iterations", "agg_iters"},
                    {"graph", "cudagraph"}};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        json_t *value = json_object_get(config, settings[i].key);
        if (json_is_integer(value))
            run_record_set_option(&partial->run, settings[i].option, json_incref(value));
    }
}

static void copy_text(char *to, size_t room, const json_t *object, const char *key)
{
    const char *text = json_text_in(object, key);
    snprintf(to, room, "%s", text ? text : "");
}

// The file lists each process's first GPU. Of its other ranks only the process is known.
static void take_devices(struct partial_run *partial, const json_t *config)
{
    int64_t each = (int64_t)integer_at(config, "nthreads", 0) * integer_at(config, "ngpus", 0);
    const json_t *devices = json_object_get(config, "devices");
    if (each > MAX_RANKS_PER_PROCESS)
        return;
    // Entries without a host still tell a run of one rank.
    if (each == 1 && json_array_size(devices) == 1)
        partial->run.ranks = 1;
    for (size_t i = 0; i < json_array_size(devices) && !partial->devices_missing; i++) {
        const json_t *device = json_array_get(devices, i);
        struct rank_info rank_info = {.group = integer_at(device, "group", NOBODY),
                                      .pid = integer_at(device, "pid", 0),
                                      .device = integer_at(device, "device", NOBODY)};
        copy_text(rank_info.host, sizeof rank_info.host, device, "hostname");
        copy_text(rank_info.bus_id, sizeof rank_info.bus_id, device, "device_hex");
        copy_text(rank_info.name, sizeof rank_info.name, device, "device_info");
        partial->devices_missing |= !*rank_info.host;
        for (int64_t j = 0; j < each; j++) {
            rank_info.rank = (int)partial->run.device_count;
            partial_run_add_device(partial, &rank_info);
            rank_info.bus_id[0] = rank_info.name[0] = '\0';
        }
    }
}

static void take_arguments(struct partial_run *partial, json_t *arguments)
{
    const char *program = json_string_value(json_array_get(arguments, 0));
    if (!program)
        return;
    const char *slash = strrchr(program, '/');
    partial_run_set_program(partial, slash ? slash + 1 : program);
    struct text_list *words = &partial->run.arguments;
    for (size_t i = 0; i < json_array_size(arguments); i++)
        APPEND(words->each, words->count,
               text_copy(json_string_value(json_array_get(arguments, i))));
}

static void take_head(struct json_file *file, json_t *head)
{
    close_run(file);
    const json_t *config = json_object_get(head, "config");
    if (head && !config && !json_object_get(head, "nccl_version") &&
        !json_object_get(json_array_get(file->held, 0), "out_of_place"))
        return; // some other program's results
    open_run(file, head ? head : json_null(), false);
    file->unread += !head;

    struct partial_run *partial = &file->partial;
    take_arguments(partial, json_object_get(head, "args"));
    set_imported_text(&partial->run.start_time, json_text_in(head, "start_time"));
    partial_run_set_version_code(partial, "nccl", integer_at(head, "nccl_version", 0));
    if (partial->run.versions.count > 0)
        set_imported_text(&partial->run.backend, "nccl");
    take_settings(partial, config);
    take_devices(partial, config);
    const json_t *variables = json_object_get(head, "env");
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *text = json_string_value(json_array_get(variables, i));
        char *entry = text_format("%s", text ? text : "");
        partial_run_add_variable(partial, entry);
        free(entry);
    }
}

static bool read_lead(const json_t *row, struct result *result)
{
    double size = number_at(row, "size"), count = number_at(row, "count");
    *result = result_unknown();
    if (!(size <= (double)LARGEST_SIZE))
        return false;
    result->size = (size_t)size;
    result->count = count <= (double)LARGEST_SIZE ? (size_t)count : 0;
    result->type = json_text_in(row, "type");
    result->op = json_text_in(row, "redop");
    if (result->op && !*result->op)
        result->op = "none";
    result->root = integer_at(row, "root", NOBODY);
    return true;
}

// `keys` name the time, the two rates and the count of wrong values.
static void take_cell(struct json_file *file, struct result result, const json_t *cell,
                      const char *const keys[4])
{
    const char *stated = json_text_in(cell, keys[3]);
    bool unchecked =
        json_is_null(json_object_get(cell, keys[3])) || (stated && strcmp(stated, "N/A") == 0);
    double wrong = number_at(cell, keys[3]);
    result.checked = wrong < 1e18;
    if ((!result.checked && !unchecked) || !json_object_get(cell, keys[2])) {
        file->unread++;
        return;
    }
    result.wrong = result.checked ? (uint64_t)ceil(wrong) : 0;
    result.time_us = number_at(cell, keys[0]);
    result.algbw = number_at(cell, keys[1]);
    result.busbw = number_at(cell, keys[2]);
    partial_run_add_result(&file->partial, &result);
}

static void take_row(struct json_file *file, const json_t *row)
{
    static const char *const keys[] = {"time", "alg_bw", "bus_bw", "nwrong"};
    struct result result;
    if (!read_lead(row, &result)) {
        file->unread++;
        return;
    }
    for (int in_place = 0; in_place < 2; in_place++) {
        const json_t *cell = json_object_get(row, in_place ? "in_place" : "out_of_place");
        result.in_place = in_place;
        if (!json_is_null(cell))
            take_cell(file, result, cell, keys);
    }
}

// Whether the object's "okay" is `word`, which upstream writes as a string.
static bool says(const json_t *object, const char *word)
{
    const json_t *okay = json_object_get(object, "okay");
    const char *text =
        json_is_boolean(okay) ? json_is_true(okay) ? "true" : "false" : json_string_value(okay);
    return text && strcmp(text, word) == 0;
}

static void take_tail(struct json_file *file, json_t *tail)
{
    file->unread += !tail;
    json_object_update_missing(tail, file->head); // a tool may have sorted the keys
    const json_t *bounds = json_object_get(tail, "out_of_bounds");
    const json_t *average = json_object_get(tail, "average_bus_bandwidth");
    if (!average)
        average = json_object_get(tail, "average_bus_bandwidith"); // so spelt until 2.17.9
    if (says(bounds, "false") || number_at(bounds, "count") > 0)
        partial_run_out_of_bounds(&file->partial);
    if (says(average, "false"))
        partial_run_below_minimum(&file->partial);
    if (says(bounds, "true") && (says(average, "true") || says(average, "unchecked")))
        partial_run_end(&file->partial, STATUS_PASS);
    close_run(file);
}

// rccl-tests writes no verdict, so such a run can fail but never pass.
static void take_rccl_result(struct json_file *file, json_t *record)
{
    static const char *const keys[] = {"time", "algBw", "busBw", "wrong"};
    int ranks = integer_at(record, "ranks", 0), gpus = integer_at(record, "gpusPerRank", 1);
    ranks = ranks && gpus <= MAX_RANKS_PER_PROCESS && ranks < 1 << 20
                ? ranks * gpus
                : integer_at(record, "gpus", 0);
    if (!file->head || !file->is_rccl) {
        close_run(file);
        open_run(file, record, true);
        set_imported_text(&file->partial.run.backend, "rccl");
        file->partial.run.ranks = ranks;
        file->partial.run.hosts = integer_at(record, "nodes", 0);
        partial_run_add_finding(&file->partial,
                                finding_new(FINDING_UNVERIFIABLE,
                                            "rccl-tests' JSON does not say whether the "
                                            "run finished; give its log for a verdict"));
    }
    struct result result;
    if (!read_lead(record, &result)) {
        file->unread++;
        return;
    }
    const char *name = json_text_in(record, "name");
    result.collective = name ? collective_of_program(name) : NULL;
    result.ranks = ranks;
    result.cycle = (uint64_t)integer_at(record, "numCycle", 0);
    result.in_place =
        integer_at(record, "inPlace", 0) || json_is_true(json_object_get(record, "inPlace"));
    take_cell(file, result, record, keys);
}

static bool is_whole_header(const json_t *head)
{
    return json_object_get(head, "config") && json_object_get(head, "args") &&
           json_object_get(head, "env") && json_object_get(head, "nccl_version");
}

// JSON's keys have no order, so a tool may have put the header behind the rows. Returns whether the
// piece has to wait for it.
static bool hold_piece(struct json_file *file, enum json_part piece, json_t *object)
{
    if (piece == JSON_PART_HEAD && object && !is_whole_header(object)) {
        file->early = json_incref(object);
        file->held = json_array();
        return true;
    }
    if (!file->held)
        return false;
    if (piece == JSON_PART_RESULT && json_array_size(file->held) < MAX_HELD_ROWS) {
        json_array_append(file->held, object ? object : json_null());
        return true;
    }
    if (piece == JSON_PART_TAIL)
        json_object_update_missing(file->early, object);
    take_head(file, file->early);
    for (size_t i = 0; file->head && i < json_array_size(file->held); i++)
        take_row(file, json_array_get(file->held, i));
    json_decref(file->early);
    json_decref(file->held);
    file->early = file->held = NULL;
    return false;
}

static void take_piece(struct json_file *file, enum json_part piece, json_t *object)
{
    // A run that ended before its first result has no list of them.
    if (piece == JSON_PART_HEAD ||
        (piece == JSON_PART_WHOLE && json_object_get(object, "nccl_version"))) {
        take_head(file, object);
    } else if (piece == JSON_PART_WHOLE && json_object_get(object, "busBw")) {
        take_rccl_result(file, object);
    } else if (!file->head) {
        if (piece == JSON_PART_CUT && (file->found || file->starts_as_run))
            take_head(file, NULL);
    } else if (piece == JSON_PART_RESULT) {
        take_row(file, object);
    } else if (piece == JSON_PART_TAIL) {
        take_tail(file, object);
    } else {
        file->unread++;
    }
}

bool import_json(struct reader *reader, const struct sink *sink)
{
    struct json_file file = {.reader = reader, .sink = sink};
    file.starts_as_run =
        strstr(reader->buffer, "\"start_time\"") && strstr(reader->buffer, "\"args\"");
    struct json_stream stream = {.reader = reader};
    for (enum json_part piece = JSON_PART_HEAD;
         piece != JSON_PART_NONE && piece != JSON_PART_CUT;) {
        json_t *object;
        piece = json_stream_next(&stream, &object);
        if (!hold_piece(&file, piece, object) && piece != JSON_PART_NONE)
            take_piece(&file, piece, object);
        json_decref(object);
    }
    close_run(&file);
    return file.found;
}
