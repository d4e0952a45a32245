#include "modes/doctor/doctor.h"

#include "base/alloc.h"
#include "base/units.h"
#include "harness/gather_inventory.h"
#include "modes/doctor/checks.h"
#include "modes/doctor/inventory_text.h"

enum { FINDINGS_SHOWN = 12 };

static size_t report(struct recorder *recorder, const struct host_findings *findings_by_host,
                     bool faults, size_t room)
{
    size_t count = 0;
    for (size_t i = 0; i < findings_by_host->count; i++) {
        const struct host_finding *host_finding = &findings_by_host->each[i];
        if ((host_finding->spec.severity == SEVERITY_FAULT) != faults)
            continue;
        if (count == 0)
            recorder_print(recorder, text_format("#\n# %s\n", faults ? "Faults" : "Warnings"));
        (count++ < room ? recorder_finding : recorder_store)(recorder,
                                                             host_finding_to_finding(host_finding));
    }
    if (count > room)
        recorder_print(recorder,
                       text_format("# and %zu more, which --results lists\n", count - room));
    return count;
}

static void judge(const struct session *session, const struct inventories *inventories,
                  struct host_findings *findings_by_host)
{
    struct recorder *recorder = session->recorder;
    compare_hosts(findings_by_host, inventories);
    check_each_host(findings_by_host, inventories);
    struct host_kinds kinds = inventories_by_kind(inventories);
    recorder_print(recorder, inventory_text(&kinds));
    record_inventory(recorder, kinds);
    recorder_begin(recorder);
    size_t faults = report(recorder, findings_by_host, true, FINDINGS_SHOWN);
    size_t warnings = report(recorder, findings_by_host, false, FINDINGS_SHOWN / 2);
    recorder_print(
        recorder,
        text_format("#\n# %zu host%s checked: %zu fault%s, %zu warning%s%s\n", inventories->count,
                    plural(inventories->count), faults, plural(faults), warnings, plural(warnings),
                    inventories->count == 1 ? "; there was no other to compare it with" : ""));
}

void doctor_run(const struct session *session, struct host_findings *findings_by_host)
{
    struct inventories inventories = gather_thorough_inventory(session);
    if (inventories.count)
        judge(session, &inventories, findings_by_host);
    inventories_free(&inventories);
}
