// Proves that the stand-ins are strict: a product that passes under lax ones has shown nothing.
#include <nccl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { RANKS = 3, BYTES = 8192, COUNT = 256 };

#define OK(call) assert_int_equal(call, 0)

static ncclComm_t comms[RANKS];
static cudaStream_t streams[RANKS];
static char *send[RANKS], *recv[RANKS];

static int set_up(void **state)
{
    (void)state;
    unsetenv("NCCL_COMM_BLOCKING");
    unsetenv("STANDIN_NCCL_VERSION");
    for (int r = 0; r < RANKS; r++) {
        OK(cudaSetDevice(r));
        OK(cudaStreamCreateWithFlags(&streams[r], cudaStreamNonBlocking));
        OK(ncclMemAlloc((void **)&send[r], BYTES));
        OK(cudaMalloc((void **)&recv[r], BYTES));
    }
    OK(cudaSetDevice(0));
    return ncclCommInitAll(comms, RANKS, NULL);
}

static int tear_down(void **state)
{
    (void)state;
    for (int r = 0; r < RANKS; r++)
        OK(ncclCommAbort(comms[r]));
    return 0;
}

static void put(int rank, const void *data, size_t bytes)
{
    OK(cudaMemcpyAsync(send[rank], data, bytes, cudaMemcpyHostToDevice, streams[rank]));
}

static void get(int rank, const char *from, void *data, size_t bytes)
{
    OK(cudaMemcpyAsync(data, from, bytes, cudaMemcpyDeviceToHost, streams[rank]));
    OK(cudaStreamSynchronize(streams[rank]));
}

static ncclResult_t all_reduce(size_t count, ncclDataType_t type, ncclRedOp_t op)
{
    ncclGroupStart();
    for (int r = 0; r < RANKS; r++)
        ncclAllReduce(send[r], recv[r], count, type, op, comms[r], streams[r]);
    return ncclGroupEnd();
}

// For what ends or spoils a process. Returns the status of wait().
static int in_child(int (*body)(void))
{
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        _exit(body());
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static int read_device_memory(void)
{
    return *(volatile char *)recv[0];
}

static void device_memory_faults_on_the_host(void **state)
{
    (void)state;
    get(0, recv[0], &(char){0}, 1);
    assert_int_equal(WTERMSIG(in_child(read_device_memory)), SIGSEGV);
}

static void work_waits_for_a_drain_and_finds_junk(void **state)
{
    (void)state;
    int seen = 0;
    OK(cudaMemcpyAsync(&seen, recv[0], sizeof seen, cudaMemcpyDeviceToHost, streams[0]));
    assert_int_equal(cudaStreamQuery(streams[0]), cudaErrorNotReady);
    assert_int_equal(seen, 0);
    OK(cudaStreamQuery(streams[0]));
    assert_int_not_equal(seen, 0);
}

static void bad_pointers_and_streams_are_refused(void **state)
{
    (void)state;
    char host[4];
    assert_int_equal(cudaMemsetAsync(recv[0] + 1, 0, BYTES, streams[0]), cudaErrorInvalidValue);
    assert_int_equal(cudaMemsetAsync(recv[1], 0, BYTES, streams[0]), cudaErrorInvalidValue);
    assert_int_equal(cudaFree(send[0]), cudaErrorInvalidValue);
    const struct {
        const void *send;
        size_t count;
        cudaStream_t stream;
    } calls[] = {{host, 1, streams[0]},
                 {send[1], 1, streams[0]},
                 {send[0], BYTES / 4 + 1, streams[0]},
                 {send[0] + 1, 1, streams[0]},
                 {recv[0] + 4, 2, streams[0]},
                 {send[0], 1, streams[1]}};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        assert_int_equal(ncclAllReduce(calls[i].send, recv[0], calls[i].count, ncclFloat, ncclSum,
                                       comms[0], calls[i].stream),
                         ncclInvalidArgument);
}

static void one_thread_must_group_its_ranks(void **state)
{
    (void)state;
    OK(ncclAllReduce(send[0], recv[0], 1, ncclFloat, ncclSum, comms[0], streams[0]));
    assert_int_equal(ncclAllReduce(send[1], recv[1], 1, ncclFloat, ncclSum, comms[1], streams[1]),
                     ncclInvalidUsage);
    assert_int_equal(ncclSend(send[2], 1, ncclFloat, 2, comms[2], streams[2]), ncclInvalidUsage);
}

static int run_unequal_counts(void)
{
    ncclGroupStart();
    for (int r = 0; r < RANKS; r++)
        ncclAllReduce(send[r], recv[r], r ? 2 : 1, ncclFloat, ncclSum, comms[r], streams[r]);
    return ncclGroupEnd() == ncclSuccess && cudaStreamSynchronize(streams[0]) != cudaSuccess;
}

static void unequal_counts_fail(void **state)
{
    (void)state;
    assert_int_equal(WEXITSTATUS(in_child(run_unequal_counts)), 1);
}

static void a_group_keeps_no_order(void **state)
{
    (void)state;
    int sent = 1234, seen = 0;
    put(0, &sent, sizeof sent);
    ncclGroupStart();
    ncclSend(send[0], 1, ncclInt, 1, comms[0], streams[0]);
    ncclRecv(recv[1], 1, ncclInt, 0, comms[1], streams[1]);
    ncclSend(recv[1], 1, ncclInt, 2, comms[1], streams[1]);
    ncclRecv(recv[2], 1, ncclInt, 1, comms[2], streams[2]);
    OK(ncclGroupEnd());
    get(2, recv[2], &seen, sizeof seen);
    assert_int_not_equal(seen, sent);
}

static void a_capture_cannot_wait_or_allocate(void **state)
{
    (void)state;
    cudaGraph_t graph;
    void *buffer;
    assert_int_equal(cudaStreamBeginCapture(NULL, cudaStreamCaptureModeThreadLocal),
                     cudaErrorStreamCaptureUnsupported);
    OK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeThreadLocal));
    assert_int_equal(cudaMalloc(&buffer, 1), cudaErrorStreamCaptureUnsupported);
    assert_int_equal(cudaStreamQuery(streams[0]), cudaErrorStreamCaptureUnsupported);
    assert_int_equal(cudaStreamEndCapture(streams[0], &graph), cudaErrorStreamCaptureInvalidated);
}

