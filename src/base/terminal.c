#include "base/terminal.h"

#include <stdlib.h>

#include "base/alloc.h"

char *without_controls(char *text)
{
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\n')
            *at = '?';
    return text;
}

void say(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    fputs(without_controls(text), out);
    free(text);
}
