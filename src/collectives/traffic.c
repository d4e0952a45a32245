#include "collectives/traffic.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/numbers.h"
#include "base/units.h"

#define BLANKS " \t\""
#define SEPARATORS ",;|"

struct matrix_row {
    double *values;
    size_t count, line;
    bool has_label;
};

struct matrix_reader {
    struct matrix_row *rows;
    size_t count;
    double scale;
};

static bool is_word(const char *text)
{
    text += strspn(text, BLANKS);
    bool missing_value = strncasecmp(text, "nan", 3) == 0 || strncasecmp(text, "n/a", 3) == 0;
    return isalpha((unsigned char)*text) && !missing_value;
}

// As in 4.096, which much of Europe writes for 4096.
static bool may_have_thousands(const char *text)
{
    size_t lead = strspn(text, "0123456789");
    return lead >= 1 && lead <= 3 && *text != '0' && text[lead] == '.' &&
           strspn(text + lead + 1, "0123456789") == 3 && !isalpha((unsigned char)text[lead + 4]);
}

// Fractions are plausible only where a scale multiplies them, and no semicolon tells of a locale.
static struct error *add_cell(struct matrix_row *row, const char *text, bool takes_fractions)
{
    double value;
    if (!takes_fractions && may_have_thousands(text))
        return fail(CODE_USAGE, "'%.40s' may have a thousands separator; write it without", text);
    if (!parse_real(text, &value) || value < 0)
        return fail(CODE_USAGE, "'%.40s' is not a number of bytes, 0 or more", text);
    APPEND(row->values, row->count, value);
    return NULL;
}

// Returns what follows a row's name, which may hold blanks where other separators are in use.
static char *after_label(char *line)
{
    line += strspn(line, BLANKS SEPARATORS);
    return line + strcspn(line, strpbrk(line, SEPARATORS "\t") ? SEPARATORS "\t" : " ");
}

// Empty cells are passed over: any that mattered leave the row too short. A comma within a number
// leaves the matrix too wide, so neither can be misread.
static struct error *read_cells(struct matrix_row *row, char *line, double scale)
{
    bool takes_fractions = scale != 1 && !strchr(line, ';');
    char *rest;
    for (char *cell = strtok_r(line, BLANKS SEPARATORS, &rest); cell;
         cell = strtok_r(NULL, BLANKS SEPARATORS, &rest)) {
        if (row->count > MATRIX_MAX_DIMENSION)
            return fail(CODE_USAGE, "more than %d columns", MATRIX_MAX_DIMENSION);
        TRY(error_context(add_cell(row, cell, takes_fractions), "column %zu", row->count + 1));
    }
    return NULL;
}

// Before the first row, a line with words beyond its label is a title or the columns' names.
static struct error *read_line(struct matrix_reader *reader, char *line, size_t number)
{
    struct matrix_row row = {.line = number,
                             .has_label = is_word(line + strspn(line, BLANKS SEPARATORS))};
    struct error *error = read_cells(&row, row.has_label ? after_label(line) : line, reader->scale);
    const struct matrix_row *before = reader->count ? &reader->rows[reader->count - 1] : NULL;
    bool is_heading =
        error && row.has_label && (!before || (before->has_label && before->count == 1));
    if (!error && reader->count > MATRIX_MAX_DIMENSION + 1)
        error = fail(CODE_USAGE, "more than %d rows", MATRIX_MAX_DIMENSION);
    if (!error && row.count > 0)
        APPEND(reader->rows, reader->count, row);
    else
        free(row.values);
    if (!is_heading)
        return error_context(error, "line %zu", number);
    error_free(error);
    return NULL;
}

// Whether `value`, the nth of a series that began with `first`, counts up from 0 or from 1.
static bool counts_up(double first, double value, size_t nth)
{
    return first <= 1 && value == floor(first) + (double)nth;
}

static bool numbers_columns(const struct matrix_row *row)
{
    for (size_t i = 0; i < row->count; i++)
        if (!counts_up(row->values[0], row->values[i], i))
            return false;
    return true;
}

