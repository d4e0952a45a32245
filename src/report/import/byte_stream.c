#include "report/import/byte_stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/numbers.h"

#define GZIP_MAGIC "\x1f\x8b"
enum { MAGIC_LENGTH = 2, GZIP_ONLY = 16 };

struct byte_stream {
    int descriptor;
    const char *path;
    enum { PART_UNKNOWN, PART_GZIP, PART_PLAIN } part;
    bool at_end;
    z_stream zlib; // its input and output also serve a plain part
    Bytef input[16 * KIB];
};

struct byte_stream *byte_stream_open(int descriptor, const char *path)
{
    struct byte_stream *stream = NEW(struct byte_stream, 1);
    stream->descriptor = descriptor;
    stream->path = path;
    stream->zlib.next_in = stream->input;
    if (inflateInit2(&stream->zlib, MAX_WBITS + GZIP_ONLY) != Z_OK)
        abort(); // out of memory, as in base/alloc.h
    return stream;
}

void byte_stream_close(struct byte_stream *stream)
{
    inflateEnd(&stream->zlib);
    close(stream->descriptor);
    free(stream);
}

static struct error *read_input(struct byte_stream *stream)
{
    z_stream *zlib = &stream->zlib;
    zlib->next_in = memmove(stream->input, zlib->next_in, zlib->avail_in);
    ssize_t count = read(stream->descriptor, stream->input + zlib->avail_in,
                         sizeof stream->input - zlib->avail_in);
    if (count < 0)
        return errno == EINTR
                   ? NULL
                   : fail(CODE_USAGE, "cannot read %s: %s", stream->path, strerror(errno));
    zlib->avail_in += (uInt)count;
    stream->at_end = count == 0;
    return NULL;
}

static struct error *unpack(struct byte_stream *stream)
{
    int code = inflate(&stream->zlib, Z_NO_FLUSH);
    if (code == Z_STREAM_END) {
        inflateReset(&stream->zlib);
        stream->part = PART_UNKNOWN;
    } else if (code != Z_OK) {
        return fail(CODE_USAGE, "cannot unpack %s: %s", stream->path,
                    code == Z_BUF_ERROR ? "unexpected end of file"
                    : stream->zlib.msg  ? stream->zlib.msg
                                        : zError(code));
    }
    return NULL;
}

static void copy_plain(z_stream *zlib)
{
    uInt count = (uInt)min_size(zlib->avail_in, zlib->avail_out);
    zlib->next_out = mempcpy(zlib->next_out, zlib->next_in, count);
    zlib->next_in += count;
    zlib->avail_in -= count;
    zlib->avail_out -= count;
}

size_t byte_stream_read(struct byte_stream *stream, char *to, size_t room, struct error **error)
{
    z_stream *zlib = &stream->zlib;
    zlib->next_out = (Bytef *)to;
    zlib->avail_out = (uInt)room;
    while (zlib->avail_out > 0 && !*error) {
        if (zlib->avail_in < MAGIC_LENGTH && !stream->at_end)
            *error = read_input(stream);
        else if (stream->part == PART_GZIP)
            *error = unpack(stream);
        else if (zlib->avail_in == 0)
            break;
        else if (stream->part == PART_PLAIN)
            copy_plain(zlib);
        else if (zlib->avail_in >= MAGIC_LENGTH && !memcmp(zlib->next_in, GZIP_MAGIC, MAGIC_LENGTH))
            stream->part = PART_GZIP;
        else
            stream->part = PART_PLAIN;
    }
    return room - zlib->avail_out;
}
