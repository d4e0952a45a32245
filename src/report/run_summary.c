#include "report/run_summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/ranges.h"
#include "report/curves.h"
#include "report/soak_history.h"

enum { MAX_KINDS = 100 };

const char *run_verdict(const struct run *run)
{
    return run->slow && run->status == STATUS_PASS ? "SLOW" : status_names[run->status];
}

char *run_host_ranges(const struct run *run, size_t limit)
{
    const struct text_list *names = &run->header.host_names;
    return names->count ? host_ranges((const char **)names->each, names->count, limit) : NULL;
}

char *run_place(const struct run *run)
{
    char *hosts = run_host_ranges(run, 4);
    return hosts ? hosts : text_copy(run->path);
}

int run_nccl_version(const struct run *run)
{
    const char *text = text_map_get(&run->header.versions, "nccl");
    unsigned long code = 0;
    for (int part = 0; text && part < 3; part++) {
        char *end;
        code = code * 100 + strtoul(text, &end, 10) % 100;
        text = end + (*end == '.');
    }
    return (int)code;
}

static struct record_type header_field(size_t index)
{
    return (struct record_type){.fields = &run_record_type.fields[index], .count = 1};
}

// Runs in a row mostly have the same devices, whose list is most of a run's memory.
void run_keep_header(struct run *run, const struct run_record *header, const struct run *earlier)
{
    run->header = *header;
    for (size_t i = 0; i < run_record_type.count; i++) {
        struct record_type one = header_field(i);
        size_t at = one.fields->offset;
        if (earlier && record_equal(&one, header, &earlier->header)) {
            memcpy((char *)&run->header + at, (const char *)&earlier->header + at,
                   one.fields->size);
            run->borrowed |= UINT64_C(1) << i;
        } else {
            record_copy(&one, &run->header, header);
        }
    }
}

struct run_summary run_summary_begin(const char *path, const struct criteria *criteria)
{
    struct run *run = NEW(struct run, 1);
    *run = (struct run){
        .path = text_format("%s", path), .seconds = NAN, .finding_counts = json_object()};
    return (struct run_summary){.run = run,
                                .criteria = criteria,
                                .worst = NEW(struct result, criteria->count),
                                .unnamed = NEW(bool, criteria->count)};
}

static void add_finding(struct run_summary *summary, const struct finding *finding)
{
    struct run *run = summary->run;
    const char *name = finding->name;
    if (!finding->kind && !json_object_get(run->finding_counts, name) &&
        json_object_size(run->finding_counts) >= MAX_KINDS)
        name = finding_kinds[FINDING_UNKNOWN].name;
    json_int_t count = json_integer_in(run->finding_counts, name);
    json_object_set_new(run->finding_counts, name, json_integer(count + 1));
    verdict_add_finding(&summary->verdict, finding);
    if (finding->kind == FINDING_STALL)
        history_add_stall(run->history, finding->t);
    if (count < FINDINGS_KEPT) {
        APPEND(run->findings.each, run->findings.count, *finding);
        record_copy(&finding_type, &run->findings.each[run->findings.count - 1], finding);
    }
}

static void add_end(struct run_summary *summary, const struct end *end)
{
    verdict_add_ending(&summary->verdict, end->status, NULL);
    summary->run->seconds = end->t;
    summary->has_ended = true;
}

void run_summary_record(struct run_summary *summary, const struct record_type *type,
                        const void *fields)
{
    if (type == &finding_type)
        add_finding(summary, fields);
    else if (type == &end_type)
        add_end(summary, fields);
    else
        run_add_measurement(summary->run, type, fields);
}

static void conclude(struct run_summary *summary)
{
    struct run *run = summary->run;
    struct verdict *verdict = &summary->verdict;
    verdict_add_result(verdict, run->wrong > 0);
    verdict_add_checks(verdict, &run->checks);
    if (!summary->has_ended)
        verdict_add_ending(verdict, STATUS_INCOMPLETE,
                           run->results || run->history
                               ? "the run did not finish"
                               : "the run stopped before its first result");
    // This is what is left of processes that a launcher started and that never found each other.
    if (run->header.source && run->header.ranks == 1)
        verdict_add_ending(verdict, STATUS_INCONCLUSIVE,
                           "the run had one rank, so nothing was communicated");
    run->status = verdict->status;
    if (run->status != STATUS_PASS) {
        run->reason = text_format("%s", verdict->reason);
        return;
    }
    // What fails nothing should still not read as a plain pass.
    const char *kind;
    json_t *count;
    json_object_foreach (run->finding_counts, kind, count)
        text_append(&run->reason, "%s%.40s", run->reason ? ", " : "with findings: ", kind);
}

struct run *run_summary_finish(struct run_summary *summary, struct coverage *coverage)
{
    struct run *run = summary->run;
    run_summary_apply_criteria(summary, coverage);
    conclude(summary);
    free(summary->worst);
    free(summary->unnamed);
    return run;
}

void run_free(struct run *run)
{
    free(run->path);
    free(run->reason);
    for (size_t i = 0; i < run_record_type.count; i++)
        if (!(run->borrowed >> i & 1))
            record_free((struct record_type[]){header_field(i)}, &run->header);
    findings_free(&run->findings);
    json_decref(run->finding_counts);
    record_delete(&soak_type, run->soak);
    record_delete(&replay_type, run->replay);
    record_delete(&path_type, run->nic_path);
    checks_free(&run->checks);
    curves_free(run->curves, run->curve_count);
    curves_free(run->step_curves, run->step_curve_count);
    history_free(run->history);
    matrix_free(run->matrix);
    free(run);
}
