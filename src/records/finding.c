#include "records/finding.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

const char *const severity_names[] = {NULL, "note", "warning", "doubt", "fault"};

const struct finding_kind_row finding_kinds[] = {
    {"other", SEVERITY_NOTE},
#define KIND(id, name, severity, meaning) {name, SEVERITY_##severity},
#include "records/finding_kinds.def"
};

#define RECORD struct finding
RECORD_TYPE(finding_type, "finding", {FIELD_AS("kind", name)},
            {CHOICE_FIELD("severity", severity, severity_names)}, {FIELD(message)}, {FIELD(host)},
            {FIELD(rank)}, {FIELD(peer_host)}, {FIELD(peer_rank)}, {FIELD(device)},
            {FIELD_AS("switch", switch_name)}, {FIELD(evidence)}, {FIELD(t), .optional = true});
#undef RECORD

struct finding finding_new(enum finding_kind kind, const char *format, ...)
{
    struct finding finding = {
        kind,           finding_kinds[kind].name, finding_kinds[kind].severity,
        .rank = NOBODY, .peer_rank = NOBODY,      .t = NAN};
    va_list arguments;
    va_start(arguments, format);
    finding.message = text_vformat(format, arguments);
    va_end(arguments);
    return finding;
}

void finding_free(struct finding *finding)
{
    free(finding->message);
    json_decref(finding->evidence);
}

enum finding_kind finding_kind_named(const char *name)
{
    size_t kind = COUNT_OF(finding_kinds) - 1;
    while (kind > FINDING_UNKNOWN && !same_text(name, finding_kinds[kind].name))
        kind--;
    return (enum finding_kind)kind;
}

struct finding finding_from_json(const json_t *record)
{
    struct finding finding;
    record_from_json(&finding_type, record, &finding);
    finding.kind = finding_kind_named(finding.name);
    finding.name =
        finding.name ? finding.name : text_format("%s", finding_kinds[finding.kind].name);
    return finding;
}

void findings_add(struct findings *findings, struct finding finding)
{
    struct finding copy;
    record_copy(&finding_type, &copy, &finding);
    APPEND(findings->each, findings->count, copy);
    finding_free(&finding);
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        record_free(&finding_type, &findings->each[i]);
    free(findings->each);
}
