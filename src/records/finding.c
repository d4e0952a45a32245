#include "records/finding.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "records/records.h"

const char *const severity_names[] = {"", "note", "warning", "doubt", "fault", NULL};

const struct finding_kind_row finding_kinds[] = {
    {"other", SEVERITY_NOTE, "a kind that this release does not know"},
#define KIND(id, name, severity, meaning) {name, SEVERITY_##severity, meaning},
#include "records/finding_kinds.def"
};

struct finding finding_new(enum finding_kind kind, const char *format, ...)
{
    struct finding finding = {kind, finding_kinds[kind].name, finding_kinds[kind].severity,
                              .rank = NOBODY, .peer_rank = NOBODY};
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

json_t *finding_to_json(const struct finding *finding)
{
    // clang-format off
    return json_pack("{ss ss ss so so so so so so so sO?}",
        "record", "finding",
        "kind", finding->name,
        "severity", severity_names[finding->severity],
        "message", json_text(finding->message),
        "host", json_text(finding->host),
        "rank", json_rank(finding->rank),
        "peer_host", json_text(finding->peer_host),
        "peer_rank", json_rank(finding->peer_rank),
        "device", json_text(finding->device),
        "switch", json_text(finding->switch_name),
        "evidence", finding->evidence);
    // clang-format on
}
