// What a run has to say beside its figures, and how grave that is.
#ifndef RECORDS_FINDING_H
#define RECORDS_FINDING_H

#include "base/error.h"
#include "records/fields.h"

// In rising order of gravity.
enum severity {
    SEVERITY_UNSTATED,
    SEVERITY_NOTE,
    SEVERITY_WARNING,
    SEVERITY_DOUBT,
    SEVERITY_FAULT
};
extern const char *const severity_names[];

enum finding_kind {
    FINDING_UNKNOWN, // read from a file, under a name that this release lacks
#define KIND(id, name, severity, meaning) FINDING_##id,
#include "records/finding_kinds.def"
#undef KIND
};

extern const struct finding_kind_row {
    const char *name;
    enum severity severity;
} finding_kinds[];

struct finding {
    enum finding_kind kind;
    const char *name; // of its kind
    enum severity severity;
    char *message;
    const char *host, *peer_host, *device, *switch_name; // or NULL
    int rank, peer_rank;                                 // or NOBODY
    double t;         // when it began, by recorder_time; NaN for now
    json_t *evidence; // or NULL
};
extern const struct record_type finding_type;

// They own their texts.
struct findings {
    struct finding *each;
    size_t count;
};

// With its kind's severity, and naming nobody yet.
struct finding finding_new(enum finding_kind kind, const char *format, ...) PRINTF_LIKE(2);
void finding_free(struct finding *finding);
enum finding_kind finding_kind_named(const char *name);

// Free it with record_free.
struct finding finding_from_json(const json_t *record);
// Takes over one from finding_new, and copies the texts that it only points to.
void findings_add(struct findings *findings, struct finding finding);
void findings_free(struct findings *findings);

#endif
