#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <stddef.h>

#include "base/error.h"

// Reads a user's text file (a pipe will do) of at most `limit` bytes, less any byte-order mark.
struct error *file_read_text(const char *path, size_t limit, char **text);

// Cuts the next line off `*rest`, which ends as NULL. Lines end in LF, CRLF or CR.
char *next_line(char **rest);

// The start of a small system file, without its last newline. False if it cannot be read.
bool file_peek(char *text, size_t size, const char *path_format, ...) PRINTF_LIKE(3);

// Sets errno where it returns false.
bool file_write_all(int descriptor, const char *text);

#endif
