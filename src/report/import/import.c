// Finds the files, and tells what kind each is.
#include "report/import/import.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "report/import/formats.h"

#define BLANKS " \t\n"
#define NO_RUN "it holds no results of collbench, nccl-tests or rccl-tests"

void sink_record(const struct sink *sink, json_t *record)
{
    const struct record_type *type = record_type_named(json_text_in(record, "record"));
    void *fields = NULL;
    if (type == &finding_type) {
        fields = allocate(1, type->size);
        *(struct finding *)fields = finding_from_json(record);
    } else if (type) {
        fields = record_new(type, record);
    }
    sink->record(sink->context, type, fields, record);
    record_delete(type, fields);
    json_decref(record);
}

void sink_finding(const struct sink *sink, struct finding finding)
{
    sink_record(sink, record_to_json(&finding_type, &finding));
    finding_free(&finding);
}

void sink_unstated_findings(const struct sink *sink, const json_t *records, enum status ending)
{
    enum severity limit = ending == STATUS_PASS           ? SEVERITY_WARNING
                          : ending == STATUS_INCONCLUSIVE ? SEVERITY_DOUBT
                                                          : SEVERITY_FAULT;
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        struct finding finding = finding_from_json(record);
        if (finding.severity > limit && finding.kind != FINDING_WRONG_DATA)
            json_object_set_new(record, "severity", json_string(severity_names[limit]));
        record_free(&finding_type, &finding);
        sink_record(sink, json_incref(record));
    }
}

static bool starts_as_json(const char *text)
{
    text += strspn(text, BLANKS);
    if (*text == '[')
        text += 1 + strspn(text + 1, BLANKS);
    return *text == '{' && text[1 + strspn(text + 1, BLANKS)] == '"';
}

static bool name_matches(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static char *read_log(struct reader *reader, const struct sink *sink, enum absence *absence)
{
    struct stray_lines stray = {0};
    char *reason = NULL;
    if (!import_log(reader, sink, &stray)) {
        const char *line = stray.abort ? stray.abort : stray.warning;
        reason = line ? text_format("it holds no run, and says: %s", line) : text_copy(NO_RUN);
        *absence = stray.abort ? ABSENCE_LOST : *absence;
    }
    free(stray.abort);
    free(stray.warning);
    return reason;
}

// Returns why there was no run, to free, or NULL.
static char *read_runs(struct reader *reader, const struct sink *sink, enum absence *absence)
{
    static const char *const results_files[] = {"*.jsonl", "*.jsonl.gz", NULL};
    const char *start = reader->buffer + reader->start;
    *absence = name_matches(reader->path, results_files) ? ABSENCE_LOST : ABSENCE_NO_RUN;
    if (!*start)
        return text_copy("it is empty");
    if (strncmp(start, ELFMAG, SELFMAG) == 0)
        return text_copy("it is a program or a core file");
    if (memchr(start, HOLE, strnlen(start, 128))) {
        *absence = ABSENCE_LOST;
        return text_copy("it is not plain text; unpack it, or save it as UTF-8");
    }
    if (strstr(start, "{\"record\":") || (starts_as_json(start) && strstr(start, "\"record\":")))
        return import_stored(reader, sink) ? NULL : text_copy(NO_RUN);
    if (starts_as_json(start))
        return import_json(reader, sink) ? NULL : text_copy(NO_RUN);
    return read_log(reader, sink, absence);
}

struct error *import_descriptor(int descriptor, const char *path, const struct sink *sink)
{
    struct reader reader = reader_open(descriptor, path);
    enum absence absence;
    char *reason = read_runs(&reader, sink, &absence);
    struct error *error = reader_close(&reader);
    if (reason && !error)
        sink->empty(sink->context, path, reason, absence);
    free(reason);
    return error;
}

static struct error *unreadable(const char *path)
{
    return fail(CODE_USAGE, "cannot read %s: %s", path, strerror(errno));
}

static struct error *read_file(const char *path, const struct sink *sink)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? unreadable(path) : import_descriptor(descriptor, path, sink);
}

// Not even opened: a script or a page that quotes a log is no run.
static const char *const no_logs[] = {
    ".*",     "*.md",  "*.rst", "*.html",  "*.pdf",    "*.png",   "*.jpg", "*.jpeg", "*.svg",
    "*.gif",  "*.csv", "*.tsv", "*.xlsx",  "*.xml",    "*.yaml",  "*.yml", "*.toml", "*.conf",
    "*.prom", "*.sh",  "*.py",  "*.ipynb", "*.sbatch", "*.slurm", NULL};

// The folders that lead to an entry, innermost first.
struct folder_chain {
    const struct folder_chain *outer;
    dev_t device;
    ino_t inode;
};

static struct error *read_folder(const char *path, const struct stat *status,
                                 const struct folder_chain *outer, const struct sink *sink);

static struct error *read_entry(const char *path, const char *name,
                                const struct folder_chain *trail, const struct sink *sink)
{
    struct stat status;
    bool found = stat(path, &status) == 0;
    if (found && S_ISDIR(status.st_mode) && *name != '.')
        return read_folder(path, &status, trail, sink);
    if (name_matches(name, no_logs))
        sink->empty(sink->context, path, "its name is not a log's; give it by name to read it",
                    ABSENCE_BY_NAME);
    else if (!found)
        return unreadable(path);
    else if (!S_ISREG(status.st_mode)) // a pipe would wait for ever
        sink->empty(sink->context, path, "it is not a plain file; give it by name to read it",
                    ABSENCE_LOST);
    else
        return read_file(path, sink);
    return NULL;
}

static int is_entry(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static struct error *read_folder(const char *path, const struct stat *status,
                                 const struct folder_chain *outer, const struct sink *sink)
{
    for (const struct folder_chain *step = outer; step; step = step->outer)
        if (step->device == status->st_dev && step->inode == status->st_ino)
            return NULL;
    struct dirent **entries;
    int count = scandir(path, &entries, is_entry, alphasort);
    if (count < 0)
        return unreadable(path);
    if (count == 0)
        sink->empty(sink->context, path, "the folder is empty", ABSENCE_NO_RUN);

    struct folder_chain trail = {outer, status->st_dev, status->st_ino};
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    struct error *error = NULL;
    for (int i = 0; i < count; i++) {
        char *inner = text_format("%s%s%s", path, slash, entries[i]->d_name);
        if (!error)
            error = read_entry(inner, entries[i]->d_name, &trail, sink);
        free(inner);
        free(entries[i]);
    }
    free(entries);
    return error;
}

struct error *import_path(const char *path, const struct sink *sink)
{
    if (strcmp(path, "-") == 0) {
        int descriptor = dup(STDIN_FILENO);
        return descriptor < 0 ? unreadable("stdin") : import_descriptor(descriptor, "stdin", sink);
    }
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return read_folder(path, &status, NULL, sink);
    return read_file(path, sink);
}
