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
static struct inventories unpack(const struct job *job, const uint64_t *prints, char *storage)
{
    struct inventories inventories = {.names = NEW(const char *, job->hosts),
                                      .hosts = NEW(const struct inventory *, job->hosts),
                                      .storage = storage};
    uint64_t *host_prints = NEW(uint64_t, job->hosts);
    for (int i = 0; i < job->world.size; i++) {
        if (!prints[i])
            continue;
        size_t host = inventories.count++;
        host_prints[host] = prints[i];
        size_t twin = first_with(host_prints, prints[i]);
        inventories.names[host] = job->processes[i].host_name;
        inventories.hosts[host] =
            twin < host ? inventories.hosts[twin] : (struct inventory *)storage;
        storage += twin < host ? 0 : inventory_bytes(inventories.hosts[host]);
    }
    free(host_prints);
    return inventories;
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
    heartbeat_advance(session->heartbeat, ACTIVITY_WORKING, 0);
    struct inventory *mine = session->job.host.index == 0 ? take_inventory(thorough) : NULL;
    heartbeat_advance(session->heartbeat, ACTIVITY_BARRIER, 0);
    return mine;
}

// Only the first of identical hosts sends its inventory. The result is empty except in process 0.
static struct inventories gather_inventories(const struct job *job, const struct inventory *mine)
{
    uint64_t print = mine ? fingerprint(mine) : 0;
    uint64_t *prints = group_all_gather(&job->world, &print, sizeof print);
    bool sends = mine && first_with(prints, print) == (size_t)job->world.index;
    size_t total;
    char *storage = group_gather_pieces(&job->world, sends ? (const void *)mine : "",
                                        sends ? inventory_bytes(mine) : 0, &total);
    struct inventories inventories =
        storage ? unpack(job, prints, storage) : (struct inventories){0};
    free(prints);
    return inventories;
}

void record_inventory(struct recorder *recorder, struct host_kinds kinds)
{
    struct run_record *run = recorder_lock_run(recorder);
    record_free(&host_kinds_type, &run->inventory);
    run->inventory = kinds;
    recorder_unlock_run(recorder);
}

void gather_quick_inventory(struct session *session)
{
    session->own_inventory = probe_own_host(session, false);
    session->inventories = gather_inventories(&session->job, session->own_inventory);
    if (session->recorder && session->options->results_path)
        record_inventory(session->recorder, inventories_by_kind(&session->inventories));
}

struct inventories gather_thorough_inventory(const struct session *session)
{
    session_enter(session, "examining the hosts");
    struct inventory *mine = probe_own_host(session, true);
    struct inventories inventories = gather_inventories(&session->job, mine);
    free(mine);
    return inventories;
}

struct fabric_nics host_fabric(const struct session *session, int host)
{
    struct fabric_nics fabric = inventory_fabric(session->inventories.hosts[host]);
    if (fabric.nics == 0 && session->options->link_rate > 0)
        return (struct fabric_nics){.gbps = session->options->link_rate, .nics = 1};
    return fabric;
}

double host_nic_gbps(const struct session *session, int host)
{
    return host_fabric(session, host).gbps;
}
