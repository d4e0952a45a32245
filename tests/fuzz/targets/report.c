// Logs, JSON and results files: through all of report, to its text and its page.
#include <sys/mman.h>
#include <unistd.h>

#include "report/html/page.h"
#include "report/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("input", 0);
    fuzz_require(write(file, data, size) == (ssize_t)size);
    char *path = text_format("/proc/self/fd/%d", file), *output;
    size_t length;
    FILE *out = text_stream(&output, &length);
    struct report report = {0};
    struct report_params params = {0};
    struct error *error = report_read(&report, (const char *[]){path}, 1, &params);
    if (!error) {
        text_write_report(out, &report);
        page_write_report(out, &report);
    }
    report_free(&report);
    error_free(error);
    fclose(out);
    free(output);
    free(path);
    close(file);
    return 0;
}
