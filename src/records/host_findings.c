#include "records/host_findings.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/ranges.h"

static bool is_same(const struct complaint *complaint, const char *kind, const char *device,
                    const char *text)
{
    return strcmp(complaint->text, text) == 0 && strcmp(complaint->ailment.kind, kind) == 0 &&
           strcmp(complaint->device ? complaint->device : "", device ? device : "") == 0;
}

void complain(struct complaints *complaints, struct ailment ailment, const char *host,
              const char *device, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    size_t at = 0;
    while (at < complaints->count && !is_same(&complaints->each[at], ailment.kind, device, text))
        at++;
    if (at < complaints->count)
        free(text);
    else
        APPEND(complaints->each, complaints->count,
               (struct complaint){.ailment = ailment,
                                  .device = device ? text_format("%s", device) : NULL,
                                  .text = text});
    struct complaint *complaint = &complaints->each[at];
    complaint->ailment.fault |= ailment.fault;
    if (host)
        APPEND(complaint->hosts, complaint->host_count, host);
}

void complaints_free(struct complaints *complaints)
{
    for (size_t i = 0; i < complaints->count; i++) {
        free(complaints->each[i].device);
        free(complaints->each[i].text);
        free(complaints->each[i].hosts);
    }
    free(complaints->each);
}

struct finding complaint_finding(const struct complaint *complaint)
{
    enum { RANGES_SHOWN = 8 };
    const struct ailment *ailment = &complaint->ailment;
    size_t count = complaint->host_count;
    char *some = host_ranges(complaint->hosts, count, RANGES_SHOWN);
    char *all = host_ranges(complaint->hosts, count, 0);
    struct finding finding = finding_new(ailment->kind, "%s%s%s.\n%s", some, count ? ": " : "",
                                         complaint->text, ailment->remedy);
    finding.host = count == 1 ? complaint->hosts[0] : NULL;
    finding.device = complaint->device;
    finding.evidence = json_pack("{sb so ss}", "fault", ailment->fault, "hosts",
                                 json_text(count ? all : NULL), "remedy", ailment->remedy);
    free(all);
    free(some);
    return finding;
}

void add_headline(char **text, const struct finding *finding)
{
    text_append(text, "%s%.*s", *text ? "\n" : "", (int)strcspn(finding->message, "\n"),
                finding->message);
}

char *complaints_headlines(const struct complaints *complaints, bool faults_only)
{
    char *text = NULL;
    for (size_t i = 0; i < complaints->count; i++) {
        struct finding finding = complaint_finding(&complaints->each[i]);
        if (complaints->each[i].ailment.fault || !faults_only)
            add_headline(&text, &finding);
        finding_free(&finding);
    }
    return text;
}
