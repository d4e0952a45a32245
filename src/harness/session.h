// What every measuring command has: a job that passed the launch checks, a back end, and this
// process's ranks with their devices and threads.
#ifndef HARNESS_SESSION_H
#define HARNESS_SESSION_H

#include "backends/registry.h"
#include "harness/command_line_options.h"
#include "harness/thread_pool.h"
#include "harness/watchdog/watchdog.h"
#include "probe/inventories.h"

enum role { ROLE_SEND, ROLE_RECV, ROLE_COUNT };

struct rank {
    int number; // in the whole job
    struct device device;
    struct buffer buffers[ROLE_COUNT];
};

struct session {
    const struct options *options;
    struct watchdog *watchdog;
    struct heartbeat *heartbeat; // the main thread's
    struct recorder *recorder;   // NULL except in process 0
    struct job job;
    uint64_t seed;
    struct inventories inventories;  // the quick inventory of each host; empty except in process 0
    struct inventory *own_inventory; // in each host's first process

    int backend_id; // in the registry
    const struct backend *backend;
    const struct memory *memory;
    struct backend_settings settings;
    struct library library;

    struct rank *ranks;
    int rank_count;
    int device_sharers; // the most ranks of the job on any one GPU of this process
    struct comm *comms; // those that are formed, oldest first
    struct thread_pool *pool;
    struct rank_info *rank_infos; // all ranks of the job; in process 0 only
};

// Starts the watchdog and joins the job. `options` need not have parsed.
struct error *session_start(struct session *session, const struct options *options);
// Opens the output files and compares the processes. Errors are agreed.
struct error *session_check_launch(struct session *session, const char *command);
// For commands that measure: the back end, the devices and the threads. Errors are agreed.
struct error *session_open(struct session *session);
// Reports `error` if there is one, ends the results, leaves the job, and returns the exit code.
enum code session_end(struct session *session, struct error *error);

// Enters a phase of start-up or teardown.
void session_enter(const struct session *session, const char *phase);
// job_agree, which shows the watchdog that this process has done its part.
struct error *session_agree(const struct session *session, struct error *mine);

// For an error that leaves other processes inside their calls, past any agreement: ends the job.
static inline void session_abort_on(const struct session *session, struct error *error)
{
    if (error)
        watchdog_abort(session->watchdog, error);
}

// Process 0 reads its file at `path`, and all get the text, to free: NULL if it has no path. Errors
// are agreed.
struct error *session_read_text(const struct session *session, const char *path, size_t limit,
                                char **text);

// All processes call it, with what is wrong here or NULL. Each text becomes one finding, which
// names the ranks that gave it and goes on with the text.
void session_note(const struct session *session, enum finding_kind kind, const char *text);

// Gathers `rank_infos`, with `colour` as this process's group, and completes the run record.
void session_describe_ranks(struct session *session, int colour);
char *session_banner(const struct session *session);

static inline int session_total_ranks(const struct session *session)
{
    return session->job.world.size * session->job.ranks_per_process;
}

// The steps of session_check_launch and session_open.
struct error *launch_compare(const struct session *session, const char *command);
struct error *launch_compare_libraries(const struct session *session);
void launch_check_cores(const struct session *session);
struct error *backend_choose(struct session *session);
struct error *devices_open(struct session *session);
void describe_launch(const struct session *session, const char *command);

#endif
