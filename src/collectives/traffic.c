#include "collectives/traffic.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/numbers.h"
#include "base/units.h"

#define BLANKS " \t\""
#define SEPARATORS ",;|"

struct matrix_reader {
    uint64_t *cells;
    size_t count;
    size_t columns, rows;
    double scale;
};

// A title, or a row of column names. Mistaking data for one leaves the matrix a row short.
static bool is_heading(const char *line)
{
    line += strspn(line, BLANKS SEPARATORS);
    bool missing_value = strncasecmp(line, "nan", 3) == 0 || strncasecmp(line, "n/a", 3) == 0;
    return isalpha((unsigned char)*line) && !missing_value;
}

static struct error *add_cell(struct matrix_reader *reader, const char *text)
{
    double value;
    if (!parse_real(text, &value) || value < 0)
        return fail(CODE_USAGE, "'%.40s' is not a number of bytes, 0 or more", text);
    value *= reader->scale;
    if (value > (double)LARGEST_SIZE)
        return fail(CODE_USAGE, "'%.40s' comes to more than %s", text,
                    size_label(LARGEST_SIZE).text);
    APPEND(reader->cells, reader->count, (uint64_t)value / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT);
    return NULL;
}

// Empty cells are passed over: any that mattered leave the row too short. A comma within a number
// leaves the matrix too wide, so neither can be misread.
static struct error *add_row(struct matrix_reader *reader, char *line)
{
    size_t columns = 0;
    char *rest;
    for (char *cell = strtok_r(line, BLANKS SEPARATORS, &rest); cell;
         cell = strtok_r(NULL, BLANKS SEPARATORS, &rest)) {
        if (++columns > MATRIX_MAX_DIMENSION)
            return fail(CODE_USAGE, "more than %d columns", MATRIX_MAX_DIMENSION);
        TRY(error_context(add_cell(reader, cell), "column %zu", columns));
    }
    if (columns == 0)
        return NULL;
    if (reader->rows > 0 && columns != reader->columns)
        return fail(CODE_USAGE, "%zu value%s, but the first row has %zu", columns, plural(columns),
                    reader->columns);
    reader->columns = columns;
    if (++reader->rows > columns)
        return fail(CODE_USAGE, "more rows than the %zu column%s; the matrix must be square",
                    columns, plural(columns));
    return NULL;
}

static struct error *read_rows(struct matrix_reader *reader, char *text)
{
    size_t number = 1;
    for (char *line; (line = next_line(&text)); number++) {
        line[strcspn(line, "#")] = '\0';
        if (reader->rows > 0 || !is_heading(line))
            TRY(error_context(add_row(reader, line), "line %zu", number));
    }
    if (reader->rows == 0)
        return fail(CODE_USAGE, "no row of numbers");
    if (reader->rows != reader->columns)
        return fail(CODE_USAGE,
                    "%zu row%s of %zu values; the matrix must be square, and a comma "
                    "separates values",
                    reader->rows, plural(reader->rows), reader->columns);
    return NULL;
}

struct error *traffic_parse_matrix(struct traffic *traffic, char *text, double scale)
{
    struct matrix_reader reader = {.scale = scale};
    struct error *error = read_rows(&reader, text);
    if (error) {
        free(reader.cells);
        return error;
    }
    traffic->matrix = reader.cells;
    traffic->dimension = (int)reader.rows;
    return NULL;
}

size_t traffic_bytes(const struct traffic *traffic, int from, int to)
{
    return traffic->matrix[(size_t)from * (size_t)traffic->dimension + (size_t)to];
}

size_t traffic_busiest(const struct traffic *traffic, int ranks)
{
    size_t *received = NEW(size_t, ranks), max = 0;
    for (int from = 0; from < ranks; from++) {
        size_t sent = 0;
        for (int to = 0; to < ranks; to++) {
            sent = add_sizes(sent, traffic_bytes(traffic, from, to));
            received[to] = add_sizes(received[to], traffic_bytes(traffic, from, to));
            max = max_size(max, max_size(sent, received[to]));
        }
    }
    free(received);
    return max;
}
