// A stream, which may be gzip, as lines or as bytes, in memory that grows only with the longest
// line.
#ifndef REPORT_IMPORT_LINE_READER_H
#define REPORT_IMPORT_LINE_READER_H

#include "base/error.h"
#include "base/numbers.h"
#include "report/import/byte_stream.h"

// Of a line, or of one object in a JSON file. A run record of 100,000 ranks fits.
#define LONGEST_PIECE (32 * MIB)
// Stands for a NUL byte, so that a line is a C string.
#define HOLE '\x1a'

struct reader {
    struct byte_stream *stream;
    const char *path;
    char *buffer; // what has not been taken yet lies from `start` to a NUL at `end`
    size_t start, end, room;
    size_t line_number;
    bool has_holes, has_escapes;
    bool ended_in_cr; // the last block
    struct error *error;
};

struct line {
    char *text; // lasts until the next one is read
    size_t length;
    bool cut; // the stream ended within it
};

// Reads the first block, so that `buffer` shows what kind of file this is. Takes over `descriptor`.
struct reader reader_open(int descriptor, const char *path);
struct error *reader_close(struct reader *reader);

// Lines end in LF, CRLF or CR, and lose a terminal's colours. False at the end, or after an error.
bool reader_line(struct reader *reader, struct line *line);
// Adds a block to what has not been taken, which moves to the start of `buffer`.
bool reader_fill(struct reader *reader);

#endif
