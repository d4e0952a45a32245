// The job's processes and hosts, as every process knows them.
#ifndef JOB_JOB_H
#define JOB_JOB_H

#include "base/error.h"
#include "job/group.h"
#include "job/launcher.h"
#include "records/records.h"

struct process {
    char host_name[68]; // cut at the first dot, unless that would make two hosts alike
    int pid;
    uint64_t host_key; // tells hosts apart
    uint64_t pid_key;  // equal where two processes see each other's ids
    int host;          // hosts count from 0, in the order of their first processes
    int local_index;   // among its host's processes
};

struct job {
    struct launcher launcher;
    struct group world;
    struct group host; // this host's processes
    char library[128]; // the MPI that carries control traffic, or ""
    struct process *processes;
    int hosts;
    int ranks_per_process; // process p holds the ranks from p times this on
};

struct process process_self(void);

void job_start(struct job *job, const struct launcher *launcher);
// Ends the use of the world; the rest of `job` stays valid until job_free.
void job_leave(struct job *job);
void job_free(struct job *job);

static inline bool job_is_first(const struct job *job)
{
    return job->world.index == 0;
}

static inline const struct process *job_self(const struct job *job)
{
    return &job->processes[job->world.index];
}

const char *job_host_of_rank(const struct job *job, int rank);

// "rank 3 (host gpu01)" or "ranks 0-15 (hosts gpu[01-02])", from ascending processes. Free it.
char *job_name_processes(const struct job *job, const int *processes, size_t count);

// Sets the finding's rank and host where the processes have only one, and lists both as evidence.
void finding_name_processes(struct finding *finding, const struct job *job, const int *processes,
                            size_t count);

// All processes call it with their error or NULL. If any has one, all get an agreed error, whose
// message in process 0 says who failed and why.
struct error *job_agree(const struct job *job, struct error *mine);

#endif
