// The lines of a log that say what ran, and where.
#include <stdlib.h>

#include "base/alloc.h"
#include "report/import/nccl_log.h"

enum { NAME_ROOM = 128 };

// snprintf would cost more than the rest of a line.
static void copy_part(char *to, size_t room, const char *from, size_t length)
{
    length = min_size(length, room - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

// The word after `phrase`, into `word`.
static bool word_after(const char *text, const char *phrase, char word[NAME_ROOM])
{
    const char *rest = text_after(text, phrase);
    if (!rest)
        return false;
    rest += strspn(rest, ": ");
    size_t length = strcspn(rest, " \t");
    copy_part(word, NAME_ROOM, rest, length);
    return length > 0;
}

// The number that `rest` starts with, after blanks; -1 if there is none or `rest` is NULL.
static int64_t number_at(const char *rest)
{
    while (rest && (*rest == ' ' || *rest == '\t'))
        rest++;
    int64_t number = 0;
    int digits = 0;
    for (; rest && rest[digits] >= '0' && rest[digits] <= '9'; digits++)
        number = digits < 18 ? 10 * number + (rest[digits] - '0') : -1;
    return digits > 0 ? number : -1;
}

static int64_t number_after(const char *text, const char *phrase)
{
    return number_at(text_after(text, phrase));
}

static void set_library(struct log *log, const char *name, const char *version)
{
    if (log->own || log->partial.begun)
        return;
    set_imported_text(&log->partial.run.backend, name);
    if (strcmp(name, "rccl") == 0)
        set_imported_text(&log->partial.run.source, "rccl-tests log");
    if (version)
        partial_run_set_version(&log->partial, name, version);
}

static bool take_library(struct log *log, const char *text)
{
    char version[NAME_ROOM];
    bool rccl = word_after(text, "RCCL version", version);
    if (!rccl && !word_after(text, "NCCL version", version))
        return false;
    // RCCL also calls itself NCCL.
    rccl |= strstr(version, "+hip") || same_text(log->partial.run.backend, "rccl");
    version[strspn(version, "0123456789.")] = '\0';
    set_library(log, rccl ? "rccl" : "nccl", *version ? version : NULL);
    return true;
}

static void take_own_banner(struct log *log, const char *text, const char *version)
{
    char word[NAME_ROOM];
    log->own = true;
    set_imported_text(&log->partial.run.source, "collbench log");
    partial_run_set_version(&log->partial, "collbench", version);
    if (word_after(text, "buffers=", word))
        set_imported_text(&log->partial.run.buffers, word);
    if (word_after(text, "backend=", word))
        set_imported_text(&log->partial.run.backend, word);
}

static bool take_banner(struct log *log, const char *text)
{
    char version[NAME_ROOM];
    bool own = word_after(text, "collbench version", version) && strstr(text, "backend=");
    bool rccl = !own && word_after(text, "rccl-tests version", version);
    if (!own && !rccl && !word_after(text, "nccl-tests version", version))
        return false;
    log_enter(log, PART_BANNER);
    const char *library = rccl ? "rccl" : "nccl";
    if (own) {
        take_own_banner(log, text, version);
    } else {
        set_library(log, library, NULL);
        partial_run_set_version(&log->partial, rccl ? "rccl-tests" : "nccl-tests", version);
    }
    partial_run_set_version_code(&log->partial, library, number_after(text, "ccl-library="));
    return true;
}

// collbench sweep has one header, and then a table for each collective.
static void take_sweep_table(struct log *log, const char *name)
{
    rows_close(&log->rows);
    if (log->is_sweep && !log->footer_whole && !log->singletons)
        partial_run_add_finding(
            &log->partial, finding_new(FINDING_DAMAGED, "the table before %s has no footer", name));
    log->is_sweep = true;
    log->part = PART_DEVICES;
    log->values_ok = log->footer_whole = false;
    log->concluded_line = 0;
    log->partial.collective = collective_of_program(name);
    set_imported_text(&log->partial.run.command, "sweep");
}

static bool take_program(struct log *log, const char *text)
{
    char name[NAME_ROOM];
    if (!word_after(text, "Collective test starting:", name))
        return false;
    if (log->own && !strstr(name, "_perf")) {
        take_sweep_table(log, name);
        return true;
    }
    const char *before = log->partial.run.command;
    if (before && strcmp(before, name) != 0) { // no copy of this one
        log->restarted = false;
        log_next_run(log);
    }
    log_enter(log, PART_PROGRAM);
    partial_run_set_program(&log->partial, name);
    return true;
}

static void set_setting(struct log *log, const char *option, int64_t value)
{
    if (value >= 0)
        run_record_set_option(&log->partial.run, option, json_integer(value));
}

static bool take_settings(struct log *log, const char *text)
{
    static const struct {
        const char *phrase, *option;
    } settings[] = {
        {"nThread", "nthreads"},  {"nGpus", "ngpus"},          {"minBytes", "minbytes"},
        {"maxBytes", "maxbytes"}, {"agg iters:", "agg_iters"}, {"warmup iters:", "warmup_iters"},
        {"validation:", "check"}, {"graph:", "cudagraph"},     {"unalign:", "unalign"}};
    if (number_after(text, "nThread") < 0 || !strstr(text, "minBytes"))
        return false;
    log_enter(log, PART_SETTINGS);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        set_setting(log, settings[i].option, number_after(text, settings[i].phrase));
    set_setting(log, strstr(text, "(factor)") ? "stepfactor" : "stepbytes",
                number_after(text, "step:"));
    const char *warm_ups = text_after(text, "warmup iters:");
    if (warm_ups)
        set_setting(log, "iters", number_after(warm_ups, "iters:"));
    return true;
}

static bool read_rank_info(const char *text, struct rank_info *rank_info)
{
    const char *rank = strstr(text, "Rank"), *pid = rank ? strstr(rank, "Pid") : NULL;
    char host[NAME_ROOM];
    if (!pid || !word_after(pid, " on ", host))
        return false;
    int64_t numbers[] = {number_at(rank + strlen("Rank")), number_at(pid + strlen("Pid")),
                         number_after(pid, " device"), number_after(rank, "Group")};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i] > INT32_MAX || (numbers[i] < 0 && i < 2))
            return false;
    *rank_info = (struct rank_info){.rank = (int)numbers[0],
                                    .pid = (int)numbers[1],
                                    .device = (int)numbers[2],
                                    .group = (int)numbers[3]};
    copy_part(rank_info->host, sizeof rank_info->host, host, strlen(host));
    const char *bus = strchr(pid, '['), *name = bus ? strchr(bus, ']') : NULL;
    if (name) {
        copy_part(rank_info->bus_id, sizeof rank_info->bus_id, bus + 1, (size_t)(name - bus - 1));
        name += 1 + strspn(name + 1, " \t");
        copy_part(rank_info->name, sizeof rank_info->name, name, strlen(name));
    }
    for (size_t length = strlen(rank_info->name); length > 0 && rank_info->name[length - 1] == ' ';)
        rank_info->name[--length] = '\0';
    return true;
}

