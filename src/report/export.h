// Writes what is read, as it is read: as CSV, or as our records.
#ifndef REPORT_EXPORT_H
#define REPORT_EXPORT_H

#include "report/import/import.h"

struct exporter {
    FILE *out;
    bool as_csv;
    char *path; // of the run at hand; the caller frees the last
    size_t runs;
    const char *columns[128]; // the CSV's, by a field's `column`; NULL after the last
    bool reads_itself;        // the output lies among the inputs, and copying it would never end
};

// Writes the CSV heading. The sink has only `begin`, `result` and `record`.
struct sink export_start(struct exporter *exporter, FILE *out, bool as_csv);

#endif
