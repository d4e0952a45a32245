#include "report/import/json_stream.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum { DEEPEST = 32 };

#define RESULTS_KEY "\"results\""

// The byte that far into what has not been taken; NUL at the end.
static char peek(struct reader *reader, size_t at)
{
    while (reader->start + at >= reader->end)
        if (!reader_fill(reader))
            return '\0';
    return reader->buffer[reader->start + at];
}

static char skip(struct reader *reader, const char *these)
{
    char c;
    while ((c = peek(reader, 0)) && strchr(these, c))
        reader->start++;
    return c;
}

// From an opening quote to the closing one.
static size_t string_end(struct reader *reader, size_t at)
{
    char c;
    while ((c = peek(reader, ++at)) && c != '"')
        at += c == '\\';
    return at;
}

// printf writes "inf" and "nan", which JSON lacks. They become strings that are as long.
static void mend_number(struct reader *reader, size_t at)
{
    if (!peek(reader, at + 2))
        return;
    char *text = reader->buffer + reader->start + at;
    if (strncmp(text, "inf", 3) != 0 && strncmp(text, "nan", 3) != 0)
        return;
    text[0] = text[2] = '"';
    if (at > 0 && text[-1] == '-')
        text[-1] = ' ';
}

// The length of an object's members: up to its closing brace or, if `to_results`, to the bracket
// that opens its results. It is 0 with `*stop` NUL if the file ends first.
static size_t members_length(struct reader *reader, bool to_results, char *stop)
{
    bool after_key = false;
    int depth = 0;
    for (size_t at = 0; (*stop = peek(reader, at)); at++) {
        if (*stop == 'i' || *stop == 'n')
            mend_number(reader, at);
        if (peek(reader, at) == '"') {
            size_t end = string_end(reader, at);
            after_key =
                to_results && depth == 0 && end + 1 - at == strlen(RESULTS_KEY) &&
                strncmp(reader->buffer + reader->start + at, RESULTS_KEY, end + 1 - at) == 0;
            at = end;
        } else if ((*stop == '[' && after_key) || (strchr("]}", *stop) && depth-- == 0)) {
            return at;
        } else if (strchr("[{", *stop) && ++depth > DEEPEST && !reader->error) {
            reader->error =
                fail(CODE_USAGE, "%s nests deeper than %d levels", reader->path, DEEPEST);
            break;
        }
    }
    *stop = '\0';
    return 0;
}

static json_t *take_members(struct reader *reader, bool to_results, char *stop)
{
    size_t length = members_length(reader, to_results, stop);
    if (!*stop) {
        reader->start = reader->end;
        return NULL;
    }
    char *text = text_format("{%.*s%s}", (int)length, reader->buffer + reader->start,
                             *stop == '[' ? "null" : "");
    reader->start += length + 1;
    json_t *object = json_loads(text, 0, NULL);
    free(text);
    return object;
}

enum json_part json_stream_next(struct json_stream *stream, json_t **object)
{
    struct reader *reader = stream->reader;
    *object = NULL;
    char next = skip(reader, stream->in_results ? " \t\n," : " \t\n,[]"), stop;
    if (!next || reader->error)
        return JSON_PART_NONE;
    if (stream->in_results && next == ']') {
        reader->start++;
        skip(reader, " \t\n,");
        *object = take_members(reader, false, &stop);
        stream->in_results = false;
        return stop ? JSON_PART_TAIL : JSON_PART_CUT;
    }
    if (next != '{')
        return JSON_PART_CUT;
    reader->start++;
    *object = take_members(reader, !stream->in_results, &stop);
    if (!stop)
        return JSON_PART_CUT;
    if (stream->in_results)
        return JSON_PART_RESULT;
    if (stop != '[')
        return JSON_PART_WHOLE;
    stream->in_results = true;
    return JSON_PART_HEAD;
}
