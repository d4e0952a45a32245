// Turns the ranks' faults into findings: who saw what, from whom, and how to see it again.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "harness/measure/worker.h"

// A wrong reduction reaches every rank; a few of them tell the story.
enum { FAULTS_REPORTED = 8 };
// A fabric that corrupts everything would bury the summary.
enum { CASES_REPORTED = 8 };

static void add_rank(char **text, const struct job *job, const char *before, int rank)
{
    text_append(text, "%srank %d (host %s)", before, rank, job_host_of_rank(job, rank));
}

static void add_element(char **text, const struct job *job, const struct fault *fault,
                        const char *expected, const char *actual)
{
    static const char *const places[] = {"its output", "its send buffer, which must not change",
                                         "its data, in a guard outside the buffer"};
    uint64_t flipped = fault->expected ^ fault->actual;
    text_append(text, "\nfirst at byte offset %" PRId64 " of %s: expected %s, actual %s",
                fault->offset, places[fault->tally], expected, actual);
    if (fault->sender != NOBODY)
        add_rank(text, job, "\nthat block was sent by ", fault->sender);
    else if (fault->tally == TALLY_OUTPUT)
        text_append(text, "\nthat element is reduced over all ranks, so it has no one sender");
    if (__builtin_popcountll(flipped) == 1)
        text_append(text, "; only bit %d differs", __builtin_ctzll(flipped));
    else if (fault->owner != NOBODY)
        add_rank(text, job, "; these bits belong to the block from ", fault->owner);
    else if (fault->look == LOOKS_UNWRITTEN)
        text_append(text, "; the operation never wrote it");
    else if (fault->look == LOOKS_STALE)
        text_append(text, "; it still holds the data of the operation before");
}

static void name_suspects(struct finding *finding, const struct session *session,
                          const struct fault *fault)
{
    const struct job *job = &session->job;
    finding->rank = fault->rank;
    finding->host = job_host_of_rank(job, fault->rank);
    finding->peer_rank = fault->sender;
    finding->peer_host = fault->sender == NOBODY ? NULL : job_host_of_rank(job, fault->sender);
    finding->device =
        session->rank_infos[fault->rank].bus_id[0] ? session->rank_infos[fault->rank].bus_id : NULL;
}

static struct finding describe(const struct session *session, const struct test_case *test,
                               const struct fault *fault, size_t ranks_affected)
{
    static const char *const buffers[] = {"output", "input", "guard"};
    const struct job *job = &session->job;
    int digits = fault->tally == TALLY_GUARD ? 2 : 2 * (int)vf_type_size(test->type);
    char expected[24], actual[24], *repeat = repeat_command(session, test, fault);
    snprintf(expected, sizeof expected, "0x%0*" PRIx64, digits, fault->expected);
    snprintf(actual, sizeof actual, "0x%0*" PRIx64, digits, fault->actual);

    struct finding finding = finding_new(
        FINDING_WRONG_DATA,
        "rank %d (host %s) has %" PRIu64 " wrong element%s: %s, %zu bytes, %s %s, %s, %s",
        fault->rank, job_host_of_rank(job, fault->rank), fault->wrong, plural(fault->wrong),
        test->collective->name, fault->size, vf_type_names[test->type], vf_op_names[test->op],
        test->in_place ? "in place" : "out of place", part_names[fault->part]);
    uint64_t iteration = fault->iteration ? test->earlier + fault->iteration : 0;
    if (iteration)
        text_append(&finding.message, ", iteration %" PRIu64, iteration);
    if (test->origin)
        text_append(&finding.message, " (%s)", test->origin);
    if (ranks_affected > 1)
        text_append(&finding.message, "; %zu ranks have wrong data", ranks_affected);
    add_element(&finding.message, job, fault, expected, actual);
    if (fault->known[0])
        text_append(&finding.message, "\n%s", fault->known);
    text_append(&finding.message, "\nto repeat, with the same hosts: %s", repeat);

    if (!fault->known[0])
        name_suspects(&finding, session, fault);
    // clang-format off
    finding.evidence = json_pack("{ss sI ss ss ss ss so ss sI ss ss sI sI so}",
        "collective", test->collective->name,
        "size", (json_int_t)fault->size,
        "type", vf_type_names[test->type],
        "op", vf_op_names[test->op],
        "placement", test->in_place ? "in" : "out",
        "phase", part_names[fault->part],
        "iteration", iteration ? json_integer((json_int_t)iteration) : json_null(),
        "buffer", buffers[fault->tally],
        "offset", (json_int_t)fault->offset,
        "expected", expected,
        "actual", actual,
        "wrong", (json_int_t)fault->wrong,
        "ranks_affected", (json_int_t)ranks_affected,
        "repeat", json_text(repeat));
    // clang-format on
    free(repeat);
    return finding;
}

static struct fault explained_fault(const struct backend *backend, const struct rank_state *state)
{
    struct fault fault = state->fault;
    const char *known = backend->known_fault && fault.tally == TALLY_OUTPUT
                            ? backend->known_fault(&state->layout, (size_t)fault.offset)
                            : NULL;
    snprintf(fault.known, sizeof fault.known, "%s", known ? known : "");
    return fault;
}

static void report_faults(const struct session *session, const struct test_case *test,
                          const struct rank_state *states)
{
    struct fault *mine = NULL;
    size_t count = 0, bytes;
    for (int i = 0; i < session->rank_count; i++)
        if (states[i].fault.wrong > 0)
            APPEND(mine, count, explained_fault(session->backend, &states[i]));
    struct fault *all =
        group_gather_pieces(&session->job.world, mine, count * sizeof *mine, &bytes);
    count = bytes / sizeof *all;
    for (size_t i = 0; i < count && i < FAULTS_REPORTED; i++)
        recorder_finding(session->recorder, describe(session, test, &all[i], count));
    free(all);
    free(mine);
}

void gather_wrong_data(const struct session *session, struct checked_case *cases, size_t count)
{
    double *sums = NEW(double, count);
    for (size_t i = 0; i < count; i++) {
        for (int rank = 0; rank < session->rank_count; rank++)
            cases[i].wrong += cases[i].states[rank].fault.wrong;
        sums[i] = (double)cases[i].wrong;
    }
    heartbeat_advance(session->heartbeat, ACTIVITY_BARRIER, 0);
    group_combine(&session->job.world, COMBINE_SUM, sums, count);
    for (size_t i = 0, reported = 0; i < count; i++) {
        // The counts cross the very fabric that is in doubt; what this process saw stands.
        cases[i].wrong = (uint64_t)fmax(sums[i], (double)cases[i].wrong);
        if (cases[i].wrong && reported++ < CASES_REPORTED)
            report_faults(session, cases[i].test, cases[i].states);
    }
    free(sums);
}
