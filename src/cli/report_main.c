// `collbench report` and `collbench compare`, which need no launcher.
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/option_parser.h"
#include "cli/commands.h"
#include "report/export.h"
#include "report/html/page.h"
#include "report/text.h"

static const char report_help[] =
    "USAGE: collbench report FILE|FOLDER... [OPTIONS]\n\n"
    "Sums up results files, and the logs and JSON of nccl-tests and rccl-tests. They may be\n"
    "gzipped, and - is standard input. Exits 7 if a run failed or is slower than like runs, and 8\n"
    "if one is incomplete or inconclusive.\n\n"
    "Examples:\n"
    "  collbench report accept.jsonl soak.jsonl --output report.html\n"
    "  collbench report logs/ --criteria good.txt\n"
    "  collbench report slurm-4711.out --format csv\n";

static const char compare_help[] =
    "USAGE: collbench compare BASE NEW [OPTIONS]\n\n"
    "Shows the change for each collective and size, and what else differed. Each side is a file, "
    "or\n"
    "a folder of repeats. Exits 7 on a regression, and 8 if it cannot tell.\n\n"
    "Examples:\n"
    "  collbench compare before.jsonl after.jsonl\n"
    "  collbench compare old-logs/ new-logs/ --output change.html\n";

enum { FOR_REPORT = 1, FOR_COMPARE = 2 };
enum format { FORMAT_TEXT, FORMAT_HTML, FORMAT_CSV, FORMAT_JSONL, FORMAT_COUNT };
static const char *const formats[] = {"text", "html", "csv", "jsonl"};

struct settings {
    const char *output_path, *criteria_path, *collective;
    int64_t format, help;
    double tolerance_percent;
};

#define AT(field) .offset = offsetof(struct settings, field)
// clang-format off
static const struct option_row rows[] = {
    {'o', "output", OPTION_TEXT, AT(output_path),
     .help = "write this file, whose ending sets the format"},
    {0, "format", OPTION_CHOICE, AT(format), .choices = formats, .choice_count = FORMAT_COUNT,
     .commands = FOR_REPORT, .help = "csv has a row for each measurement, and jsonl our records [text]"},
    {0, "format", OPTION_CHOICE, AT(format), .choices = formats, .choice_count = FORMAT_CSV,
     .commands = FOR_COMPARE, .help = "[text]"},
    {0, "criteria", OPTION_TEXT, AT(criteria_path), .commands = FOR_REPORT,
     .help = "hold the runs to the thresholds in this file"},
    {0, "tolerance", OPTION_PERCENT, AT(tolerance_percent), .lowest = 0.1, .highest = 50, .preset = "5",
     .commands = FOR_COMPARE, .help = "the loss, in percent, that can be a regression"},
    {0, "collective", OPTION_TEXT, AT(collective),
     .help = "the collective of logs that do not name theirs"},
    {'h', "help", OPTION_SWITCH, AT(help),
     .help = "print this text"},
};
// clang-format on

struct task {
    struct option_table table;
    struct settings settings;
    struct operands operands;
    struct report_params params;
    struct report reports[2];
    enum status status;
    FILE *out; // stdout, a new file, or `page`
    char *page;
    size_t page_length;
};

static struct error *choose_format(struct task *task)
{
    struct settings *settings = &task->settings;
    const char *ending = settings->output_path ? strrchr(settings->output_path, '.') : ".txt";
    int count = task->table.command == FOR_REPORT ? FORMAT_COUNT : FORMAT_CSV;
    for (int i = 0; ending && settings->format == OPTION_UNSET && i < count; i++)
        if (!strcasecmp(ending + 1, i == FORMAT_TEXT ? "txt" : formats[i]) ||
            (i == FORMAT_HTML && !strcasecmp(ending, ".htm")))
            settings->format = i;
    if (settings->format == OPTION_UNSET)
        return fail(CODE_USAGE, "the ending of '%s' names no format; use .html, or give --format",
                    settings->output_path);
    return NULL;
}

static struct error *read_params(struct task *task)
{
    const char *name = task->settings.collective, *path = task->settings.criteria_path;
    task->params.collective = name ? collective_named(name, strlen(name)) : NULL;
    if (name && !task->params.collective)
        return fail(CODE_USAGE, "--collective: '%s' is not a collective", name);
    if (!path)
        return NULL;
    char *text;
    TRY(file_read_text(path, CRITERIA_MAX_FILE, &text));
    struct error *error = criteria_parse(&task->params.criteria, text);
    free(text);
    return error_context(error, "%s", path);
}

