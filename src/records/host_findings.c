#include "records/host_findings.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/ranges.h"

static bool is_same(const struct host_finding *host_finding, enum finding_kind kind,
                    const char *device, const char *text)
{
    return strcmp(host_finding->text, text) == 0 && host_finding->spec.kind == kind &&
           strcmp(host_finding->device ? host_finding->device : "", device ? device : "") == 0;
}

void host_findings_add(struct host_findings *findings_by_host, struct finding_spec spec,
                       const char *host, const char *device, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    spec.severity = spec.severity ? spec.severity : finding_kinds[spec.kind].severity;
    size_t at = 0;
    while (at < findings_by_host->count &&
           !is_same(&findings_by_host->each[at], spec.kind, device, text))
        at++;
    if (at < findings_by_host->count)
        free(text);
    else
        APPEND(findings_by_host->each, findings_by_host->count,
               (struct host_finding){.spec = spec,
                                     .device = device ? text_format("%s", device) : NULL,
                                     .text = text});
    struct host_finding *host_finding = &findings_by_host->each[at];
    if (spec.severity > host_finding->spec.severity)
        host_finding->spec.severity = spec.severity;
    if (host)
        APPEND(host_finding->hosts, host_finding->host_count, host);
}

void host_findings_free(struct host_findings *findings_by_host)
{
    for (size_t i = 0; i < findings_by_host->count; i++) {
        free(findings_by_host->each[i].device);
        free(findings_by_host->each[i].text);
        free(findings_by_host->each[i].hosts);
    }
    free(findings_by_host->each);
}

struct finding host_finding_to_finding(const struct host_finding *host_finding)
{
    enum { RANGES_SHOWN = 8 };
    const struct finding_spec *spec = &host_finding->spec;
    size_t count = host_finding->host_count;
    char *some = host_ranges(host_finding->hosts, count, RANGES_SHOWN);
    char *all = host_ranges(host_finding->hosts, count, 0);
    struct finding finding = finding_new(spec->kind, "%s%s%s.\n%s", some, count ? ": " : "",
                                         host_finding->text, spec->remedy);
    finding.severity = spec->severity;
    finding.host = count == 1 ? host_finding->hosts[0] : NULL;
    finding.device = host_finding->device;
    finding.evidence = json_pack("{sb so ss}", "fault", spec->severity == SEVERITY_FAULT, "hosts",
                                 json_text(count ? all : NULL), "remedy", spec->remedy);
    free(all);
    free(some);
    return finding;
}

void add_headline(char **text, const struct finding *finding)
{
    text_append(text, "%s%.*s", *text ? "\n" : "", (int)strcspn(finding->message, "\n"),
                finding->message);
}

char *host_findings_headlines(const struct host_findings *findings_by_host, bool faults_only)
{
    char *text = NULL;
    for (size_t i = 0; i < findings_by_host->count; i++) {
        struct finding finding = host_finding_to_finding(&findings_by_host->each[i]);
        if (finding.severity == SEVERITY_FAULT || !faults_only)
            add_headline(&text, &finding);
        finding_free(&finding);
    }
    return text;
}
