// From a run's records to its verdict. The recorder feeds it what a run writes, and `report` what a
// file holds, so the exit code and every output say the same.
#ifndef RECORDS_VERDICT_H
#define RECORDS_VERDICT_H

#include "records/checks.h"
#include "records/finding.h"

// In rising order of gravity.
enum status { STATUS_PASS, STATUS_INCONCLUSIVE, STATUS_INCOMPLETE, STATUS_FAIL };
extern const char *const status_names[], *const end_statuses[]; // "PASS" and "pass", ...

// The last record.
struct end {
    enum status status;
    int exit_code;
    const char *end_time;
    double t;
};
extern const struct record_type end_type;

// Zeroed, it is a pass. It keeps the first of the gravest causes that it is given.
struct verdict {
    enum status status;
    int cause;
    char reason[256];
};

void verdict_add_result(struct verdict *verdict, bool has_wrong_data);
void verdict_add_finding(struct verdict *verdict, const struct finding *finding);
void verdict_add_checks(struct verdict *verdict, const struct checks *checks);
// How the run ended. `reason` may be NULL.
void verdict_add_ending(struct verdict *verdict, enum status ending, const char *reason);

enum status status_of_code(enum code code);
enum code status_code(enum status status);

#endif
