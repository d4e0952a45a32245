#include "job/job.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/units.h"
#include "job/machine.h"
#include "job/world.h"

struct process process_self(void)
{
    struct process self;
    memset(&self, 0, sizeof self);
    machine_name(self.host_name, sizeof self.host_name);
    self.pid = getpid();
    char boot[64];
    file_peek(boot, sizeof boot, "/proc/sys/kernel/random/boot_id");
    self.host_key = hash_text(hash_text(0, boot), self.host_name);
    struct stat space = {0};
    stat("/proc/self/ns/pid", &space);
    self.pid_key = hash_add(hash_text(0, boot), space.st_ino);
    return self;
}

struct keyed {
    uint64_t key;
    int index;
};

static int compare_keyed(const void *left, const void *right)
{
    const struct keyed *a = left, *b = right;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : a->index - b->index;
}

// For each key, the index of the first that equals it.
static int *first_alike(const uint64_t *keys, int count)
{
    struct keyed *sorted = NEW(struct keyed, count);
    for (int i = 0; i < count; i++)
        sorted[i] = (struct keyed){keys[i], i};
    qsort(sorted, (size_t)count, sizeof *sorted, compare_keyed);
    int *first = NEW(int, count);
    for (int i = 0, start = 0; i < count; i++) {
        start = sorted[i].key == sorted[start].key ? start : i;
        first[sorted[i].index] = sorted[start].index;
    }
    free(sorted);
    return first;
}

static uint64_t short_name_key(struct process process)
{
    process.host_name[strcspn(process.host_name, ".")] = '\0';
    return hash_text(0, process.host_name);
}

static void number_hosts(struct job *job)
{
    int count = job->world.size;
    uint64_t *keys = NEW(uint64_t, count);
    for (int i = 0; i < count; i++)
        keys[i] = job->processes[i].host_key;
    int *first_of_host = first_alike(keys, count);
    for (int i = 0; i < count; i++)
        keys[i] = short_name_key(job->processes[i]);
    int *first_of_name = first_alike(keys, count);
    bool short_names_do = memcmp(first_of_host, first_of_name, (size_t)count * sizeof(int)) == 0;

    int *population = NEW(int, count);
    for (int i = 0; i < count; i++) {
        struct process *process = &job->processes[i];
        int first = first_of_host[i];
        process->host = first == i ? job->hosts++ : job->processes[first].host;
        process->local_index = population[process->host]++;
        if (short_names_do)
            process->host_name[strcspn(process->host_name, ".")] = '\0';
    }
    free(population);
    free(first_of_name);
    free(first_of_host);
    free(keys);
}

void job_start(struct job *job, const struct launcher *launcher)
{
    *job = (struct job){.launcher = *launcher, .ranks_per_process = 1};
    job->world = world_join(launcher);
    world_library(job->library, sizeof job->library);
    struct process self = process_self();
    job->processes = group_all_gather(&job->world, &self, sizeof self);
    number_hosts(job);
    job->host = group_split(&job->world, job_self(job)->host);
}

void job_leave(struct job *job)
{
    group_free(&job->host);
    world_leave(&job->world);
}

void job_free(struct job *job)
{
    free(job->processes);
}

const char *job_host_of_rank(const struct job *job, int rank)
{
    return job->processes[rank / job->ranks_per_process].host_name;
}

struct names {
    char *ranks, *hosts;
    bool one_host;
};

static struct names names_of(const struct job *job, const int *processes, size_t count,
                             size_t limit)
{
    size_t each = (size_t)job->ranks_per_process;
    int *ranks = allocate(count * each, sizeof *ranks);
    const char **hosts = NEW(const char *, count);
    struct names names = {.one_host = true};
    for (size_t i = 0; i < count; i++) {
        hosts[i] = job->processes[processes[i]].host_name;
        names.one_host &= strcmp(hosts[i], hosts[0]) == 0;
        for (size_t k = 0; k < each; k++)
            ranks[i * each + k] = processes[i] * (int)each + (int)k;
    }
    names.ranks = number_ranges(ranks, count * each, limit);
    names.hosts = host_ranges(hosts, count, limit);
    free(hosts);
    free(ranks);
    return names;
}

char *job_name_processes(const struct job *job, const int *processes, size_t count)
{
    enum { RANGES_SHOWN = 8 };
    struct names names = names_of(job, processes, count, RANGES_SHOWN);
    char *text =
        text_format("rank%s %s (host%s %s)", plural(count * (size_t)job->ranks_per_process),
                    names.ranks, names.one_host ? "" : "s", names.hosts);
    free(names.hosts);
    free(names.ranks);
    return text;
}

void finding_name_processes(struct finding *finding, const struct job *job, const int *processes,
                            size_t count)
{
    struct names names = names_of(job, processes, count, 0);
    if (count == 1)
        finding->rank = processes[0] * job->ranks_per_process;
    if (names.one_host)
        finding->host = job->processes[processes[0]].host_name;
    if (!finding->evidence)
        finding->evidence = json_object();
    json_object_set_new(finding->evidence, "ranks", json_text(names.ranks));
    json_object_set_new(finding->evidence, "hosts", json_text(names.hosts));
    free(names.hosts);
    free(names.ranks);
}
