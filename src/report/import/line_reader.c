#include "report/import/line_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define BLOCK (128 * KIB)

static size_t mark_length(const char *text)
{
    return *text == '\xef' && strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

// Leaves LF as the only end of a line, and no NUL.
static void tidy(struct reader *reader, char *block, char *end)
{
    for (char *c = block; (c = memchr(c, '\r', (size_t)(end - c))); c++) {
        int next = c + 1 < end ? c[1] : ungetc(getc(reader->stream), reader->stream);
        *c = next == '\n' ? ' ' : '\n';
    }
    for (char *c = block; (c = memchr(c, '\0', (size_t)(end - c))); c++) {
        *c = HOLE;
        reader->has_holes = true;
    }
}

static void move_to_start(struct reader *reader)
{
    size_t kept = reader->end - reader->start;
    if (kept + BLOCK >= reader->room) {
        reader->room = 2 * (kept + BLOCK);
        char *larger = NEW(char, reader->room);
        memcpy(larger, reader->buffer + reader->start, kept);
        free(reader->buffer);
        reader->buffer = larger;
    } else if (reader->start > 0) {
        memmove(reader->buffer, reader->buffer + reader->start, kept);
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
    size_t count = fread(block, 1, BLOCK, reader->stream);
    if (ferror(reader->stream))
        reader->error = fail(CODE_USAGE, "cannot read %s: %s", reader->path, strerror(errno));
    tidy(reader, block, block + count);
    block[count] = '\0';
    reader->end += count;
    return count > 0;
}

struct reader reader_open(FILE *stream, const char *path)
{
    struct reader reader = {.stream = stream, .path = path, .buffer = NEW(char, 1)};
    reader_fill(&reader);
    reader.start = mark_length(reader.buffer);
    return reader;
}

struct error *reader_close(struct reader *reader)
{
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
    size_t mark = mark_length(text); // files that were joined have one each
    *line = (struct line){text + mark, length - mark, cut};
    return true;
}
