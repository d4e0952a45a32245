// Writes what is read, as it is read: as CSV, or as our records.
#ifndef REPORT_EXPORT_H
#define REPORT_EXPORT_H

#include "report/import/import.h"

struct exporter {
    FILE *out;
    bool as_csv;
    char *path;           // of the run at hand; the caller frees the last
    const char **columns; // of the CSV; the caller frees the list
    size_t column_count, runs;
    bool reads_itself; // the output lies among the inputs, and copying it would never end
};

// Writes the CSV heading. The sink has only `begin`, `result` and `record`.
struct sink export_start(struct exporter *exporter, FILE *out, bool as_csv);

#endif
