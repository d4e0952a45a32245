// Proves that the stand-ins are strict: a product that passes under lax ones has shown nothing.
#include <nccl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

enum { RANKS = 3, BYTES = 8192, COUNT = 256 };

#define OK(call) assert_int_equal(call, 0)

static ncclComm_t comms[RANKS];
static cudaStream_t streams[RANKS];
static char *send[RANKS], *recv[RANKS];
static int trace_file;

static int set_up(void **state)
{
    (void)state;
    static const char *const settings[] = {"NCCL_COMM_BLOCKING", "NCCL_HOSTID",
                                           "NCCL_CTA_POLICY",    "NCCL_NCHANNELS_PER_NET_PEER",
                                           "NCCL_P2P_MAX_PEERS", "STANDIN_NCCL_VERSION",
                                           "STANDIN_CHANNELS",   "STANDIN_CHANNEL_MBPS",
                                           "STANDIN_CONNECT_MS"};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        unsetenv(settings[i]);
    for (int r = 0; r < RANKS; r++) {
        OK(cudaSetDevice(r));
        OK(cudaStreamCreateWithFlags(&streams[r], cudaStreamNonBlocking));
        OK(ncclMemAlloc((void **)&send[r], BYTES));
        OK(cudaMalloc((void **)&recv[r], BYTES));
    }
    OK(cudaSetDevice(0));
    OK(ftruncate(trace_file, 0));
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

// How often the trace holds `text`. Empties the trace.
static int take_notes(const char *text)
{
    static char trace[1 << 16];
    ssize_t bytes = pread(trace_file, trace, sizeof trace - 1, 0);
    assert_in_range(bytes, 0, sizeof trace - 2);
    trace[bytes] = '\0';
    OK(ftruncate(trace_file, 0));
    int count = 0;
    for (const char *at = trace; (at = strstr(at, text)); at++)
        count++;
    return count;
}

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

// Replaces `comms` by the first ranks of a communicator that has a host for each rank.
static void init_hosts(int ranks, ncclConfig_t *config)
{
    ncclUniqueId id;
    tear_down(NULL);
    memset(comms, 0, sizeof comms);
    OK(ncclGetUniqueId(&id));
    ncclGroupStart();
    for (int r = 0; r < ranks; r++) {
        ncclComm_t unused;
        setenv("NCCL_HOSTID", (char[]){(char)('a' + r), '\0'}, 1);
        OK(cudaSetDevice(r % RANKS));
        ncclCommInitRankConfig(r < RANKS ? &comms[r] : &unused, ranks, id, r, config);
    }
    OK(ncclGroupEnd());
}

static void expect_channels(const char *version, int ranks, ncclConfig_t *config, int channels)
{
    char note[32];
    snprintf(note, sizeof note, "of %d per_peer %d\n", ranks, channels);
    setenv("STANDIN_NCCL_VERSION", version, 1);
    take_notes("#");
    init_hosts(ranks, config);
    assert_int_equal(take_notes(note), ranks);
}

static void channels_per_peer_shrink_as_ranks_are_added(void **state)
{
    (void)state;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.nChannelsPerNetPeer = 2;
    assert_int_equal(take_notes("of 3 per_peer 16\n"), RANKS); // on one host
    expect_channels("22707", 32, NULL, 2);
    expect_channels("22707", 33, NULL, 1);
    expect_channels("21904", 33, NULL, 2);
    expect_channels("22707", 33, &config, 1);
    expect_channels("22809", 33, &config, 2);
    expect_channels("22907", 32, NULL, 4);
    setenv("NCCL_P2P_MAX_PEERS", "2", 1);
    expect_channels("22907", 33, NULL, 2);
    expect_channels("23007", 33, NULL, 4);
    setenv("NCCL_NCHANNELS_PER_NET_PEER", "5", 1);
    expect_channels("22707", 33, NULL, 8);
}

static void transfer(int from, int to, size_t bytes)
{
    ncclGroupStart();
    ncclSend(send[from], bytes, ncclChar, to, comms[from], streams[from]);
    ncclRecv(recv[to], bytes, ncclChar, from, comms[to], streams[to]);
    OK(ncclGroupEnd());
    OK(cudaStreamSynchronize(streams[to]));
    OK(cudaStreamSynchronize(streams[from]));
}

static void a_transfer_is_no_faster_than_its_channels(void **state)
{
    (void)state;
    setenv("STANDIN_CHANNELS", "2", 1);
    setenv("STANDIN_CHANNEL_MBPS", "1", 1);
    expect_channels("22707", 5, NULL, 1);
    double start = milliseconds();
    transfer(0, 1, 8000);
    assert_true(milliseconds() - start >= 8);
}

static int connects_of_all_reduce(size_t bytes, int calls)
{
    ncclGroupStart();
    for (int i = 0; i < calls; i++)
        all_reduce(bytes, ncclChar, ncclSum);
    OK(ncclGroupEnd());
    return take_notes("# connect");
}

static int connects_of_broadcast(int root)
{
    ncclGroupStart();
    for (int r = 0; r < RANKS; r++)
        ncclBroadcast(send[r], recv[r], 1, ncclChar, root, comms[r], streams[r]);
    OK(ncclGroupEnd());
    return take_notes("# connect");
}

static void each_first_use_connects(void **state)
{
    (void)state;
    setenv("STANDIN_CONNECT_MS", "20", 1);
    transfer(0, 1, 1);
    assert_int_equal(take_notes("# connect"), 2);
    transfer(0, 1, BYTES);
    assert_int_equal(take_notes("# connect"), 0);
    transfer(1, 0, 1);
    assert_int_equal(take_notes("# connect"), 2);

    assert_int_equal(connects_of_all_reduce(0, 1), 0);
    double start = milliseconds();
    assert_int_equal(connects_of_all_reduce(1, 1), RANKS);
    assert_true(milliseconds() - start >= 20);
    assert_int_equal(connects_of_all_reduce(BYTES, 1), 0);
    assert_int_equal(connects_of_all_reduce(BYTES, 2), RANKS); // another protocol
    assert_int_equal(connects_of_all_reduce(BYTES, 8), 0);
    assert_int_equal(connects_of_all_reduce(BYTES, 9), RANKS); // another algorithm
    assert_int_equal(connects_of_broadcast(0), RANKS);
    assert_int_equal(connects_of_broadcast(1), RANKS);
    assert_int_equal(connects_of_broadcast(0), 0);
    init_hosts(RANKS, NULL);
    assert_int_equal(connects_of_broadcast(0), RANKS);
}

// The last rank's send buffer, which a broadcast from 0 never reads, has room for `last_bytes`.
static bool broadcast_passes(size_t last_bytes, bool captured)
{
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    for (int r = 0; captured && r < RANKS; r++)
        cudaStreamBeginCapture(streams[r], cudaStreamCaptureModeRelaxed);
    ncclGroupStart();
    for (int r = 0; r < RANKS; r++)
        ncclBroadcast(send[r] + (r == RANKS - 1 ? BYTES - last_bytes : 0), recv[r], COUNT, ncclChar,
                      0, comms[r], streams[r]);
    ncclGroupEnd();
    for (int r = 0; captured && r < RANKS; r++) {
        cudaSetDevice(r);
        cudaStreamEndCapture(streams[r], &graph);
        cudaGraphInstantiateWithFlags(&ready, graph, 0);
        cudaGraphLaunch(ready, streams[r]);
    }
    bool passes = true;
    for (int r = 0; r < RANKS; r++)
        passes &= cudaStreamSynchronize(streams[r]) == cudaSuccess;
    return passes;
}

static bool refused_for_cover(bool captured)
{
    return !broadcast_passes(COUNT - 1, captured) &&
           strstr(ncclGetLastError(NULL), "cover the call");
}

static int run_short_registered_broadcast(void)
{
    return refused_for_cover(false);
}

static int run_short_captured_broadcast(void)
{
    return broadcast_passes(COUNT, true) && refused_for_cover(true);
}

static void registered_buffers_cover_the_call_on_every_rank(void **state)
{
    (void)state;
    assert_true(broadcast_passes(COUNT - 1, false));
    for (int r = 0; r < RANKS; r++)
        OK(ncclCommRegister(comms[r], send[r], BYTES, &(void *){NULL}));
    assert_true(broadcast_passes(COUNT, false));
    assert_int_equal(WEXITSTATUS(in_child(run_short_registered_broadcast)), 1);
}

static void a_capture_registers_by_itself(void **state)
{
    (void)state;
    assert_int_equal(WEXITSTATUS(in_child(run_short_captured_broadcast)), 1);
}

// Scatters the bytes 1, 2 and 3 in place, and returns the offset at which rank 2 finds its own.
static long offset_after_scatter(int root)
{
    char data[2 * RANKS];
    for (int r = 0; r < RANKS; r++) {
        OK(cudaSetDevice(r));
        OK(cudaMemsetAsync(send[r], 0, BYTES, streams[r]));
    }
    put(root, "\1\2\3", RANKS);
    ncclGroupStart();
    for (int r = 0; r < RANKS; r++)
        ncclScatter(send[r], send[r] + root, 1, ncclChar, root, comms[r], streams[r]);
    OK(ncclGroupEnd());
    for (int r = 0; r < RANKS; r++)
        get(r, send[r], data, sizeof data);
    return (char *)memchr(data, 3, sizeof data) - data;
}

static void init_with_windows(const char *cta_policy)
{
    ncclWindow_t windows[RANKS];
    tear_down(NULL);
    setenv("NCCL_CTA_POLICY", cta_policy, 1);
    OK(ncclCommInitAll(comms, RANKS, NULL));
    ncclGroupStart();
    for (int r = 0; r < RANKS; r++)
        ncclCommWindowRegister(comms[r], send[r], BYTES, &windows[r], NCCL_WIN_COLL_SYMMETRIC);
    OK(ncclGroupEnd());
}

static void copy_engines_write_where_the_sender_says(void **state)
{
    (void)state;
    init_with_windows("0");
    assert_int_equal(offset_after_scatter(0), 0);
    assert_int_equal(offset_after_scatter(1), 1);
    init_with_windows("2");
    assert_int_equal(offset_after_scatter(0), 2);
    assert_int_equal(offset_after_scatter(1), 3);
}

// Of 8001 floats, each of the kernel's two blocks takes 4000.
static bool lone_rank_writes_its_last_float(const char *version, ncclRedOp_t op)
{
    enum { FLOATS = 8001 };
    float *input, *output, last;
    setenv("STANDIN_NCCL_VERSION", version, 1);
    OK(cudaMalloc((void **)&input, FLOATS * sizeof last));
    OK(cudaMalloc((void **)&output, FLOATS * sizeof last));
    OK(cudaMemsetAsync(input, 0, FLOATS * sizeof last, streams[0]));
    OK(ncclAllReduce(input, output, FLOATS, ncclFloat, op, comms[0], streams[0]));
    get(0, (char *)&output[FLOATS - 1], &last, sizeof last);
    return last == 0;
}

static void a_lone_rank_of_some_versions_scales_too_little(void **state)
{
    (void)state;
    init_hosts(1, NULL);
    assert_true(lone_rank_writes_its_last_float("21806", ncclAvg));
    assert_false(lone_rank_writes_its_last_float("21901", ncclAvg));
    assert_false(lone_rank_writes_its_last_float("22903", ncclAvg));
    assert_true(lone_rank_writes_its_last_float("22903", ncclSum));
    assert_true(lone_rank_writes_its_last_float("22907", ncclAvg));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    char trace_path[32];
    trace_file = memfd_create("trace", 0);
    snprintf(trace_path, sizeof trace_path, "/proc/self/fd/%d", trace_file);
    setenv("TEST_TRACE", trace_path, 1);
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
        TEST(channels_per_peer_shrink_as_ranks_are_added),
        TEST(a_transfer_is_no_faster_than_its_channels),
        TEST(each_first_use_connects),
        TEST(registered_buffers_cover_the_call_on_every_rank),
        TEST(a_capture_registers_by_itself),
        TEST(copy_engines_write_where_the_sender_says),
        TEST(a_lone_rank_of_some_versions_scales_too_little),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
