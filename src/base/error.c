#include "base/error.h"

#include <stdlib.h>

#include "base/alloc.h"

struct error *fail(enum code code, const char *format, ...)
{
    struct error *error = NEW(struct error, 1);
    va_list arguments;
    va_start(arguments, format);
    error->code = code;
    error->message = text_vformat(format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    char *message = text_vformat(format, arguments);
    va_end(arguments);
    text_append(&message, ": %s", error->message);
    free(error->message);
    error->message = message;
    return error;
}

struct error *error_agreed(struct error *error)
{
    if (error)
        error->agreed = true;
    return error;
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_free(second);
    return first;
}

void error_free(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}