// Text and pages are written last, so that an empty file neither lies among the inputs nor stays
// behind. A page of ours can be made again, and is the only file that is ever replaced.
static struct error *open_output(struct task *task)
{
    const char *path = task->settings.output_path;
    task->out = stdout;
    if (path && task->settings.format < FORMAT_CSV) {
        task->out = text_stream(&task->page, &task->page_length);
    } else if (path) {
        int descriptor;
        TRY(file_create(path, &descriptor));
        task->out = fdopen(descriptor, "w");
    }
    return NULL;
}

static struct error *write_page(const struct task *task)
{
    const char *path = task->settings.output_path;
    if (task->settings.format == FORMAT_HTML && page_is_ours(path))
        return file_replace(path, task->page);
    int descriptor;
    TRY(file_create(path, &descriptor));
    return file_finish(&descriptor, path, task->page);
}

static struct error *close_output(struct task *task, struct error *error)
{
    const char *path = task->settings.output_path;
    if (!path)
        return error;
    struct stat status;
    bool is_new =
        task->settings.format >= FORMAT_CSV && lstat(path, &status) == 0 && S_ISREG(status.st_mode);
    bool failed = ferror(task->out);
    if (fclose(task->out) != 0 || failed)
        error = error_first(error, file_write_error(path));
    if (error && is_new) // a part would read as the whole, and block the next try
        remove(path);
    if (!error && task->page)
        error = write_page(task);
    free(task->page);
    return error;
}

static struct error *make_report(struct task *task)
{
    enum format format = (enum format)task->settings.format;
    struct report *report = task->reports;
    struct exporter exporter = {0};
    struct sink copy = format >= FORMAT_CSV
                           ? export_start(&exporter, task->out, format == FORMAT_CSV)
                           : (struct sink){0};
    task->params.copy = copy.context ? &copy : NULL;
    struct error *error =
        report_read(report, task->operands.words, task->operands.count, &task->params);
    task->params.copy = NULL;
    free(exporter.path);
    TRY(error);
    if (exporter.reads_itself)
        return fail(CODE_USAGE, "the output lies among the inputs; write it elsewhere");
    task->status = report->status;
    if (format == FORMAT_HTML)
        page_write_report(task->out, report);
    if (format == FORMAT_TEXT)
        text_write_report(task->out, report);
    if (task->out != stdout)
        text_write_report(stdout, report);
    else if (format != FORMAT_TEXT && report->status != STATUS_PASS)
        text_write_verdict(stderr, report);
    return NULL;
}

static struct error *make_comparison(struct task *task)
{
    for (size_t i = 0; i < 2; i++)
        TRY(report_read(&task->reports[i], &task->operands.words[i], 1, &task->params));
    struct comparison comparison = compare_reports(&task->reports[0], &task->reports[1],
                                                   task->settings.tolerance_percent / 100);
    (task->settings.format == FORMAT_HTML ? page_write_comparison
                                          : text_write_comparison)(task->out, &comparison);
    if (task->out != stdout)
        text_write_comparison(stdout, &comparison);
    task->status = comparison.status;
    comparison_free(&comparison);
    return NULL;
}

static struct error *run_task(struct task *task, char **arguments)
{
    bool compares = task->table.command == FOR_COMPARE;
    TRY(options_parse(&task->table, arguments + 2, &task->settings, &task->operands));
    if (task->settings.help) {
        fputs(compares ? compare_help : report_help, stdout);
        options_print_help(&task->table);
        return NULL;
    }
    if (compares && task->operands.count != 2)
        return fail(CODE_USAGE, "name two files or folders, as in: collbench compare BASE NEW");
    if (task->operands.count == 0)
        return fail(CODE_USAGE, "name files or folders, as in: collbench report run.jsonl");
    size_t dashes = 0;
    for (size_t i = 0; i < task->operands.count; i++)
        dashes += strcmp(task->operands.words[i], "-") == 0;
    if (dashes > 1)
        return fail(CODE_USAGE, "'-' is standard input, which can be read only once");
    TRY(choose_format(task));
    TRY(read_params(task));
    TRY(open_output(task));
    return close_output(task, compares ? make_comparison(task) : make_report(task));
}

static enum code run(unsigned command, char **arguments)
{
    struct task task = {.table = {rows, COUNT_OF(rows), command}};
    struct error *error = run_task(&task, arguments);
    enum code code = error ? error->code : status_code(task.status);
    if (error)
        say(stderr, "collbench: %s\n", error->message);
    error_free(error);
    report_free(&task.reports[0]);
    report_free(&task.reports[1]);
    criteria_free(&task.params.criteria);
    free(task.operands.words);
    return code;
}

enum code command_report(char **arguments)
{
    return run(FOR_REPORT, arguments);
}

enum code command_compare(char **arguments)
{
    return run(FOR_COMPARE, arguments);
}
