// Allocation for bookkeeping. These never return NULL: a process that cannot get a few kilobytes
// cannot report it either, and aborts. Message buffers come from memory/, which does report.
#ifndef BASE_ALLOC_H
#define BASE_ALLOC_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"

#define NEVER_NULL __attribute__((returns_nonnull))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NEW(type, count) ((type *)allocate((size_t)(count), sizeof(type)))

// Zeroed.
void *allocate(size_t count, size_t size) NEVER_NULL;

// What is added is not zeroed.
void *resize(void *memory, size_t size) NEVER_NULL;

// Makes room for one more item in an array of `count` items that only this function has sized.
void *grow(void *items, size_t count, size_t size) NEVER_NULL;

#define APPEND(items, count, ...)                                                                  \
    do {                                                                                           \
        (items) = grow((items), (size_t)(count), sizeof(__typeof__(*(items))));                    \
        (items)[(count)] = (__VA_ARGS__);                                                          \
        (count)++;                                                                                 \
    } while (0)

char *text_format(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
char *text_vformat(const char *format, va_list arguments) NEVER_NULL;

// These take NULL too.
char *text_copy(const char *text);
bool same_text(const char *a, const char *b);

// For long texts: `*text` holds what was written once the stream is closed.
FILE *text_stream(char **text, size_t *length) NEVER_NULL;

// Adds to `*text`, which may be NULL.
void text_append(char **text, const char *format, ...) PRINTF_LIKE(2);

#endif
