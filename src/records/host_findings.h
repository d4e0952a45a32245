// Collects what is wrong with hosts, so that the same thing in many hosts is one finding.
#ifndef RECORDS_HOST_FINDINGS_H
#define RECORDS_HOST_FINDINGS_H

#include "records/records.h"

struct finding_spec {
    enum finding_kind kind;
    const char *remedy;
    enum severity severity; // if not its kind's
};

struct host_finding {
    struct finding_spec spec; // with the gravest severity of any host
    char *device, *text;      // the device may be NULL
    const char **hosts;       // none where nobody can be blamed
    size_t host_count;
};

struct host_findings {
    struct host_finding *each;
    size_t count;
};

// `host` must outlive the findings and their findings; it and `device` may be NULL.
void host_findings_add(struct host_findings *findings_by_host, struct finding_spec spec,
                       const char *host, const char *device, const char *format, ...)
    PRINTF_LIKE(5);
void host_findings_free(struct host_findings *findings_by_host);

// "gpu[03,17]: TEXT. REMEDY". It names a host only if there is one; the evidence lists all.
struct finding host_finding_to_finding(const struct host_finding *host_finding);

// Adds a line to `*text`: what the finding says before its advice.
void add_headline(char **text, const struct finding *finding);
// Such a line for each, to free; NULL if there is none.
char *host_findings_headlines(const struct host_findings *findings_by_host, bool faults_only);

#endif
