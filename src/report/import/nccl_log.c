// Sorts a log's lines, and tells its runs apart.
#include "report/import/nccl_log.h"

#include <stdlib.h>

#include "base/units.h"

static void reset(struct log *log, const struct reader *reader, const struct sink *sink)
{
    *log = (struct log){.partial = partial_run_new(reader, sink, "nccl-tests log"),
                        .rows.partial = &log->partial,
                        .found = log->found,
                        .stray = log->stray,
                        .from_other = log->from_other};
}

// A sweep's last footer is followed by two more lines; any other by the next collective.
static bool has_ended(const struct log *log)
{
    return log->footer_whole && (!log->is_sweep || log->concluded_line == SIZE_MAX);
}

static void finish(struct log *log)
{
    struct partial_run *partial = &log->partial;
    rows_close(&log->rows);
    size_t unread = log->rows.unread;
    // A run that fails within a row leaves it unfinished.
    if (unread > (partial->ending >= STATUS_INCOMPLETE))
        partial_run_add_finding(
            partial, finding_new(FINDING_DAMAGED, "%zu row%s could not be read, first in line %zu",
                                 unread, plural(unread), log->rows.first_unread_line));
    if (log->restarted && !log->singletons)
        partial_run_add_finding(partial, finding_new(FINDING_DAMAGED,
                                                     "the header comes twice before the first row, "
                                                     "so an earlier start did not finish"));
    if (has_ended(log))
        partial_run_end(partial, STATUS_PASS);
    host_messages_report(&log->failures, FINDING_ERROR, partial);
    // Healthy runs have warnings too.
    if (!partial->has_ended || partial->ending >= STATUS_INCOMPLETE)
        host_messages_report(&log->warnings, FINDING_LIBRARY_WARNING, partial);
    host_messages_free(&log->failures);
    host_messages_free(&log->warnings);
    if (log->part != PART_NONE) {
        partial_run_finish(partial);
        log->found = true;
    }
    partial_run_free(partial);
}

void log_next_run(struct log *log)
{
    finish(log);
    reset(log, log->partial.reader, log->partial.sink);
}

void log_singletons(struct log *log, const char *host)
{
    if (log->singletons)
        return;
    log->singletons = true;
    struct finding finding = finding_new(
        FINDING_SINGLETON, "several processes each ran as rank 0, as singletons, so nothing passed "
                           "between them; build with MPI=1, and start it with that MPI's launcher");
    finding.host = host;
    partial_run_add_finding(&log->partial, finding);
}

void log_enter(struct log *log, enum log_part part)
{
    bool too_late = part < log->part || (part == log->part && part != PART_DEVICES);
    // Copies that a launcher started side by side mix their headers. Each lists one process.
    bool may_be_copy = log->singletons ? log->part < PART_FOOTER || part > PART_SETTINGS
                                       : log->part < PART_ROWS && !log->partial.begun &&
                                             !log->many_processes && !log->partial.has_ended;
    if (too_late && may_be_copy) {
        log->restarted = true;
        return;
    }
    if (too_late)
        log_next_run(log);
    log->part = part;
}

// Blanks out mpirun's "[1,0]<stdout>:", which can also stand within a row, and returns whether
// the line is labelled as that of a process other than the first.
static bool take_label(char *text)
{
    const char *number = text + strspn(text, " ");
    size_t digits = strspn(number, "0123456789");
    bool other = digits > 0 && *number != '0' && starts_with(number + digits, ": #"); // srun -l
    for (char *mark = text; (mark = strchr(mark, '<')); mark++) {
        if (mark == text || mark[-1] != ']' ||
            (!starts_with(mark, "<stdout>:") && !starts_with(mark, "<stderr>:")))
            continue;
        char *start = mark - 1;
        while (start > text && *start != '[' && mark - start < 80)
            start--;
        const char *comma = memchr(start, ',', (size_t)(mark - start));
        other |= comma && comma[1] != '0';
        memset(start, ' ', (size_t)(mark - start) + strlen("<stdout>:"));
    }
    return other;
}

// Where the message of one of NCCL's own lines starts; NULL in any other line.
static char *debug_message(char *text)
{
    for (char *mark = text; (mark = strstr(mark, " NCCL ")); mark++)
        if (starts_with(mark + 6, "INFO") || starts_with(mark + 6, "WARN") ||
            starts_with(mark + 6, "CALL") || starts_with(mark + 6, "TRACE"))
            return mark;
    return NULL;
}

