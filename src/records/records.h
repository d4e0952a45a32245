// All kinds of record, as doc/results.md describes them.
#ifndef RECORDS_RECORDS_H
#define RECORDS_RECORDS_H

#include "records/finding.h"
#include "records/result.h"
#include "records/run_record.h"

// NULL for a kind of a later release.
const struct record_type *record_type_named(const char *kind);

#endif
