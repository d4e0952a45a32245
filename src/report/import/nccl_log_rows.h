// The table in a log: its heading, and rows that other output may have torn apart.
#ifndef REPORT_IMPORT_NCCL_LOG_ROWS_H
#define REPORT_IMPORT_NCCL_LOG_ROWS_H

#include "report/import/partial_run.h"
#include "report/import/tokens.h"

enum log_column {
    LOG_OTHER,
    LOG_ROOT,
    LOG_TIME,
    LOG_CPU_TIME,
    LOG_ALGBW,
    LOG_BUSBW,
    LOG_WRONG,
    LOG_DEVIATION, // `error`, until 2022
    LOG_LEAST,
    LOG_MEAN,
    LOG_MOST
};

// The columns after `type` and `redop`.
struct columns {
    enum log_column fields[MAX_WORDS];
    size_t count;     // up to the last one that is read
    bool more_follow; // such as a time stamp
    bool has_op;
    int cells; // 0 if the layout is unknown
};

// A row as far as it has been read.
struct open_row {
    bool open;
    size_t line, prefix_words, column;
    char type[16], op[16];
    struct result lead, cells[2];
    bool whole[2];
    int cell; // -1 before the first
};

struct rows {
    struct partial_run *partial;
    struct columns columns;
    bool has_heading; // otherwise `columns` follows from each row
    bool says_out, says_in;
    struct open_row row;
    size_t unread, first_unread_line;
};

// False if these words are no heading.
bool columns_from_heading(const struct words *words, struct columns *columns);

// Where a row starts among the words; NULL if none does.
const struct word *row_start(const struct words *words);

// `cut` says that the last word may lack its end. These return the text that other output has added
// to the line, or NULL; rows_continue returns the whole line if it is no piece of a row.
const char *rows_begin(struct rows *rows, const struct words *words, const struct word *start,
                       bool cut);
const char *rows_continue(struct rows *rows, const struct words *words, bool cut);

// Ends any open row, of which the whole cells count.
void rows_close(struct rows *rows);
void rows_note_unread(struct rows *rows, size_t line);

#endif
