// Bandwidth between hosts.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "report/run.h"

struct matrix_host {
    const char *host, *leaf;
};

static int compare_entries(const void *left, const void *right)
{
    const struct matrix_host *a = left, *b = right;
    int by_leaf = strverscmp(a->leaf, b->leaf);
    return by_leaf ? by_leaf : strverscmp(a->host, b->host);
}

struct matrix *matrix_new(const char *const *hosts, const char *const *switches, size_t count,
                          const char *title)
{
    struct matrix_host *entries = NEW(struct matrix_host, count);
    for (size_t i = 0; i < count; i++)
        entries[i] = (struct matrix_host){hosts[i], switches ? switches[i] : ""};
    qsort(entries, count, sizeof *entries, compare_entries);
    struct matrix *matrix = NEW(struct matrix, 1);
    size_t each = count > MATRIX_SIDE ? (count + MATRIX_SIDE - 1) / MATRIX_SIDE : 1;
    size_t side = (count + each - 1) / each;
    *matrix = (struct matrix){.hosts = NEW(char *, count),
                              .switches = switches ? NEW(char *, count) : NULL,
                              .host_count = count,
                              .hosts_per_cell = each,
                              .side = side,
                              .cells = allocate(side, side * sizeof(float) + 1),
                              .title = text_format("%s", title),
                              .places = json_object()};
    for (size_t i = 0; i < count; i++) {
        matrix->hosts[i] = text_format("%s", entries[i].host);
        if (switches)
            matrix->switches[i] = text_format("%s", entries[i].leaf);
        json_object_set_new_nocheck(matrix->places, entries[i].host,
                                    json_integer((json_int_t)(i / each)));
    }
    for (size_t i = 0; i < side * side; i++)
        matrix->cells[i] = NAN;
    free(entries);
    return matrix;
}

void matrix_add(struct matrix *matrix, const char *sender, const char *receiver, double bandwidth)
{
    const json_t *row = json_object_get(matrix->places, sender);
    const json_t *column = json_object_get(matrix->places, receiver);
    if (!row || !column)
        return;
    float *cell = &matrix->cells[(size_t)json_integer_value(row) * matrix->side +
                                 (size_t)json_integer_value(column)];
    *cell = fminf(*cell, (float)bandwidth);
}

void matrix_free(struct matrix *matrix)
{
    if (!matrix)
        return;
    for (size_t i = 0; i < matrix->host_count; i++) {
        free(matrix->hosts[i]);
        free(matrix->switches ? matrix->switches[i] : NULL);
    }
    free(matrix->hosts);
    free(matrix->switches);
    free(matrix->cells);
    free(matrix->title);
    json_decref(matrix->places);
    free(matrix);
}