static bool take_rank_info(struct log *log, const char *text)
{
    struct rank_info rank_info;
    if (!read_rank_info(text, &rank_info))
        return false;
    log_enter(log, PART_DEVICES);
    if (log->own && strcmp(rank_info.bus_id, "0000:00:00") == 0) // no GPU
        rank_info.bus_id[0] = '\0';
    size_t listed = log->partial.run.device_count;
    if (listed == 0)
        log->first_rank_info = rank_info;
    bool same_process = rank_info.pid == log->first_rank_info.pid &&
                        strcmp(rank_info.host, log->first_rank_info.host) == 0;
    if (rank_info.rank == 0 && (listed > 0 || log->from_other))
        log_singletons(log, rank_info.host);
    if (log->singletons && (!same_process || (size_t)rank_info.rank < listed))
        return true;
    log->many_processes |= !same_process;
    partial_run_add_device(&log->partial, &rank_info);
    return true;
}

static bool is_hex_or_blank(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f') || c == ' ';
}

// Most lines of a large job's log differ from an earlier rank's line only in their numbers. Those
// need no search for the dozens of phrases that the earlier line did not hold.
bool log_next_rank_line(struct log *log, const char *text)
{
    const char *known = log->rank_line;
    size_t length = strlen(known);
    if (log->part != PART_DEVICES || strlen(text) != length)
        return false;
    for (size_t i = 0; i < length; i++)
        if (text[i] != known[i] && !(is_hex_or_blank(text[i]) && is_hex_or_blank(known[i])))
            return false;
    return take_rank_info(log, text);
}

bool log_header_line(struct log *log, const char *text)
{
    if (take_rank_info(log, text)) {
        if (strlen(text) < sizeof log->rank_line)
            copy_part(log->rank_line, sizeof log->rank_line, text, strlen(text));
        return true;
    }
    if (take_program(log, text) || take_settings(log, text))
        return true;
    if (log->part == PART_DEVICES && strstr(text, "...") && strlen(text) < 40) // lines left out
        log->partial.devices_missing = true;
    if (strstr(text, "SIMULATED: hosts")) { // it comes before the banner
        if (log->partial.begun)
            log_next_run(log);
        log->partial.run.simulated = true;
    }
    if (strstr(text, "rccl-tests: Version"))
        set_library(log, "rccl", NULL);
    return strstr(text, " version") && (take_banner(log, text) || take_library(log, text));
}

void log_debug_line(struct log *log, const char *text)
{
    const char *phrase = strstr(text, " set by environment to ");
    if (!phrase) {
        if (strstr(text, "CCL version"))
            take_library(log, text);
        return;
    }
    const char *name = phrase, *value = text_after(phrase, " to ");
    while (name > text && name[-1] != ' ')
        name--;
    size_t length = strnlen(value, 4 * KIB);
    while (length > 0 && strchr(". ", value[length - 1]))
        length--;
    char *entry = text_format("%.*s=%.*s", (int)min_size((size_t)(phrase - name), NAME_ROOM), name,
                              (int)length, value);
    partial_run_add_variable(&log->partial, entry);
    free(entry);
}