static int run_unequal_offsets(void)
{
    ncclGroupStart();
    for (int r = 0; r < RANKS; r++) {
        char *data = send[r] + (r ? 16 : 0);
        ncclAllReduce(data, data, 1, ncclFloat, ncclSum, comms[r], streams[r]);
    }
    return ncclGroupEnd() == ncclSuccess && cudaStreamSynchronize(streams[0]) != cudaSuccess;
}

static void windows_have_rules(void **state)
{
    (void)state;
    ncclWindow_t windows[RANKS];
    int flags = NCCL_WIN_COLL_SYMMETRIC;
    assert_int_equal(ncclCommWindowRegister(comms[0], recv[0], BYTES, windows, flags),
                     ncclInvalidArgument);
    assert_int_equal(ncclCommWindowRegister(comms[0], send[0] + 256, 256, windows, flags),
                     ncclInvalidArgument);
    ncclGroupStart();
    for (int r = 0; r < RANKS; r++)
        ncclCommWindowRegister(comms[r], send[r], BYTES, &windows[r], flags);
    OK(ncclGroupEnd());
    assert_int_equal(WEXITSTATUS(in_child(run_unequal_offsets)), 1);
    assert_int_equal(ncclMemFree(send[0]), ncclUnhandledCudaError);
    assert_int_equal(ncclCommDestroy(comms[0]), ncclInvalidUsage);
}

static void an_operator_has_one_communicator_and_type(void **state)
{
    (void)state;
    ncclRedOp_t op;
    OK(ncclRedOpCreatePreMulSum(&op, &(float){2}, ncclFloat, ncclScalarHostImmediate, comms[0]));
    assert_int_equal(ncclAllReduce(send[0], recv[0], 1, ncclInt, op, comms[0], streams[0]),
                     ncclInvalidArgument);
    assert_int_equal(all_reduce(1, ncclFloat, op), ncclInvalidArgument);
    OK(ncclRedOpDestroy(op, comms[0]));
    assert_int_equal(ncclRedOpDestroy(op, comms[0]), ncclInvalidArgument);
}

static void a_call_in_progress_must_be_polled(void **state)
{
    tear_down(state);
    setenv("NCCL_COMM_BLOCKING", "0", 1);
    assert_int_equal(ncclCommInitAll(comms, RANKS, NULL), ncclInProgress);
    assert_int_equal(all_reduce(1, ncclFloat, ncclSum), ncclInvalidArgument);
    for (int r = 0; r < RANKS; r++)
        for (ncclResult_t result = ncclInProgress; result == ncclInProgress;)
            OK(ncclCommGetAsyncError(comms[r], &result));
    assert_int_equal(all_reduce(1, ncclFloat, ncclSum), ncclInProgress);
}

static void duplicate_gpus_and_newer_calls_are_refused(void **state)
{
    (void)state;
    ncclComm_t pair[2];
    assert_int_equal(ncclCommInitAll(pair, 2, (int[]){1, 1}), ncclInvalidUsage);
    assert_non_null(strstr(ncclGetLastError(NULL), "Duplicate GPU"));
    setenv("STANDIN_NCCL_VERSION", "22700", 1);
    assert_int_equal(ncclAlltoAll(send[0], recv[0], 1, ncclInt, comms[0], streams[0]),
                     ncclInvalidUsage);
}

// In e4m3, (16 + 1) + 1 is 16 and 16 + (1 + 1) is 18.
static void sums_round_at_each_step_in_any_order(void **state)
{
    (void)state;
    enum { ONE = 0x38, SIXTEEN = 0x58, EIGHTEEN = 0x59 };
    unsigned char data[COUNT];
    for (int r = 0; r < RANKS; r++)
        put(r, memset(data, r ? ONE : SIXTEEN, COUNT), COUNT);
    OK(all_reduce(COUNT, ncclFloat8e4m3, ncclSum));
    get(0, recv[0], data, COUNT);
    assert_non_null(memchr(data, SIXTEEN, COUNT));
    assert_non_null(memchr(data, EIGHTEEN, COUNT));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(device_memory_faults_on_the_host),
        TEST(work_waits_for_a_drain_and_finds_junk),
        TEST(bad_pointers_and_streams_are_refused),
        TEST(one_thread_must_group_its_ranks),
        TEST(unequal_counts_fail),
        TEST(a_group_keeps_no_order),
        TEST(a_capture_cannot_wait_or_allocate),
        TEST(windows_have_rules),
        TEST(an_operator_has_one_communicator_and_type),
        TEST(a_call_in_progress_must_be_polled),
        TEST(duplicate_gpus_and_newer_calls_are_refused),
        TEST(sums_round_at_each_step_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
