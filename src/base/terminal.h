// Keeps the control characters in a user's file from steering the terminal.
#ifndef BASE_TERMINAL_H
#define BASE_TERMINAL_H

#include <stdio.h>

#include "base/error.h"

// Puts '?' for all but newlines, and returns `text`.
char *without_controls(char *text);

// As fprintf.
void say(FILE *out, const char *format, ...) PRINTF_LIKE(2);

#endif
