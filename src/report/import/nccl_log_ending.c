// The lines of a log that say how a run ended.
#include <stdlib.h>

#include "base/alloc.h"
#include "probe/environment.h"
#include "report/import/nccl_log.h"

enum { LONGEST_MESSAGE = 500 };

// What may be quoted of a line. Free it.
static char *trimmed(const char *text)
{
    text += strspn(text, " \t");
    size_t length = strnlen(text, LONGEST_MESSAGE);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    char *whole = text_format("%.*s", (int)length, text), *shown = text_without_secrets(whole);
    free(whole);
    return shown;
}

static struct finding quote(enum finding_kind kind, const char *text)
{
    char *message = trimmed(text);
    struct finding finding = finding_new(kind, "%s", message);
    free(message);
    return finding;
}

static const char *find_any(const char *text, const char *const *phrases)
{
    for (; *phrases; phrases++) {
        const char *found = strstr(text, *phrases);
        if (found)
            return found;
    }
    return NULL;
}

// Quotes the line from `message`, and names the host in the word that ends at `host_end`.
static void add_message(struct log *log, struct host_messages *messages, const char *text,
                        const char *host_end, const char *message)
{
    const char *start = host_end;
    while (start > text && start[-1] != ' ')
        start--;
    char host[sizeof log->first_rank_info.host];
    snprintf(host, sizeof host, "%.*s", (int)(host_end - start), start);
    // It may be glued to a piece of a row.
    const char *known = host;
    while (*known && !json_object_get(log->partial.hosts, known))
        known++;
    host_messages_add(messages,
                      *known                         ? known
                      : *host && !log->rows.row.open ? host
                                                     : NULL,
                      trimmed(message));
}

static void fail_on_host(struct log *log, const char *text, const char *host_end,
                         const char *message)
{
    add_message(log, &log->failures, text, host_end, message);
    partial_run_end(&log->partial, STATUS_FAIL);
}

// The prefix has "HOST:PID:TID [DEVICE]", perhaps after a time stamp.
void log_warning_line(struct log *log, const char *prefix, const char *message)
{
    const char *host_end = prefix;
    for (const char *colon = prefix; (colon = strchr(colon, ':')); colon++) {
        int length = 0;
        if (sscanf(colon, ":%*[0-9]:%*[0-9] [%*[-0-9]]%n", &length) != EOF && length > 0)
            host_end = colon;
    }
    add_message(log, &log->warnings, prefix, host_end, message);
    if (!log->stray->warning)
        log->stray->warning = trimmed(message);
}

// " .. HOST pid 1: Test failure FILE:LINE" comes once for each call on the way out.
static void take_trace(struct log *log, const char *text, const char *message)
{
    const char *stated = text_after(message, "(exit"), *pid = strstr(text, " pid ");
    long code = stated ? strtol(stated, NULL, 10) : 0;
    log->exit_stated |= stated != NULL;
    if (code == CODE_INCONCLUSIVE)
        partial_run_end(&log->partial, STATUS_INCONCLUSIVE);
    else if (code >= CODE_SIGNAL)
        partial_run_end(&log->partial, STATUS_INCOMPLETE);
    else if (log->partial.ending != STATUS_FAIL)
        fail_on_host(log, text, pid ? pid : text, message);
}

static bool take_test_failure(struct log *log, const char *text)
{
    static const char *const causes[] = {"Test NCCL failure",
                                         "Test CUDA failure",
                                         "Test HIP failure",
                                         "Test RCCL failure",
                                         "Test timeout",
                                         "Test communication failure",
                                         NULL};
    const char *cause = find_any(text, causes), *trace = strstr(text, "Test failure");
    if (!cause && !(trace && (log->part != PART_NONE || strstr(text, " pid "))))
        return false;
    if (log->part == PART_NONE)
        log->part = PART_BANNER;
    if (cause)
        fail_on_host(log, text, cause - text > 2 && cause[-2] == ':' ? cause - 2 : text, cause);
    else
        take_trace(log, text, trace);
    return true;
}

