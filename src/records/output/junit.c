#include "records/output/junit.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "records/output/markup.h"

static void add_case(char **text, const struct check *check)
{
    char *name = markup_escaped(check->name), *detail = markup_escaped(check->detail);
    text_append(text, "    <testcase classname=\"collbench.accept\" name=\"%s\">\n      ", name);
    if (check->outcome == OUTCOME_PASS)
        text_append(text, "<system-out>%s</system-out>", detail);
    else if (check->outcome == OUTCOME_SKIPPED)
        text_append(text, "<skipped message=\"%s\"/>", detail);
    else if (check->outcome == OUTCOME_ERROR)
        text_append(text, "<error type=\"error\" message=\"%s\">%s</error>", detail, detail);
    else
        text_append(text, "<failure type=\"%s\" message=\"%s\">%s</failure>",
                    check->outcome == OUTCOME_FAIL ? "fail" : "inconclusive", detail, detail);
    text_append(text, "\n    </testcase>\n");
    free(detail);
    free(name);
}

char *junit_text(const struct checks *checks)
{
    char *text = text_format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        "  <testsuite name=\"collbench accept\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" "
        "skipped=\"%zu\">\n",
        checks->count,
        checks_count(checks, OUTCOME_FAIL) + checks_count(checks, OUTCOME_INCONCLUSIVE),
        checks_count(checks, OUTCOME_ERROR), checks_count(checks, OUTCOME_SKIPPED));
    for (size_t i = 0; i < checks->count; i++)
        add_case(&text, &checks->each[i]);
    text_append(&text, "  </testsuite>\n</testsuites>\n");
    return text;
}

struct error *junit_create(const char *path, int *descriptor)
{
    TRY(file_create(path, descriptor));
    if (!file_is_regular(*descriptor)) // what a pipe has been told cannot be taken back
        return NULL;
    struct checks checks = {0};
    checks_add(&checks, "run", OUTCOME_ERROR, "the run did not finish; its output says why");
    char *text = junit_text(&checks);
    struct error *error = file_write_all(*descriptor, text) ? NULL : file_write_error(path);
    free(text);
    checks_free(&checks);
    return error;
}

struct error *junit_finish(int *descriptor, const char *path, const struct checks *checks)
{
    struct error *error = NULL;
    if (file_is_regular(*descriptor) &&
        (ftruncate(*descriptor, 0) != 0 || lseek(*descriptor, 0, SEEK_SET) != 0))
        error = file_write_error(path);
    char *text = junit_text(checks);
    error = error_first(error, file_finish(descriptor, path, error ? "" : text));
    free(text);
    return error;
}
