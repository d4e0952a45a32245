// Strict stand-ins for the CUDA runtime and NCCL, under which the product runs without a GPU.
// Put their folder on LD_LIBRARY_PATH. Misuse, even where the real library would let it pass, is
// an error, and is reported on stderr as "stand-in: ...". Faults and traces: tests/shims/fault.h.
//
//   STANDIN_GPUS=4              before CUDA_VISIBLE_DEVICES (numbers only) is applied
//   STANDIN_MEMORY_MIB=16384    of each GPU, as one process sees it
//   STANDIN_CAPABILITY=90
//   STANDIN_HOST=0              a pretended host, in place of the host's name: each has its own
//                               UUIDs and PCI domain
//   STANDIN_L2_BYTES=0          a memset of this size is noted in the trace as "evict"
//   STANDIN_NO_DRIVER=0
//   STANDIN_NCCL_VERSION        the header's by default; from 21800 up
//   STANDIN_MEETING_SECONDS=60  the wait for other ranks in init and window registration
//
// Below is what the CUDA stand-in offers the NCCL one, and the real NCCL (doc/with-nccl.md).
// All but the first group need the lock.
#ifndef TESTS_STANDIN_STANDIN_H
#define TESTS_STANDIN_STANDIN_H

#include <cuda_runtime_api.h>
#include <stdbool.h>

long standin_setting(const char *name, long fallback);
double standin_seconds(void);
void *standin_zeroed(size_t bytes);
void standin_report(const char *message);
// Of a GPU as NVML counts them, whether CUDA_VISIBLE_DEVICES lists it or not.
int standin_pci_bus(int physical);

// One lock guards both libraries. LOCKED holds it to the end of the scope.
int standin_lock(void);
void standin_unlock(const int *unused);
#define LOCKED const int locked_ __attribute__((cleanup(standin_unlock), unused)) = standin_lock()

// Lets other threads and processes run, without the lock.
void standin_nap(void);

// Handles are never freed, so that any use after their end is caught.
enum handle_kind {
    HANDLE_ENDED,
    HANDLE_STREAM = 0x5741d100,
    HANDLE_EVENT,
    HANDLE_GRAPH,
    HANDLE_GRAPH_EXEC,
    HANDLE_COMM,
    HANDLE_BUFFER,
    HANDLE_WINDOW
};
struct handle {
    enum handle_kind kind;
    struct handle *older;
};
// `bytes` is the size of a struct that starts with a struct handle.
void *standin_new_handle(enum handle_kind kind, size_t bytes);
bool standin_is(const void *handle, enum handle_kind kind);
// The next older live handle of that kind; the newest if `after` is NULL.
void *standin_next(const void *after, enum handle_kind kind);

// NO_DEVICE without a usable GPU.
int standin_current_device(void);
void standin_bus_id(int device, char *text, size_t room);
int standin_capability(void);

enum memory_kind { MEMORY_DEVICE, MEMORY_VIRTUAL /* from ncclMemAlloc */, MEMORY_PINNED };
struct allocation {
    enum memory_kind kind;
    int device;
    char *base;
    size_t bytes;
    int registrations;
    char *pages; // readable and writable only while exposed, unless pinned
    size_t page_bytes;
    struct allocation *next;
};
cudaError_t standin_allocate(enum memory_kind kind, size_t bytes, void **pointer);
cudaError_t standin_free(enum memory_kind kind, void *pointer);
// The allocation that holds the whole range, or NULL.
struct allocation *standin_allocation(const void *pointer, size_t bytes);
// Device memory faults when touched, except that of the one device exposed for its work. Giving up
// the lock exposes NO_DEVICE.
enum { NO_DEVICE = -1 };
void standin_expose(int device);

enum progress { WORK_DONE, WORK_MOVED, WORK_BLOCKED, WORK_FAILED };

// The first member of anything that a stream runs; one reference belongs to whoever made it.
struct work {
    enum progress (*step)(struct work *work); // never waits; a graph repeats it after WORK_DONE
    void (*discard)(struct work *work);       // optional; called before the work is freed
    bool has_peers;                           // other streams may be waiting for it
    int references;
};
void standin_release(struct work *work);
// The stream's device, with NULL standing for the default stream of `device`; or NO_DEVICE.
int standin_stream_device(cudaStream_t stream, int device);
bool standin_is_capturing(cudaStream_t stream, int device);
// Takes over the caller's reference.
cudaError_t standin_enqueue(cudaStream_t stream, int device, struct work *work);
// The graph that the stream is capturing, or NULL.
cudaGraph_t standin_capture(cudaStream_t stream);
// Takes over the caller's reference.
void standin_add_to_graph(cudaGraph_t graph, struct work *work);

#endif
