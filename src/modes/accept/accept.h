// Doctor, the collectives, diagnose and the criteria, as checks, and the files made of them.
#ifndef MODES_ACCEPT_ACCEPT_H
#define MODES_ACCEPT_ACCEPT_H

#include "criteria/criteria.h"
#include "harness/session.h"

// It counts only in process 0.
struct accept {
    struct criteria criteria;
    struct checks checks;
    char *derived;              // the text for --write-criteria
    bool lacks_only_a_standard; // for a pass
    const char *junit_path, *derived_path;
    int junit_file, derived_file; // or -1
};

struct accept accept_new(void);

// All processes call it. It opens the session.
struct error *accept_run(struct accept *accept, struct session *session);

// Completes the files, for a run that ends with `verdict`, or passed if that is NULL. Call it for a
// failure before any process leaves, and for a pass when nothing can spoil it.
struct error *accept_write(struct accept *accept, const struct error *verdict);
void accept_free(struct accept *accept);

#endif
