#include "records/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

// A fabric that corrupts everything would bury the table.
enum { WRONG_DATA_PRINTED = 16 };

struct output {
    int descriptor; // -1 if not wanted
    char *path;
    off_t length;
};

struct recorder {
    pthread_mutex_t lock; // for the files; stdout is written without it
    struct output results, json;
    const char *json_closing;
    struct run_record run;
    json_t *held; // early findings, until the run begins
    char *held_text;
    atomic_bool printing, writing;
    atomic_int wrong_data_findings;
    struct verdict verdict;
    double started;
    struct error *failure;
    bool owes_verdict_line;

    pthread_mutex_t epilogue_lock; // held while it runs, so that its context outlives it
    epilogue *epilogue;
    void *epilogue_context;
};

struct recorder *recorder_new(void)
{
    struct recorder *recorder = NEW(struct recorder, 1);
    pthread_mutex_init(&recorder->lock, NULL);
    pthread_mutex_init(&recorder->epilogue_lock, NULL);
    recorder->results.descriptor = recorder->json.descriptor = -1;
    recorder->started = clock_now();
    recorder->run = run_record_new();
    recorder->run.start_time = text_copy(date_utc().text);
    recorder->held = json_array();
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    free(recorder->results.path);
    free(recorder->json.path);
    free(recorder->held_text);
    record_free(&run_record_type, &recorder->run);
    json_decref(recorder->held);
    error_free(recorder->failure);
    free(recorder);
}

static bool create(struct output *output, const char *path)
{
    free(output->path);
    output->path = text_format("%s", path);
    output->descriptor = file_open_new(path);
    return output->descriptor >= 0;
}

struct error *recorder_open_results(struct recorder *recorder, const char *path)
{
    if (!recorder || !path)
        return NULL;
    recorder->results.path = text_format("%s", path);
    return file_create(path, &recorder->results.descriptor);
}

struct error *recorder_open_json(struct recorder *recorder, const char *path)
{
    if (!recorder || !path)
        return NULL;
    bool created = create(&recorder->json, path);
    for (int number = 0; !created && errno == EEXIST; number++) {
        char *numbered = text_format("%s.%d", path, number);
        created = create(&recorder->json, numbered);
        free(numbered);
    }
    if (!created)
        return file_write_error(recorder->json.path);
    recorder_print(recorder, text_format("# Writing JSON output to %s\n", recorder->json.path));
    return NULL;
}

static void note_failure(struct recorder *recorder, const char *path)
{
    recorder->failure = error_first(recorder->failure, file_write_error(path));
}

// After a failed write the file is cut back to its last whole piece, and left at that: an end
// record after a gap would vouch for a run that the file does not hold.
static void append(struct recorder *recorder, struct output *output, const char *text)
{
    if (output->descriptor < 0)
        return;
    recorder->writing = true;
    bool written = file_write_all(output->descriptor, text);
    recorder->writing = false;
    if (written) {
        output->length += (off_t)strlen(text);
        return;
    }
    note_failure(recorder, output->path);
    if (ftruncate(output->descriptor, output->length) != 0)
        note_failure(recorder, output->path);
    close(output->descriptor);
    output->descriptor = -1;
}

static void append_record(struct recorder *recorder, const json_t *record)
{
    if (recorder->results.descriptor < 0)
        return;
    char *line = record_line(record);
    append(recorder, &recorder->results, line);
    free(line);
}

void recorder_print(struct recorder *recorder, char *text)
{
    if (recorder && text) {
        recorder->printing = true;
        bool written = file_write_all(STDOUT_FILENO, text);
        recorder->printing = false;
        if (!written) {
            pthread_mutex_lock(&recorder->lock);
            note_failure(recorder, "the standard output");
            pthread_mutex_unlock(&recorder->lock);
        }
    }
    free(text);
}

bool recorder_is_printing(const struct recorder *recorder)
{
    return recorder && recorder->printing;
}

bool recorder_is_writing(const struct recorder *recorder)
{
    return recorder && recorder->writing;
}

struct run_record *recorder_lock_run(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    return &recorder->run;
}