static bool take_heading(struct log *log, const char *text)
{
    if (strstr(text, "-place")) {
        bool out = strstr(text, "out-of-place"), in = strstr(text, "in-place");
        if (log->part >= PART_ROWS && (out || in))
            log_enter(log, PART_HEADING);
        log->rows.says_out |= out;
        log->rows.says_in |= in;
        return out || in;
    }
    if (!strstr(text, "busbw"))
        return false;
    struct words words;
    struct columns columns;
    words_split(text, &words);
    if (!columns_from_heading(&words, &columns))
        return false;
    rows_close(&log->rows);
    if (log->part != PART_HEADING || log->rows.has_heading)
        log_enter(log, PART_HEADING);
    log->rows.columns = columns;
    log->rows.has_heading = true;
    if (strstr(text, "cputime") && !log->partial.begun)
        run_record_set_option(&log->partial.run, "report_cputime", json_integer(1));
    return true;
}

// For a line that is cut off, and so shows only its start.
static bool starts_run(const char *text)
{
    return strstr(text, "# n") || strstr(text, "# c") || strstr(text, "# r") ||
           strstr(text, "version") || strstr(text, "nThread") || strstr(text, "test s");
}

static void take_text(struct log *log, const char *text, bool cut)
{
    if (log_failure_line(log, text) || log_footer_line(log, text, cut))
        return;
    if (!cut) {
        if (!take_heading(log, text))
            log_header_line(log, text);
    } else if (log->part == PART_DEVICES) {
        log->partial.devices_missing = true;
    } else if (log->part == PART_FOOTER && starts_run(text)) {
        log_enter(log, PART_BANNER);
    }
}

// Takes any row, or piece of one, and returns the rest of the line or NULL.
static const char *take_row(struct log *log, const char *text, bool cut, bool stream)
{
    struct words words;
    words_split(text, &words);
    const struct word *start = row_start(&words);
    if (!start && stream && (log->part == PART_HEADING || log->part == PART_ROWS))
        return rows_continue(&log->rows, &words, cut);
    if (!start)
        return text;
    if (log->part == PART_FOOTER && !log->singletons && !log->partial.ranks)
        log_next_run(log);
    log->part = PART_ROWS;
    log->footer_whole = false;
    return rows_begin(&log->rows, &words, start, cut);
}

static void take_debug_line(struct log *log, char *text, char *message, bool cut)
{
    *message++ = '\0';
    if (starts_with(message, "NCCL WARN"))
        log_warning_line(log, text, message);
    // Before it may be a piece of a row, and within it output that a full buffer let in.
    if (log->part >= PART_HEADING || strstr(text, "   "))
        take_row(log, text, false, true);
    if (strstr(message, "  ") && strchr(message, '.'))
        take_row(log, message, cut, false);
    if (strchr(message, '#') || strstr(message, "Test "))
        take_text(log, message, cut);
    else if (!log->partial.begun)
        log_debug_line(log, message);
}

static void take_line(struct log *log, const struct line *line)
{
    const struct reader *reader = log->partial.reader;
    if (reader->has_holes && log->part != PART_NONE && strchr(line->text, HOLE))
        rows_note_unread(&log->rows, reader->line_number);
    log->from_other = take_label(line->text);
    if (!line->cut && log_next_rank_line(log, line->text + strspn(line->text, " ")))
        return;
    char *message = debug_message(line->text);
    if (message) {
        take_debug_line(log, line->text, message, line->cut);
        return;
    }
    bool cut_word = line->cut && line->length > 0 && line->text[line->length - 1] != ' ';
    const char *rest = take_row(log, line->text, cut_word, true);
    if (rest)
        take_text(log, rest, line->cut);
    if (log->concluded_line && !line->cut && reader->line_number - 2 >= log->concluded_line)
        log->concluded_line = SIZE_MAX;
}

bool import_log(struct reader *reader, const struct sink *sink, struct stray_lines *stray)
{
    struct log log = {.stray = stray};
    reset(&log, reader, sink);
    for (struct line line; reader_line(reader, &line);)
        take_line(&log, &line);
    finish(&log);
    return log.found;
}
