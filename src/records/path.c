#include "records/path.h"

#define RECORD struct path_group
RECORD_TYPE(path_group_type, NULL, {FIELD(hosts)}, {FIELD(count)}, {FIELD(sent)}, {FIELD(received)},
            {FIELD(carried)}, {FIELD(idle)}, {FIELD(unknown)});
#undef RECORD

#define RECORD struct path_record
RECORD_TYPE(path_type, "path", {LIST_FIELD("groups", groups, count, path_group_type)});
