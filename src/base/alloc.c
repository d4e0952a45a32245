#include "base/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *present(void *memory)
{
    if (!memory) {
        fputs("collbench: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return present(calloc(count ? count : 1, size));
}

void *resize(void *memory, size_t size)
{
    return present(realloc(memory, size));
}

void *grow(void *items, size_t count, size_t size)
{
    // The capacity is always the next power of two, so it need not be stored.
    if (count & (count - 1))
        return present(items);
    return present(reallocarray(items, count ? 2 * count : 1, size));
}

char *text_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    return present(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void text_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *tail = text_vformat(format, arguments);
    va_end(arguments);
    size_t kept = *text ? strlen(*text) : 0;
    size_t added = strlen(tail) + 1;
    *text = present(realloc(*text, kept + added));
    memcpy(*text + kept, tail, added);
    free(tail);
}

FILE *text_stream(char **text, size_t *length)
{
    return present(open_memstream(text, length));
}

char *text_copy(const char *text)
{
    return text ? present(strdup(text)) : NULL;
}

bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}
