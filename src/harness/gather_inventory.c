#include "harness/gather_inventory.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "job/machine.h"

// Never 0, which stands for a process that does not probe.
static uint64_t fingerprint(const struct inventory *inventory)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < inventory_bytes(inventory); i++)
        hash = hash_add(hash, ((const unsigned char *)inventory)[i]);
    return hash | 1;
}

static size_t first_with(const uint64_t *prints, uint64_t print)
{
    size_t first = 0;
    while (prints[first] != print)
        first++;
    return first;
}

// `storage` holds one inventory for each distinct fingerprint, in the order of the processes.
static struct fleet unpack(const struct job *job, const uint64_t *prints, char *storage)
{
    struct fleet fleet = {.names = NEW(const char *, job->hosts),
                          .hosts = NEW(const struct inventory *, job->hosts),
                          .storage = storage};
    uint64_t *host_prints = NEW(uint64_t, job->hosts);
    for (int i = 0; i < job->world.size; i++) {
        if (!prints[i])
            continue;
        size_t host = fleet.count++;
        host_prints[host] = prints[i];
        size_t twin = first_with(host_prints, prints[i]);
        fleet.names[host] = job->processes[i].host_name;
        fleet.hosts[host] = twin < host ? fleet.hosts[twin] : (struct inventory *)storage;
        storage += twin < host ? 0 : inventory_bytes(fleet.hosts[host]);
    }
    free(host_prints);
    return fleet;
}

// A simulated host has no devices and no limits.
static struct inventory *take_inventory(bool thorough)
{
    if (!machine_is_simulated())
        return probe_inventory("", thorough);
    struct inventory *blank = NEW(struct inventory, 1);
    blank->memlock = blank->shm = UNLIMITED;
    return blank;
}

static struct inventory *probe_own_host(const struct session *session, bool thorough)
{
    pulse_move(session->pulse, ACTIVITY_WORKING, 0);
    struct inventory *mine = session->job.host.index == 0 ? take_inventory(thorough) : NULL;
    pulse_move(session->pulse, ACTIVITY_MEETING, 0);
    return mine;
}

// Only the first of identical hosts sends its inventory. The fleet is empty except in process 0.
static struct fleet gather_fleet(const struct job *job, const struct inventory *mine)
{
    uint64_t print = mine ? fingerprint(mine) : 0;
    uint64_t *prints = group_all_gather(&job->world, &print, sizeof print);
    bool sends = mine && first_with(prints, print) == (size_t)job->world.index;
    size_t total;
    char *storage = group_gather_pieces(&job->world, sends ? (const void *)mine : "",
                                        sends ? inventory_bytes(mine) : 0, &total);
    struct fleet fleet = storage ? unpack(job, prints, storage) : (struct fleet){0};
    free(prints);
    return fleet;
}

void survey_take(struct session *session)
{
    session->own_inventory = probe_own_host(session, false);
    session->fleet = gather_fleet(&session->job, session->own_inventory);
    if (session->recorder && session->options->results_path)
        recorder_describe(session->recorder,
                          json_pack("{so}", "inventory", fleet_to_json(&session->fleet)));
}

struct fleet gather_thorough_inventory(const struct session *session)
{
    session_enter(session, "examining the hosts");
    struct inventory *mine = probe_own_host(session, true);
    struct fleet fleet = gather_fleet(&session->job, mine);
    free(mine);
    return fleet;
}

struct fabric survey_fabric(const struct session *session, int host)
{
    struct fabric fabric = inventory_fabric(session->fleet.hosts[host]);
    if (fabric.nics == 0 && session->options->link_rate > 0)
        return (struct fabric){.gbps = session->options->link_rate, .nics = 1};
    return fabric;
}

double survey_nic_gbps(const struct session *session, int host)
{
    return survey_fabric(session, host).gbps;
}
