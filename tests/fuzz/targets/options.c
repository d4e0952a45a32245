// A command line, one argument a line. The first byte picks the command.
#include "base/file.h"
#include "harness/command_line_options.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size), *rest = text, **arguments = NULL;
    enum command_bit command = 1U << (*text & 7);
    size_t count = 0;
    do
        APPEND(arguments, count, next_line(&rest));
    while (arguments[count - 1]);

    struct options options;
    struct error *error = options_read(&options, command, arguments, count > 1);
    for (size_t i = 0; !error && i < options.table.count; i++)
        if (option_applies(&options.table, &options.table.rows[i]))
            free(option_value(&options.table.rows[i], &options));
    options_free(&options);
    error_free(error);
    free(arguments);
    free(text);
    return 0;
}