static bool take_abort(struct log *log, const char *text)
{
    static const char *const aborts[] = {"a non-zero exit code",
                                         "exited with non-zero status",
                                         "exited on signal",
                                         "has exited due to process rank",
                                         "MPI_ABORT was invoked",
                                         "MPI_ERRORS_ARE_FATAL",
                                         "Process received signal",
                                         "Caught signal",
                                         "BAD TERMINATION",
                                         "Segmentation fault",
                                         "(core dumped)",
                                         "Invalid number of GPUs",
                                         NULL};
    bool cancelled = strstr(text, " CANCELLED AT ");
    if (!cancelled && !find_any(text, aborts) &&
        !(strstr(text, "srun: error:") && strstr(text, ": task")))
        return false;
    if (log->part == PART_NONE) {
        if (!log->stray->abort)
            log->stray->abort = trimmed(text);
        return false;
    }
    // Only the first says why: the others follow from it.
    if (!log->exit_stated && log->partial.ending < STATUS_INCOMPLETE) {
        partial_run_add_finding(&log->partial,
                                quote(cancelled ? FINDING_INTERRUPTED : FINDING_ERROR, text));
        partial_run_end(&log->partial, cancelled ? STATUS_INCOMPLETE : STATUS_FAIL);
    }
    return true;
}

// collbench prints a finding as "# kind: message".
static bool take_own_finding(struct log *log, const char *text)
{
    const char *name = text_after(text, "# ");
    size_t length = name ? strspn(name, "abcdefghijklmnopqrstuvwxyz_") : 0;
    char kind[32];
    if (length == 0 || length >= sizeof kind || name[length] != ':' || name[-2] != '#')
        return false;
    snprintf(kind, sizeof kind, "%.*s", (int)length, name);
    if (finding_kind_named(kind) == FINDING_ERROR && log->part == PART_FOOTER)
        return true; // the library's last words, which a run that passed may have too
    struct finding finding = quote(finding_kind_named(kind), name + length + 1);
    finding.name = kind;
    bool is_perf_load = finding.kind == FINDING_NO_DATA && !log->is_sweep;
    if (is_perf_load || log->in_warnings)
        finding.severity = SEVERITY_WARNING;
    partial_run_add_finding(&log->partial, finding);
    if (finding.kind == FINDING_WRONG_DATA)
        partial_run_end(&log->partial, STATUS_FAIL);
    return true;
}

// Doctor weighs some kinds as faults or as warnings, and only its headings say which.
static void follow_doctor_headings(struct log *log, const char *text)
{
    if (strstr(text, "# Warnings"))
        log->in_warnings = true;
    else if (strstr(text, " checked: "))
        log->in_warnings = false;
}

static bool take_verdict(struct log *log, const char *text)
{
    const char *verdict = text_after(text, "Verdict:");
    if (!verdict)
        return false;
    partial_run_add_finding(&log->partial,
                            finding_new(FINDING_NO_DATA, "the printed output of this command is "
                                                         "not read; give its --results file"));
    partial_run_end(&log->partial,
                    starts_with(verdict, "FAIL") ? STATUS_FAIL : STATUS_INCONCLUSIVE);
    return true;
}

bool log_failure_line(struct log *log, const char *text)
{
    if (strstr(text, "Test ") && take_test_failure(log, text))
        return true;
    if (log->own)
        follow_doctor_headings(log, text);
    if (log->own && (take_own_finding(log, text) || take_verdict(log, text)))
        return true;
    return take_abort(log, text);
}

static void take_bounds(struct log *log, const char *rest)
{
    rows_close(&log->rows);
    // A second footer under one list of devices is another process's.
    if (log->values_ok && log->partial.ranks && !log->many_processes)
        log_singletons(log, NULL);
    else if (log->values_ok)
        partial_run_add_finding(
            &log->partial, finding_new(FINDING_DAMAGED, "the run has a second footer, in line %zu",
                                       log->partial.reader->line_number));
    log->part = PART_FOOTER;
    struct words words;
    words_split(rest + strspn(rest, ": "), &words);
    log->footer_whole = false;
    log->values_ok = words.count >= 2 && word_is(words.at, "0") && word_is(words.at + 1, "OK");
    if (strstr(rest, "FAILED") || (words.count > 0 && words.at[0].value > 0))
        partial_run_out_of_bounds(&log->partial);
}

bool log_footer_line(struct log *log, const char *text, bool cut)
{
    const char *rest = text_after(text, "Out of bounds values");
    if (rest && *rest == ':') {
        take_bounds(log, rest);
    } else if ((rest = text_after(text, "Avg bus bandwidth")) && log->part != PART_NONE) {
        if (strstr(rest, " F"))
            partial_run_below_minimum(&log->partial);
        // Where the line is cut, FAILED may have followed.
        log->footer_whole = log->values_ok && (!cut || strstr(rest, "OK"));
    } else if (strstr(text, "Collective test concluded")) {
        log->concluded_line = log->partial.reader->line_number;
    } else {
        return false;
    }
    return true;
}
