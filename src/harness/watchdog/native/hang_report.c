// The words of the watchdog's reports.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "harness/watchdog/native/state.h"

#define NO_ONE "The evidence does not single out a rank"

struct termination termination_new(enum code code, enum finding_kind kind, char *text)
{
    struct termination termination = {
        .code = code, .kind = kind, .rank = NOBODY, .host_process = NOBODY};
    snprintf(termination.text, sizeof termination.text, "%s", text);
    free(text);
    return termination;
}

static void name_suspects(struct termination *termination, const struct job *job,
                          const struct hang *hang)
{
    int first = hang->suspects[0];
    for (size_t i = 1; i < hang->count; i++)
        if (job->processes[hang->suspects[i]].host != job->processes[first].host)
            return;
    termination->host_process = first;
    termination->rank = hang->count == 1 ? first * job->ranks_per_process : NOBODY;
}

static char *describe_place(const struct location *where, uint64_t iteration)
{
    char *text = text_format("no progress for %.3g s in ", where->limit);
    if (!where->collective[0]) {
        text_append(&text, "%s", where->phase);
        return text;
    }
    if (where->part[0])
        text_append(&text, "the %s of ", where->part);
    text_append(&text, "%s, %zu bytes, %s", where->collective, where->size, where->phase);
    if (where->part[0] && iteration)
        text_append(&text, ", iteration %" PRIu64, iteration);
    return text;
}

static const char *how_stuck(const struct peer_status *peer)
{
    if (peer->writing)
        return "blocked writing its results. Look at that file system";
    if (peer->stack == STACK_BLOCKED)
        return "held in the kernel. Look at dmesg and the drivers there";
    if (peer->activity == ACTIVITY_WORKING)
        return "stuck in its own work. Look at that host's GPU, memory and dmesg";
    return "stuck in the call, outside the communication library. Attach a debugger there";
}

static const char *how_behind(const struct peer_status *peer)
{
    if (peer->activity == ACTIVITY_DRAINING)
        return "furthest behind: its queued work does not end. Look at its GPU and links";
    return "furthest behind, in a call that does not return. It may itself wait for a lost "
           "message: look at its links, and at its senders'";
}

static void add_cause(char **text, const struct job *job, const struct status_query *query,
                      const struct hang *hang)
{
    const struct peer_status *first = &query->peers[hang->suspects[0]];
    const char *how[] = {
        [HANG_GONE] = "no longer running. Look for a crash or an out-of-memory kill there",
        [HANG_FROZEN] =
            "frozen: the host answers, the process does not. It may be stopped or swapping",
        [HANG_CUT_OFF] = "cut off from the other hosts. Check that host, its links and its switch",
        [HANG_STUCK] = how_stuck(first),
        [HANG_BEHIND] = how_behind(first)};
    char *who = job_name_processes(job, hang->suspects, hang->count);
    if (hang->cause == HANG_SPLIT)
        text_append(text,
                    NO_ONE ": the side with host %s cannot reach %s, and either side may be at "
                           "fault. Check the links between them",
                    job_self(job)->host_name, who);
    else if (hang->cause == HANG_RING)
        text_append(text,
                    NO_ONE ": one of the networks no longer leads from %s to the job's next host. "
                           "Check the switches in between",
                    who);
    else if (hang->cause == HANG_LINK)
        text_append(text,
                    NO_ONE ": host %s cannot reach %s, though both "
                           "reach other hosts. Check the path between them",
                    job_self(job)->host_name, who);
    else if (hang->cause == HANG_UNCLEAR && hang->count == (size_t)job->world.size)
        text_append(text, NO_ONE ": all wait at the same point. "
                                 "Suspect the library or the fabric, and try fewer hosts");
    else if (hang->cause == HANG_UNCLEAR)
        text_append(text, NO_ONE ". Furthest behind: %s", who);
    else
        text_append(text, "%s %s, %s", job->world.size > 1 ? "The others wait for" : "The job is",
                    who, how[hang->cause]);
    const char *stack = query->locations[hang->suspects[0]].stack;
    if (stack[0] &&
        (hang->cause == HANG_STUCK || hang->cause == HANG_BEHIND || hang->cause == HANG_UNCLEAR))
        text_append(text, " (stack: %s)", stack);
    free(who);
}

// Where the suspect is, if it says so, and otherwise the least advanced of those that wait.
static int process_to_locate(const struct job *job, const struct status_query *query,
                             const struct hang *hang)
{
    if (hang->count > 0 && query->peers[hang->suspects[0]].state == PEER_ANSWERS)
        return hang->suspects[0];
    int last = job->world.index;
    for (int i = 0; i < job->world.size; i++)
        if (query->peers[i].state == PEER_ANSWERS &&
            peer_status_compare(&query->peers[i], &query->peers[last]) < 0)
            last = i;
    return last;
}

struct termination describe_hang(const struct job *job, const struct status_query *query,
                                 const struct hang *hang)
{
    int located = process_to_locate(job, query, hang), unknown = 0;
    char *text = describe_place(&query->locations[located], query->peers[located].iteration);
    text_append(&text, ". ");
    if (hang->count > 0)
        add_cause(&text, job, query, hang);
    for (int i = 0; i < job->world.size; i++)
        unknown += query->peers[i].state == PEER_UNKNOWN;
    if (unknown > 0)
        text_append(&text, ". %d of %d processes could not be asked: allow UDP between the hosts",
                    unknown, job->world.size);
    struct termination termination = termination_new(CODE_HANG, FINDING_HANG, text);
    if (hang->count > 0 && hang_names_culprits(hang))
        name_suspects(&termination, job, hang);
    return termination;
}

struct termination describe_early_hang(const struct location *where)
{
    char *text = describe_place(where, 0);
    text_append(&text,
                ". The processes do not know each other yet, so the evidence does not single "
                "out a rank. Check that each one started, and that the hosts reach each other");
    return termination_new(CODE_HANG, FINDING_HANG, text);
}

struct termination describe_lost(const struct job *job, const struct hang *hang)
{
    char *who = job_name_processes(job, hang->suspects, hang->count);
    char *text =
        text_format("%s died first; look for a crash, a kill or lack of memory there", who);
    struct termination termination = termination_new(CODE_PASSED, FINDING_LOST_RANK, text);
    name_suspects(&termination, job, hang);
    free(who);
    return termination;
}
