// The `path` record: the NICs that carried a sweep.
#ifndef RECORDS_PATH_H
#define RECORDS_PATH_H

#include "records/fields.h"

// Hosts that used the same NICs. Names are ranges, and NULL where there are none.
struct path_group {
    char *hosts, *carried, *idle, *unknown;
    size_t count;
    uint64_t sent, received; // mean bytes per host
};

struct path_record {
    struct path_group *groups;
    size_t count;
};

extern const struct record_type path_group_type, path_type;

#endif
