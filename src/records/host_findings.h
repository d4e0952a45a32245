// Collects what is amiss with hosts, so that the same thing in many hosts is one finding.
#ifndef RECORDS_HOST_FINDINGS_H
#define RECORDS_HOST_FINDINGS_H

#include "records/records.h"

struct ailment {
    const char *kind;
    bool fault; // rather than a warning
    const char *remedy;
};

struct complaint {
    struct ailment ailment;
    char *device, *text; // the device may be NULL
    const char **hosts;  // none where nobody can be blamed
    size_t host_count;
};

struct complaints {
    struct complaint *each;
    size_t count;
};

// `host` must outlive the complaints and their findings; it and `device` may be NULL.
void complain(struct complaints *complaints, struct ailment ailment, const char *host,
              const char *device, const char *format, ...) PRINTF_LIKE(5);
void complaints_free(struct complaints *complaints);

// "gpu[03,17]: TEXT. REMEDY". It names a host only if there is one; the evidence lists all.
struct finding complaint_finding(const struct complaint *complaint);

// Adds a line to `*text`: what the finding says before its advice.
void add_headline(char **text, const struct finding *finding);
// Such a line for each, to free; NULL if there is none.
char *complaints_headlines(const struct complaints *complaints, bool faults_only);

#endif
