#include "records/output/failure.h"

#include <stdio_ext.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

void flush_library_output(void)
{
    if (__fpending(stdout) > 0)
        putchar('\n');
    fflush(NULL);
}

void print_failure(enum code code, const char *host, const char *library, const char *message)
{
    flush_library_output();
    const char *what = code == CODE_CUDA ? "CUDA" : library ? library : "communication";
    bool has_heading = code == CODE_CUDA || code == CODE_COMMUNICATION || code == CODE_HANG;
    char *text = code == CODE_HANG ? text_format("%s: Test timeout: %s\n", host, message)
                 : has_heading     ? text_format("%s: Test %s failure: %s\n", host, what, message)
                                   : text_format("collbench: %s\n", message);
    file_write_all(has_heading ? STDOUT_FILENO : STDERR_FILENO, text);
    free(text);
    if (code == CODE_USAGE)
        return;
    text = text_format(" .. %s pid %d: Test failure (exit %d)\n", host, getpid(), code);
    file_write_all(STDOUT_FILENO, text);
    free(text);
}
