// Shared memory with one slot for each channel and ordered pair of ranks. The unique id is the
// path of its creator's anonymous file, so even a killed run leaves nothing behind.
#include "tests/standin/nccl/library.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLOT_BYTES = 256 << 10 };

struct slot {
    atomic_bool full;
    struct header header;
    char data[SLOT_BYTES];
};

struct wires {
    atomic_int ranks;
    atomic_bool taken[MAX_RANKS];
    struct slot slots[];
};

static const char id_prefix[] = "/proc/";

static size_t wires_bytes(int ranks)
{
    return sizeof(struct wires) + sizeof(struct slot) * CHANNEL_COUNT * (size_t)(ranks * ranks);
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    LOCKED;
    int file = memfd_create("nccl-stand-in", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, (off_t)wires_bytes(MAX_RANKS)) != 0)
        return failure(ncclSystemError, "cannot make shared memory: %m");
    *id = (ncclUniqueId){{0}};
    snprintf(id->internal, sizeof id->internal, "%s%d/fd/%d", id_prefix, getpid(), file);
    return ncclSuccess;
}

static ncclResult_t claim_rank(ncclComm_t comm)
{
    int ranks = 0;
    if (!atomic_compare_exchange_strong(&comm->wires->ranks, &ranks, comm->ranks) &&
        ranks != comm->ranks)
        return refuse(ncclInvalidUsage, "rank counts differ: %d and %d", ranks, comm->ranks);
    if (atomic_exchange(&comm->wires->taken[comm->rank], true))
        return refuse(ncclInvalidUsage, "rank %d of this unique id is taken", comm->rank);
    return ncclSuccess;
}

ncclResult_t open_wires(ncclComm_t comm)
{
    const char *path = comm->id.internal;
    if (!memchr(path, '\0', sizeof comm->id) || strncmp(path, id_prefix, strlen(id_prefix)) != 0)
        return refuse(ncclInvalidArgument, "this is no id from ncclGetUniqueId");
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return failure(ncclSystemError, "cannot reach the unique id's creator: %m");
    void *wires = mmap(NULL, wires_bytes(comm->ranks), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (wires == MAP_FAILED)
        return failure(ncclSystemError, "cannot map shared memory");
    comm->wires = wires;
    return claim_rank(comm);
}

void close_wires(ncclComm_t comm)
{
    if (comm->wires)
        munmap(comm->wires, wires_bytes(comm->ranks));
    comm->wires = NULL;
}

static size_t piece_bytes(const struct message *message)
{
    size_t left = message->bytes - message->moved;
    return left < SLOT_BYTES ? left : SLOT_BYTES;
}

// A send ends only when its last piece was taken: nothing may count on buffering.
static void put_piece(struct slot *slot, struct message *message)
{
    const struct operation *operation = message->operation;
    size_t bytes = piece_bytes(message);
    if (message->begun && bytes == 0) {
        message->done = true;
        return;
    }
    slot->header = operation->header;
    memcpy(slot->data, operation->sent + message->offset + message->moved, bytes);
    message->moved += bytes;
    atomic_store(&slot->full, true);
}

static void take_piece(struct slot *slot, struct message *message)
{
    const struct operation *operation = message->operation;
    size_t bytes = piece_bytes(message);
    operation->peers[message->peer] = slot->header;
    memcpy(operation->received + message->offset + message->moved, slot->data, bytes);
    message->moved += bytes;
    message->done = message->moved == message->bytes;
    atomic_store(&slot->full, false);
}

// Whether the peer's channels would still be carrying the next piece.
static bool is_under_way(ncclComm_t comm, struct message *message)
{
    if (comm->peer_bytes_per_second == 0 || !is_peer_transfer(comm, message))
        return false;
    double now = standin_seconds(), bytes = (double)(message->moved + piece_bytes(message));
    if (message->arrived == 0)
        message->arrived = now;
    return now < message->arrived + bytes / comm->peer_bytes_per_second;
}

bool move_message(ncclComm_t comm, struct message *message)
{
    int from = message->outgoing ? comm->rank : message->peer;
    int to = message->outgoing ? message->peer : comm->rank;
    int index = ((int)message->channel * comm->ranks + from) * comm->ranks + to;
    struct slot *slot = &comm->wires->slots[index];
    if (atomic_load(&slot->full) == message->outgoing)
        return false;
    if (!message->outgoing && is_under_way(comm, message))
        return false;
    (message->outgoing ? put_piece : take_piece)(slot, message);
    message->begun = true;
    return true;
}
