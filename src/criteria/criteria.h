// What a cluster must have and reach, as doc/accept.md describes it.
#ifndef CRITERIA_CRITERIA_H
#define CRITERIA_CRITERIA_H

#include "base/numbers.h"
#include "collectives/collective.h"
#include "records/checks.h"
#include "records/records.h"
#include "records/soak.h"

#define CRITERIA_MAX_FILE MIB
enum { CRITERIA_MAX_COUNT = 1000 };
enum { ANY_LOSS_PERCENT = 100 }; // as a soak's limit, it leaves the speed unjudged

enum criterion_kind {
    CRITERION_BACKEND,
    CRITERION_HOSTS,
    CRITERION_RANKS,
    CRITERION_GPUS,
    CRITERION_NICS,
    CRITERION_LOSS,
    CRITERION_STALL,
    CRITERION_ERRORS,
    CRITERION_FLAPS,
    CRITERION_BUSBW,
    CRITERION_TIME
};

struct criterion {
    enum criterion_kind kind;
    char *text;                          // in one spelling, however it was typed
    const struct collective *collective; // of a threshold; otherwise NULL
    size_t bytes;                        // likewise; before a collective rounds it
    double limit;                        // in the unit of `text`
    size_t count;
    const char *backend;
    char *host_list; // or NULL, where the hosts are only counted
};

struct criteria {
    struct criterion *each;
    size_t count;
};

struct host_facts {
    const char *name;
    size_t gpus, nics; // the fast NICs
    double gbps;
};

// What a run had and measured.
struct run_facts {
    const char *backend;
    size_t ranks;
    struct host_facts *hosts;
    size_t host_count;
    const struct result *results;
    size_t result_count;
    bool is_soak; // which applies its own limits
};

// Cuts up `text`. Call criteria_free after an error too.
struct error *criteria_parse(struct criteria *criteria, char *text);
void criteria_free(struct criteria *criteria);

static inline bool criterion_is_soak_limit(const struct criterion *criterion)
{
    return criterion->kind >= CRITERION_LOSS && criterion->kind <= CRITERION_FLAPS;
}

// The strictest of a soak's limits of this kind, or `preset` if there is none.
double criteria_limit(const struct criteria *criteria, enum criterion_kind kind, double preset);

// Whether a threshold is about this result, whose size may have been rounded down.
bool criterion_matches(const struct criterion *criterion, const struct result *result);

// Whether it is, and lies within that result's interval.
bool criterion_is_open(const struct criterion *criterion, const struct result *result);
// Of a threshold that is about this result.
enum outcome criterion_outcome(const struct criterion *criterion, const struct result *result);

// Adds a check for each criterion. A threshold must hold in all results that match, and in one.
void criteria_judge(const struct criteria *criteria, const struct run_facts *facts,
                    struct checks *checks);

// Adds the check for one of a soak's limits. `soak` may be NULL, as may `where` counters moved.
void criterion_judge_soak(const struct criterion *limit, const struct soak_record *soak,
                          const char *where, struct checks *checks);

// The part of a `loss` limit that is about all of the time lost, and not about one lasting loss.
struct check *criterion_judge_goodput(const struct criterion *limit, const struct soak_record *soak,
                                      struct checks *checks);

// The parts of a file that a like run passes, to free. `tolerance` is a share, as 0.05. A figure
// that is not precise enough for its margin becomes a comment.
char *criteria_for_hardware(const struct run_facts *facts);
bool is_precise_enough(const struct result *result, enum criterion_kind kind, double tolerance);
char *criteria_for_speed(const struct result *small, const struct result *large, double tolerance);

// The line for a threshold, to free.
char *criterion_threshold_text(const char *collective, size_t bytes, enum criterion_kind kind,
                               double limit);

#endif
