#include "modes/doctor/doctor.h"

#include "base/alloc.h"
#include "base/units.h"
#include "harness/gather_inventory.h"
#include "modes/doctor/checks.h"
#include "modes/doctor/inventory_text.h"

enum { FINDINGS_SHOWN = 12 };

static size_t report(struct recorder *recorder, const struct complaints *complaints, bool faults,
                     size_t room)
{
    size_t count = 0;
    for (size_t i = 0; i < complaints->count; i++) {
        const struct complaint *complaint = &complaints->each[i];
        if (complaint->ailment.fault != faults)
            continue;
        if (count == 0)
            recorder_print(recorder, text_format("#\n# %s\n", faults ? "Faults" : "Warnings"));
        (count++ < room ? recorder_finding : recorder_store)(recorder,
                                                             complaint_finding(complaint));
    }
    if (count > room)
        recorder_print(recorder,
                       text_format("# and %zu more, which --results lists\n", count - room));
    return count;
}

static size_t judge(const struct session *session, const struct fleet *fleet,
                    struct complaints *complaints)
{
    struct recorder *recorder = session->recorder;
    checkup_peers(complaints, fleet);
    checkup_hosts(complaints, fleet);
    json_t *kinds = fleet_to_json(fleet);
    recorder_print(recorder, fleet_screen(kinds));
    recorder_describe(recorder, json_pack("{so}", "inventory", kinds));
    recorder_begin(recorder);
    size_t faults = report(recorder, complaints, true, FINDINGS_SHOWN);
    size_t warnings = report(recorder, complaints, false, FINDINGS_SHOWN / 2);
    recorder_print(recorder,
                   text_format("#\n# %zu host%s checked: %zu fault%s, %zu warning%s%s\n",
                               fleet->count, plural(fleet->count), faults, plural(faults), warnings,
                               plural(warnings),
                               fleet->count == 1 ? "; there was no other to compare it with" : ""));
    return faults;
}

size_t survey_judge(const struct session *session, struct complaints *complaints)
{
    struct fleet fleet = gather_thorough_inventory(session);
    size_t faults = fleet.count ? judge(session, &fleet, complaints) : 0;
    fleet_free(&fleet);
    return group_combine_integer(&session->job.world, COMBINE_MAX, faults);
}
