#include "records/records.h"

#include "records/checks.h"
#include "records/pair.h"
#include "records/path.h"
#include "records/replay.h"
#include "records/soak.h"
#include "records/verdict.h"

const struct record_type *record_type_named(const char *kind)
{
    static const struct record_type *const types[] = {
        &window_type, &pair_type,   &result_type, &finding_type,    &step_type, &check_type,
        &soak_type,   &replay_type, &path_type,   &run_record_type, &end_type};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (same_text(kind, types[i]->kind))
            return types[i];
    return NULL;
}
