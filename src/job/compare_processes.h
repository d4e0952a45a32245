// Finds the settings in which processes differ, and names the odd ones.
#ifndef JOB_COMPARE_PROCESSES_H
#define JOB_COMPARE_PROCESSES_H

#include "job/job.h"
#include "records/recorder.h"

enum fact_weight { FACT_MUST_MATCH = '!', FACT_SHOULD_MATCH = '?' };

// Each is its weight, a name, '=' and a value.
struct facts {
    char **items;
    size_t count;
    char **notes; // each a name, '=' and a text
    size_t note_count;
};

void facts_add(struct facts *facts, enum fact_weight weight, const char *name, const char *value);
// Says where this process has the fact from. It is not compared, and shown only if the fact
// differs.
void facts_note(struct facts *facts, const char *name, const char *note);
void facts_free(struct facts *facts);

// All processes call it. Each fact that differs, or that only some have, becomes a finding; if one
// of them must match, all get an agreed error.
struct error *facts_compare(struct facts *facts, const struct job *job, struct recorder *recorder);

#endif