// Passes over titles that end in a number, and a row of the columns' numbers.
static size_t first_data_row(const struct matrix_reader *reader)
{
    const struct matrix_row *rows = reader->rows, *last = rows + reader->count - 1;
    size_t first = 0;
    while (rows[first].has_label && (!last->has_label || rows[first].count == 1) &&
           rows + first < last)
        first++;
    size_t below = reader->count - first - 1;
    return first + (below > 1 && below == rows[first].count && numbers_columns(&rows[first]));
}

// The rows' own numbers stand in a column more than the matrix has rows.
static bool are_numbered(const struct matrix_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (rows[i].count != count + 1 || !counts_up(rows->values[0], rows[i].values[0], i))
            return false;
    return count > 1;
}

static struct error *check_shape(const struct matrix_row *rows, size_t count, size_t skipped)
{
    for (size_t i = 1; i < count; i++)
        if (rows[i].count != rows->count || rows[i].has_label != rows->has_label)
            return fail(CODE_USAGE, "line %zu: %zu value%s%s, but the first row has %zu",
                        rows[i].line, rows[i].count, plural(rows[i].count),
                        rows[i].has_label ? " after a name" : "", rows->count);
    if (rows->count - skipped != count || count > MATRIX_MAX_DIMENSION)
        return fail(CODE_USAGE,
                    "%zu row%s of %zu values; the matrix must be square, and a comma "
                    "separates values",
                    count, plural(count), rows->count);
    return NULL;
}

// The running maxima lie behind the cells, so that they travel with them.
static void find_busiest(struct traffic *traffic)
{
    int dimension = traffic->dimension;
    size_t *sent = NEW(size_t, dimension), *received = NEW(size_t, dimension), max = 0;
    for (int last = 0; last < dimension; last++) {
        for (int other = 0; other <= last; other++) {
            size_t out = traffic_bytes(traffic, last, other);
            size_t in = other < last ? traffic_bytes(traffic, other, last) : 0;
            sent[last] = add_sizes(sent[last], out);
            received[other] = add_sizes(received[other], out);
            sent[other] = add_sizes(sent[other], in);
            received[last] = add_sizes(received[last], in);
            max = max_size(max, max_size(sent[other], received[other]));
        }
        traffic->matrix[(size_t)dimension * (size_t)dimension + (size_t)last] = max;
    }
    free(received);
    free(sent);
}

static struct error *fill_matrix(struct traffic *traffic, const struct matrix_reader *reader)
{
    if (reader->count == 0)
        return fail(CODE_USAGE, "no row of numbers");
    size_t first = first_data_row(reader), count = reader->count - first;
    const struct matrix_row *rows = reader->rows + first;
    size_t skipped = are_numbered(rows, count);
    TRY(check_shape(rows, count, skipped));
    uint64_t *cells = NEW(uint64_t, traffic_matrix_length((int)count));
    for (size_t i = 0; i < count * count; i++) {
        double bytes = rows[i / count].values[skipped + i % count] * reader->scale;
        if (bytes > (double)LARGEST_SIZE) {
            free(cells);
            return fail(CODE_USAGE, "line %zu: a value comes to more than %s", rows[i / count].line,
                        size_label(LARGEST_SIZE).text);
        }
        cells[i] = (uint64_t)bytes / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
    }
    traffic->matrix = cells;
    traffic->dimension = (int)count;
    find_busiest(traffic);
    return NULL;
}

struct error *traffic_parse_matrix(struct traffic *traffic, char *text, double scale)
{
    struct matrix_reader reader = {.scale = scale};
    struct error *error = NULL;
    size_t number = 1;
    for (char *line; !error && (line = next_line(&text)); number++) {
        line[strcspn(line, "#")] = '\0';
        error = read_line(&reader, line, number);
    }
    error = error ? error : fill_matrix(traffic, &reader);
    for (size_t i = 0; i < reader.count; i++)
        free(reader.rows[i].values);
    free(reader.rows);
    return error;
}

size_t traffic_bytes(const struct traffic *traffic, int from, int to)
{
    return traffic->matrix[(size_t)from * (size_t)traffic->dimension + (size_t)to];
}

size_t traffic_busiest(const struct traffic *traffic, int ranks)
{
    size_t dimension = (size_t)traffic->dimension;
    return traffic->matrix[dimension * dimension + min_size((size_t)ranks, dimension) - 1];
}
