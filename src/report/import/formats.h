// One function for each kind of file. Each returns whether it found a run, and leaves any error in
// the reader.
#ifndef REPORT_IMPORT_FORMATS_H
#define REPORT_IMPORT_FORMATS_H

#include "records/verdict.h"
#include "report/import/import.h"
#include "report/import/line_reader.h"

bool import_stored(struct reader *reader, const struct sink *sink);
bool import_json(struct reader *reader, const struct sink *sink);

// What a text says where it holds no run. Free both; either may be NULL.
struct stray_lines {
    char *abort, *warning; // the first of a launcher's, and of NCCL's
};
bool import_log(struct reader *reader, const struct sink *sink, struct stray_lines *stray);

// These take over their last argument.
void sink_record(const struct sink *sink, json_t *record);
void sink_finding(const struct sink *sink, struct finding finding);
// For findings whose severity is only their kind's. A run that came to a verdict has weighed them
// itself, so none is graver than that verdict.
void sink_unstated_findings(const struct sink *sink, const json_t *records, enum status ending);

#endif
