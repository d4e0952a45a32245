#include "report/import/line_reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define BLOCK (128 * KIB)
#define ESCAPE '\x1b'

static size_t mark_length(const char *text)
{
    return *text == '\xef' && strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

// Leaves LF as the only end of a line, and no NUL.
static void tidy(struct reader *reader, char *block, char *end)
{
    for (char *c = block; (c = memchr(c, '\r', (size_t)(end - c))); c++)
        *c = c + 1 < end && c[1] == '\n' ? ' ' : '\n';
    for (char *c = block; (c = memchr(c, '\0', (size_t)(end - c))); c++) {
        *c = HOLE;
        reader->has_holes = true;
    }
    reader->has_escapes |= memchr(block, ESCAPE, (size_t)(end - block)) != NULL;
}

// Removes ECMA-48's sequences, such as ESC [ 3 2 m and ESC ( B, and returns the length that is
// left.
static size_t drop_escapes(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        if (*from != ESCAPE) {
            *to++ = *from++;
            continue;
        }
        bool has_parameters = *++from == '[';
        from += has_parameters;
        while (*from >= ' ' && *from < (has_parameters ? '@' : '0'))
            from++;
        from += *from != '\0';
    }
    *to = '\0';
    return (size_t)(to - text);
}

static void move_to_start(struct reader *reader)
{
    size_t kept = reader->end - reader->start;
    if (reader->start > 0)
        memmove(reader->buffer, reader->buffer + reader->start, kept);
    if (kept + BLOCK >= reader->room) {
        reader->room = 2 * kept + BLOCK + 1;
        reader->buffer = resize(reader->buffer, reader->room);
    }
    reader->start = 0;
    reader->end = kept;
}

bool reader_fill(struct reader *reader)
{
    if (!reader->error && reader->end - reader->start > LONGEST_PIECE)
        reader->error = fail(CODE_USAGE, "%s: line %zu is longer than %zu MiB", reader->path,
                             reader->line_number + 1, LONGEST_PIECE / MIB);
    if (reader->error)
        return false;
    move_to_start(reader);
    char *block = reader->buffer + reader->end;
    size_t count = byte_stream_read(reader->stream, block, BLOCK, &reader->error);
    if (reader->ended_in_cr && count > 0 && *block == '\n')
        memmove(block, block + 1, --count);
    reader->ended_in_cr = count > 0 && block[count - 1] == '\r';
    tidy(reader, block, block + count);
    block[count] = '\0';
    reader->end += count;
    return count > 0;
}

struct reader reader_open(int descriptor, const char *path)
{
    struct reader reader = {
        .stream = byte_stream_open(descriptor, path), .path = path, .buffer = NEW(char, 1)};
    reader_fill(&reader);
    reader.start = mark_length(reader.buffer);
    return reader;
}

struct error *reader_close(struct reader *reader)
{
    byte_stream_close(reader->stream);
    free(reader->buffer);
    return reader->error;
}

bool reader_line(struct reader *reader, struct line *line)
{
    size_t length = 0;
    do
        length = (size_t)(strchrnul(reader->buffer + reader->start + length, '\n') -
                          (reader->buffer + reader->start));
    while (reader->start + length == reader->end && reader_fill(reader));
    if (reader->error || reader->start == reader->end)
        return false;

    char *text = reader->buffer + reader->start;
    bool cut = text[length] != '\n';
    text[length] = '\0';
    reader->start += length + !cut;
    reader->line_number++;
    if (reader->has_escapes)
        length = drop_escapes(text);
    if (*text == '\x1f' && text[1] == '\x8b') {
        reader->error = fail(CODE_USAGE,
                             "%s: gzip data follows plain text, in line %zu; join "
                             "such files with `zcat -f`",
                             reader->path, reader->line_number);
        return false;
    }
    size_t mark = mark_length(text); // files that were joined have one each
    *line = (struct line){text + mark, length - mark, cut};
    return true;
}
