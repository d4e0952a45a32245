// The bytes of a file: any gzip members unpacked, and then whatever follows them. zlib's own gzread
// drops that rest without a word.
#ifndef REPORT_IMPORT_BYTE_STREAM_H
#define REPORT_IMPORT_BYTE_STREAM_H

#include <stddef.h>

#include "base/error.h"

struct byte_stream;

// Takes over `descriptor`. `path` is for messages.
struct byte_stream *byte_stream_open(int descriptor, const char *path);
void byte_stream_close(struct byte_stream *stream);

// Gives fewer than `room` bytes only at the end, or with `*error`, which must start as NULL.
size_t byte_stream_read(struct byte_stream *stream, char *to, size_t room, struct error **error);

#endif
