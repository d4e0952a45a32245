#include "report/import/nccl_log_rows.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>

#include "base/alloc.h"

static const char *const types[] = {"float", "double",   "half",     "bfloat16", "int8",   "uint8",
                                    "int32", "uint32",   "int64",    "uint64",   "f8e4m3", "f8e5m2",
                                    "bf16",  "fp8_e4m3", "fp8_e5m2", "char",     "int",    NULL};
static const char *const ops[] = {"sum", "none", "prod", "max", "min", "avg", "mulsum", NULL};

// The length of the name that `word` starts with; 0 if there is none.
static size_t name_length(const struct word *word, const char *const *names)
{
    for (; *names; names++)
        if (starts_with(word->text, *names))
            return strlen(*names);
    return 0;
}

static enum log_column field_named(const struct word *word)
{
    static const char *const names[] = {"",       "root",  "time",  "cputime", "algbw", "busbw",
                                        "#wrong", "error", "r_min", "r_mean",  "r_max"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (word_is(word, names[i]))
            return (enum log_column)i;
    return word_is(word, "wrong") ? LOG_WRONG : LOG_OTHER;
}

static bool starts_cell(enum log_column field)
{
    return field == LOG_TIME || field == LOG_CPU_TIME;
}

bool columns_from_heading(const struct words *words, struct columns *columns)
{
    const struct word *word = words->at, *end = word + words->count;
    while (word + 2 < end && !word_is(word + 1, "type"))
        word++;
    if (word + 2 >= end)
        return false;
    bool known = word_is(word, "count"); // the layout of 2017 has "N", and times in milliseconds
    *columns = (struct columns){.has_op = word_is(word + 2, "redop")};
    size_t count = 0;
    for (word += 2 + columns->has_op; word < end; word++) {
        enum log_column field = columns->fields[count++] = field_named(word);
        columns->cells += starts_cell(field);
        columns->more_follow = field == LOG_OTHER;
        if (field != LOG_OTHER)
            columns->count = count;
    }
    bool is_heading = columns->cells > 0;
    if (!known || columns->cells > 2)
        columns->cells = 0;
    return is_heading;
}

// Without a heading, only the two plain layouts can be told apart: by their count of values.
static bool columns_from_row(const struct word *word, const struct word *end,
                             struct columns *columns)
{
    bool rootless = word < end && starts_with(word->text, "-1");
    size_t values = 0;
    while (word + values < end && word[values].kind != WORD_OTHER)
        values++;
    if (!rootless && values != 8 && values != 9)
        return false;
    *columns = (struct columns){.cells = 2};
    if (rootless || values == 9)
        columns->fields[columns->count++] = LOG_ROOT;
    for (int cell = 0; cell < 2; cell++) {
        static const enum log_column fields[] = {LOG_TIME, LOG_ALGBW, LOG_BUSBW, LOG_WRONG};
        memcpy(columns->fields + columns->count, fields, sizeof fields);
        columns->count += COUNT_OF(fields);
    }
    return true;
}

const struct word *row_start(const struct words *words)
{
    for (const struct word *word = words->at; word + 2 < words->at + words->count; word++)
        if (word[0].kind == WORD_INTEGER && word[1].kind == WORD_INTEGER &&
            word[2].kind == WORD_OTHER && name_length(word + 2, types))
            return word;
    return NULL;
}

void rows_note_unread(struct rows *rows, size_t line)
{
    if (rows->unread++ == 0)
        rows->first_unread_line = line;
}

void rows_close(struct rows *rows)
{
    struct open_row *row = &rows->row;
    if (!row->open)
        return;
    row->open = false;
    if (row->column != rows->columns.count || row->cell < 0)
        rows_note_unread(rows, row->line);
    for (int i = 0; i <= row->cell; i++)
        if (row->whole[i])
            partial_run_add_result(rows->partial, &row->cells[i]);
}

// `error` is the largest deviation, which nccl-tests allowed up to these bounds for each addition.
// Beyond them the count of wrong values is unknown, and the footer decides.
static bool deviation_is_harmless(const struct rows *rows, double deviation)
{
    const char *type = rows->row.type;
    double bound = strcmp(type, "float") == 0    ? 1e-5
                   : strcmp(type, "double") == 0 ? 1e-12
                   : strstr(type, "int")         ? 0
                                                 : 1e-2;
    return deviation <= bound * fmax(1, rows->partial->ranks - 1);
}

// As 2e-07 is.
static bool starts_as_deviation(const char *text)
{
    return isdigit((unsigned char)text[0]) && text[1] == 'e' &&
           (text[2] == '-' || text[2] == '+') && strspn(text + 3, "0123456789") >= 2;
}

static bool take_check(struct rows *rows, enum log_column field, const struct word *word)
{
    struct open_row *row = &rows->row;
    struct result *cell = &row->cells[row->cell];
    if (word->length > 1 && word->text[word->length - 1] == '*') { // rccl-tests' mark of a failure
        partial_run_add_wrong(rows->partial, cell->size);
    } else if (word->kind == WORD_OTHER) {
        return false;
    } else if (field == LOG_DEVIATION || (!rows->has_heading && starts_as_deviation(word->text))) {
        cell->checked = deviation_is_harmless(rows, word->value);
    } else if (word->kind != WORD_ABSENT) {
        if (!(word->value < 1e18))
            return false;
        cell->checked = true;
        cell->wrong = (uint64_t)ceil(word->value);
    }
    // A placement that did not run is all N/A.
    row->whole[row->cell] = cell->checked || !isnan(cell->time_us) || !isnan(cell->busbw);
    return true;
}

static bool take_root(struct open_row *row, const struct word *word)
{
    if (word->kind != WORD_INTEGER || word->value > INT_MAX)
        return word_is(word, "-1");
    row->lead.root = (int)word->value;
    return true;
}

static bool take_value(struct rows *rows, const struct word *word)
{
    struct open_row *row = &rows->row;
    enum log_column field = rows->columns.fields[row->column];
    if (field == LOG_ROOT)
        return take_root(row, word);
    if (field == LOG_OTHER)
        return true;
    if (starts_cell(field) && word->kind != WORD_OTHER) {
        row->cells[++row->cell] = row->lead;
        row->cells[row->cell].in_place = rows->columns.cells == 2 ? row->cell == 1 : rows->says_in;
        row->whole[row->cell] = false;
    }
    if (row->cell < 0)
        return false;
    if (field == LOG_WRONG || field == LOG_DEVIATION)
        return take_check(rows, field, word);

    struct result *cell = &row->cells[row->cell];
    double *const places[] = {[LOG_TIME] = &cell->time_us,      [LOG_ALGBW] = &cell->algbw,
                              [LOG_BUSBW] = &cell->busbw,       [LOG_LEAST] = &cell->time_min_us,
                              [LOG_MEAN] = &cell->time_mean_us, [LOG_MOST] = &cell->time_max_us};
    if (places[field] && word->kind != WORD_OTHER)
        *places[field] = word->value;
    if (field == LOG_TIME && word->kind == WORD_REAL && isnan(word->value) && cell->size > 0)
        rows->partial->impossible++;
    return word->kind != WORD_OTHER;
}

// A row is printed in pieces, and another line can start right at the end of one: "-1node7:81:81".
// Returns the length of the value in such a word, or 0 if that is not certain.
static size_t glued_length(const struct rows *rows, const struct word *word)
{
    const char *text = word->text;
    for (size_t i = 1; i < word->length && i < 12; i++)
        if (strchr("#[", text[i]) || starts_with(text + i, "NCCL") ||
            json_object_getn(rows->partial->hosts, text + i, strcspn(text + i, ":. ")))
            return i;
    // A host's name may start with digits, but no value goes on from these.
    if (starts_as_deviation(text))
        return 5;
    return starts_with(text, "N/A") ? 3 : starts_with(text, "-1") ? 2 : *text == '0' ? 1 : 0;
}

static bool ends_piece(const struct columns *columns, size_t column)
{
    enum log_column field = columns->fields[column];
    return field == LOG_ROOT || field == LOG_WRONG || field == LOG_DEVIATION;
}

// For a word that does not fit its column. Returns where the other output starts.
static const char *take_glued(struct rows *rows, const struct word *word)
{
    struct open_row *row = &rows->row;
    bool between_pieces = starts_cell(rows->columns.fields[row->column]);
    size_t length = ends_piece(&rows->columns, row->column) ? glued_length(rows, word) : 0;
    struct word value = word_of(word->text, length);
    if (length > 0 && take_value(rows, &value))
        between_pieces = ++row->column < rows->columns.count;
    if (!between_pieces)
        rows_close(rows);
    return word->text + length;
}

// The last word of a file is whole only if nothing could follow from it.
static bool take_cut(struct rows *rows, const struct word *word)
{
    bool counts = rows->columns.fields[rows->row.column] == LOG_WRONG;
    if (counts && rows->has_heading && word->value > 0)
        partial_run_add_wrong(rows->partial, rows->row.lead.size);
    return (word->kind == WORD_ABSENT || (counts && word_is(word, "0"))) && take_value(rows, word);
}

static const char *take_values(struct rows *rows, const struct word *word, const struct word *end,
                               bool cut)
{
    struct open_row *row = &rows->row;
    for (; word < end && row->column < rows->columns.count; word++, row->column++) {
        if (cut && word + 1 == end) {
            if (!take_cut(rows, word))
                return NULL;
        } else if (!take_value(rows, word)) {
            return take_glued(rows, word);
        }
    }
    if (row->column < rows->columns.count)
        return NULL;
    // With a value too many, none is sure to be in its column.
    if (word < end && word->kind != WORD_OTHER && !rows->columns.more_follow)
        row->cell = -1;
    rows_close(rows);
    return word < end ? word->text : NULL;
}

// Returns false if other output follows the name.
static bool take_name(char name[16], const struct word *word, const char *const *names)
{
    size_t length = name_length(word, names);
    memcpy(name, word->text, length);
    name[length] = '\0';
    return length == word->length;
}

const char *rows_begin(struct rows *rows, const struct words *words, const struct word *start,
                       bool cut)
{
    rows_close(rows);
    struct open_row *row = &rows->row;
    row->open = true;
    row->line = rows->partial->reader->line_number;
    row->prefix_words = (size_t)(start - words->at);
    row->column = 0;
    row->cell = -1;
    row->lead = result_unknown();
    row->lead.size = (size_t)start[0].value;
    row->lead.count = (size_t)start[1].value;
    row->lead.type = row->type;
    row->lead.op = rows->has_heading && rows->columns.has_op ? "none" : NULL; // where it is blank

    const struct word *word = start + 2, *end = words->at + words->count;
    bool alone = take_name(row->type, word, types);
    if (alone && word + 1 < end && name_length(word + 1, ops)) {
        row->lead.op = row->op;
        alone = take_name(row->op, ++word, ops);
    }
    int cells = rows->columns.cells;
    bool known = rows->has_heading ? cells == 2 || (cells == 1 && rows->says_in != rows->says_out)
                                   : columns_from_row(word + 1, end, &rows->columns);
    if (!known || (!alone && rows->columns.fields[0] == LOG_ROOT)) {
        rows_close(rows);
        return word->text;
    }
    return alone ? take_values(rows, word + 1, end, cut) : word->text;
}

static bool three_values_at(const struct words *words, size_t at)
{
    return at + 3 <= words->count && word_is_number(&words->at[at]) &&
           word_is_number(&words->at[at + 1]) && word_is_number(&words->at[at + 2]);
}

const char *rows_continue(struct rows *rows, const struct words *words, bool cut)
{
    // A launcher puts its prefix before each piece; a program that collects lines may not.
    size_t prefix = rows->row.prefix_words;
    size_t at = three_values_at(words, prefix) ? prefix : 0;
    if (rows->row.open && three_values_at(words, at))
        return take_values(rows, words->at + at, words->at + words->count, cut);
    bool starts_as_row = prefix + 2 <= words->count && word_is_number(&words->at[prefix]) &&
                         word_is_number(&words->at[prefix + 1]);
    for (size_t i = 0; i + 3 < words->count && !starts_as_row; i++)
        starts_as_row = three_values_at(words, i) && words->at[i + 1].kind == WORD_REAL;
    if (starts_as_row)
        rows_note_unread(rows, rows->partial->reader->line_number);
    return words->count ? words->at[0].text : NULL;
}
