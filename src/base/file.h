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
// The number after `key` at the start of a line of such a file, or `absent`. An empty key takes the
// first line.
size_t file_peek_number(const char *folder, const char *name, const char *key, int base,
                        size_t absent);

// Opens a file that does not exist yet, or a device or pipe; -1 and errno if it cannot.
int file_open_new(const char *path);
// The same with an error. Do it before the work, so that a bad path costs nothing.
struct error *file_create(const char *path, int *descriptor);
// Writes `text`, closes the file, and sets `*descriptor` to -1.
struct error *file_finish(int *descriptor, const char *path, const char *text);
// Puts `text` at `path` in one step, so that a reader never sees part of it.
struct error *file_replace(const char *path, const char *text);
struct error *file_write_error(const char *path);

// Rather than a device or a pipe.
bool file_is_regular(int descriptor);

// Sets errno where it returns false.
bool file_write_all(int descriptor, const char *text);

#endif