void recorder_unlock_run(struct recorder *recorder)
{
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_begin(struct recorder *recorder)
{
    if (!recorder)
        return;
    pthread_mutex_lock(&recorder->lock);
    if (recorder->held && recorder->results.descriptor >= 0)
        json_array_insert_new(recorder->held, 0, record_to_json(&run_record_type, &recorder->run));
    for (size_t i = 0; i < json_array_size(recorder->held); i++)
        append_record(recorder, json_array_get(recorder->held, i));
    json_decref(recorder->held);
    recorder->held = NULL;
    char *text = recorder->held_text;
    recorder->held_text = NULL;
    pthread_mutex_unlock(&recorder->lock);
    recorder_print(recorder, text);
}

void recorder_write(struct recorder *recorder, json_t *record)
{
    if (recorder) {
        pthread_mutex_lock(&recorder->lock);
        verdict_add_result(&recorder->verdict, json_has_text(record, "record", "result") &&
                                                   json_number_in(record, "wrong") > 0);
        if (recorder->held)
            json_array_append(recorder->held, record);
        else
            append_record(recorder, record);
        pthread_mutex_unlock(&recorder->lock);
    }
    json_decref(record);
}

void recorder_store(struct recorder *recorder, struct finding finding)
{
    if (recorder) {
        pthread_mutex_lock(&recorder->lock);
        verdict_add_finding(&recorder->verdict, &finding);
        pthread_mutex_unlock(&recorder->lock);
        finding.t = finding.t > 0 ? finding.t : recorder_time(recorder);
        recorder_write(recorder, record_to_json(&finding_type, &finding));
    }
    finding_free(&finding);
}

// Every line starts with '#', so that no parser of the table takes it for a row.
static char *as_comment(const struct finding *finding)
{
    char *text = text_format("# %s: ", finding->name), *copy = text_format("%s", finding->message);
    for (char *rest = copy, *line; (line = next_line(&rest));)
        text_append(&text, "%s%s\n", line == copy ? "" : "#   ", line);
    free(copy);
    return text;
}

void recorder_finding(struct recorder *recorder, struct finding finding)
{
    char *text = NULL;
    if (recorder) {
        pthread_mutex_lock(&recorder->lock);
        int seen = finding.kind == FINDING_WRONG_DATA ? recorder->wrong_data_findings++ : 0;
        if (seen < WRONG_DATA_PRINTED)
            text = as_comment(&finding);
        else if (seen == WRONG_DATA_PRINTED)
            text = text_format("# wrong_data: further cases go to --results only\n");
        if (recorder->held && text) {
            text_append(&recorder->held_text, "%s", text);
            text[0] = '\0';
        }
        pthread_mutex_unlock(&recorder->lock);
    }
    recorder_store(recorder, finding);
    recorder_print(recorder, text);
}

void recorder_write_json(struct recorder *recorder, char *text, const char *closing)
{
    if (recorder) {
        pthread_mutex_lock(&recorder->lock);
        append(recorder, &recorder->json, text);
        recorder->json_closing = closing;
        pthread_mutex_unlock(&recorder->lock);
    }
    free(text);
}

bool recorder_has_wrong_data(const struct recorder *recorder)
{
    return recorder && recorder->wrong_data_findings > 0;
}

struct error *recorder_failure(struct recorder *recorder)
{
    if (!recorder)
        return NULL;
    pthread_mutex_lock(&recorder->lock);
    struct error *failure = recorder->failure;
    recorder->failure = NULL;
    pthread_mutex_unlock(&recorder->lock);
    return failure;
}

void recorder_count_checks(struct recorder *recorder, const struct checks *checks)
{
    if (!recorder)
        return;
    pthread_mutex_lock(&recorder->lock);
    verdict_add_checks(&recorder->verdict, checks);
    pthread_mutex_unlock(&recorder->lock);
}

struct verdict recorder_verdict(struct recorder *recorder, enum code code)
{
    struct verdict verdict = {0};
    if (recorder) {
        pthread_mutex_lock(&recorder->lock);
        verdict = recorder->verdict;
        pthread_mutex_unlock(&recorder->lock);
    }
    verdict_add_ending(&verdict, status_of_code(code), NULL);
    return verdict;
}

// Network file systems report a full disk only now.
static void close_output(struct recorder *recorder, struct output *output)
{
    if (output->descriptor >= 0 && close(output->descriptor) != 0)
        note_failure(recorder, output->path);
    output->descriptor = -1;
}

double recorder_time(const struct recorder *recorder)
{
    return recorder ? clock_now() - recorder->started : 0;
}

void recorder_set_epilogue(struct recorder *recorder, epilogue *write, void *context)
{
    if (!recorder)
        return;
    pthread_mutex_lock(&recorder->epilogue_lock);
    recorder->epilogue = write;
    recorder->epilogue_context = context;
    pthread_mutex_unlock(&recorder->epilogue_lock);
}

static char *run_epilogue(struct recorder *recorder, enum code code)
{
    pthread_mutex_lock(&recorder->epilogue_lock);
    char *text = recorder->epilogue ? recorder->epilogue(recorder->epilogue_context, code) : NULL;
    recorder->epilogue = NULL;
    pthread_mutex_unlock(&recorder->epilogue_lock);
    return text;
}

void recorder_end_with_verdict_line(struct recorder *recorder)
{
    if (!recorder)
        return;
    pthread_mutex_lock(&recorder->lock);
    recorder->owes_verdict_line = true;
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_end(struct recorder *recorder, enum code code)
{
    if (!recorder)
        return;
    recorder_begin(recorder);
    char *last_words = run_epilogue(recorder, code);
    struct date now = date_utc();
    enum status status = recorder_verdict(recorder, code).status;
    json_t *end = record_to_json(
        &end_type, &(struct end){status, (int)code, now.text, recorder_time(recorder)});
    pthread_mutex_lock(&recorder->lock);
    if (recorder->owes_verdict_line)
        text_append(&last_words, "# Verdict: %s\n", status_names[status]);
    recorder->owes_verdict_line = false;
    append_record(recorder, end);
    append(recorder, &recorder->json, recorder->json_closing ? recorder->json_closing : "{}");
    close_output(recorder, &recorder->results);
    close_output(recorder, &recorder->json);
    pthread_mutex_unlock(&recorder->lock);
    json_decref(end);
    recorder_print(recorder, last_words);
}
