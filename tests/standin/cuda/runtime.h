// Shared by the files of the CUDA stand-in.
#ifndef TESTS_STANDIN_CUDA_RUNTIME_H
#define TESTS_STANDIN_CUDA_RUNTIME_H

#include "tests/standin/standin.h"

// Both record the thread's last error. `refuse` is for the caller's mistakes, and reports them.
cudaError_t failure(cudaError_t error);
cudaError_t refuse(cudaError_t error, const char *message);

// Fails without a usable GPU, and for good once queued work has failed.
cudaError_t runtime_state(void);
void note_failed_work(void);

#define CHECK(call)                                                                                \
    do {                                                                                           \
        cudaError_t error_ = (call);                                                               \
        if (error_ != cudaSuccess)                                                                 \
            return error_;                                                                         \
    } while (0)

#define ENTER                                                                                      \
    LOCKED;                                                                                        \
    CHECK(runtime_state())

size_t device_total_bytes(void);

struct entry {
    struct work *work;
    struct entry *next;
};

struct queue {
    struct entry *first, *last;
};

void queue_push(struct queue *queue, struct work *work);
void queue_clear(struct queue *queue);
// `bytes` is the size of a struct that starts with a struct work.
void *new_work(size_t bytes, enum progress (*step)(struct work *work));

struct CUstream_st {
    struct handle handle;
    int device;
    bool is_default;
    struct queue queue;
    int works_with_peers;
    bool unqueried; // work was queued since the last query
    cudaGraph_t capture;
};

struct CUgraph_st {
    struct handle handle;
    int device;
    bool relaxed, invalidated;
    struct queue works;
};

// Resolves NULL to the current device's default stream.
cudaError_t find_stream(cudaStream_t *stream);
cudaError_t drain_stream(cudaStream_t stream);
cudaError_t drain_device(int device);
// For calls that a thread must not make while it captures, unless in relaxed mode.
cudaError_t check_not_capturing(void);

#endif
