// The one measuring loop.
#include <math.h>
#include <sched.h>

#include "base/clock.h"
#include "harness/measure/worker.h"

// Queues hold about this many operations, so a wait never covers more.
#define DEEPEST_QUEUE 2048

const char *const part_names[] = {"warm-up", "timed loop", "check run"};

#define EACH_DEVICE(worker, device)                                                                \
    for (struct endpoint *endpoint_ = (worker)->endpoints.each;                                    \
         endpoint_ < (worker)->endpoints.each + (worker)->endpoints.count &&                       \
         ((device) = endpoint_->device);                                                           \
         endpoint_++)

typedef struct error *launcher(const struct endpoints *endpoints, size_t slot);

static struct error *launch_nothing(const struct endpoints *endpoints, size_t slot)
{
    (void)endpoints, (void)slot;
    return NULL;
}

static launcher *launcher_of(const struct worker *worker)
{
    return worker->test->idle ? launch_nothing : worker->session->backend->launch;
}

static double allowance(const struct worker *worker, uint64_t operations)
{
    double connecting = worker->may_connect ? setup_limit(worker->comm->ranks) : 0;
    return connecting + transfer_allowance(&worker->rate, worker->size) * (double)operations;
}

static void barrier(struct worker *worker)
{
    thread_pool_barrier(worker->session->pool, worker->thread, &worker->session->job.world);
}

struct error *endpoints_wait(const struct backend *backend, const struct endpoints *endpoints)
{
    for (bool idle = !backend->poll; !idle;) {
        TRY(backend->poll(endpoints, &idle));
        if (!idle)
            sched_yield();
    }
    return NULL;
}

static struct error *drain(struct worker *worker, uint64_t operations)
{
    if (worker->session->backend->poll)
        heartbeat_advance(worker->heartbeat, ACTIVITY_DRAINING, allowance(worker, operations));
    return worker->test->idle ? NULL : endpoints_wait(worker->session->backend, &worker->endpoints);
}

struct error *worker_synchronize(struct worker *worker)
{
    struct device *device;
    EACH_DEVICE (worker, device)
        TRY(device->memory->finish(device));
    barrier(worker);
    return NULL;
}

// The default case has a loop of its own, with nothing in it but the operations.
static struct error *issue_plainly(struct worker *worker, const struct op_loop *loop)
{
    launcher *launch = launcher_of(worker);
    const struct endpoints *endpoints = &worker->endpoints;
    struct heartbeat *heartbeat = worker->heartbeat;
    size_t slots = loop->slots, slot = 0;
    for (uint64_t i = loop->first, end = i + loop->iterations; i < end;) {
        heartbeat_iteration(heartbeat, ++i);
        TRY(launch(endpoints, slot));
        slot = slot + 1 == slots ? 0 : slot + 1;
    }
    return NULL;
}

static bool waits_for_each(enum blocking blocking)
{
    return blocking == BLOCKING_BARRIER || blocking == BLOCKING_WAIT;
}

uint64_t worker_fused_calls(const struct worker *worker)
{
    const struct session *session = worker->session;
    bool fuses = session->backend->begin_batch &&
                 !waits_for_each((enum blocking)session->options->loop.blocking);
    return fuses ? worker->test->batch : 1;
}

static struct error *issue_iteration(struct worker *worker, const struct op_loop *loop,
                                     enum blocking blocking, size_t *slot)
{
    const struct backend *backend = worker->session->backend;
    bool waits = waits_for_each(blocking);
    bool grouped = loop->batch > 1 && worker_fused_calls(worker) > 1 && !worker->test->idle;
    if (grouped)
        TRY(backend->begin_batch(&worker->endpoints));
    for (uint64_t i = 0; i < loop->batch; i++) {
        heartbeat_advance(worker->heartbeat, ACTIVITY_CALLING,
                          allowance(worker, grouped ? loop->batch : 1));
        TRY(launcher_of(worker)(&worker->endpoints, *slot));
        *slot = *slot + 1 == loop->slots ? 0 : *slot + 1;
        if (waits)
            TRY(drain(worker, 1));
        if (blocking == BLOCKING_BARRIER)
            barrier(worker);
    }
    return grouped ? backend->end_batch(&worker->endpoints) : NULL;
}

static struct error *mark(struct worker *worker, size_t index)
{
    struct device *device;
    EACH_DEVICE (worker, device)
        TRY(device->memory->mark(device, index));
    return NULL;
}

static enum blocking blocking_of(const struct worker *worker, const struct op_loop *loop)
{
    return loop->part == PART_TIMED ? (enum blocking)worker->session->options->loop.blocking
                                    : BLOCKING_OFF;
}

static bool is_sampled(const struct worker *worker, const struct op_loop *loop)
{
    return worker->samples && loop->part == PART_TIMED;
}

// An iteration ends at the next one's mark, unless a barrier lies between them.
static size_t marks_per_iteration(const struct worker *worker, const struct op_loop *loop)
{
    return blocking_of(worker, loop) == BLOCKING_ITERATION ? 2 : 1;
}

// `untimed` grows by the seconds spent in barriers that do not count.
static struct error *issue(struct worker *worker, const struct op_loop *loop, double *untimed)
{
    enum blocking blocking = blocking_of(worker, loop);
    bool sampled = is_sampled(worker, loop);
    if (loop->batch == 1 && blocking == BLOCKING_OFF && !sampled)
        return issue_plainly(worker, loop);
    size_t slot = 0, marks = marks_per_iteration(worker, loop);
    for (uint64_t i = 0; i < loop->iterations; i++) {
        heartbeat_iteration(worker->heartbeat, loop->first + i + 1);
        if (sampled && (i == 0 || marks == 2))
            TRY(mark(worker, i * marks));
        TRY(issue_iteration(worker, loop, blocking, &slot));
        if (sampled && !worker->session->backend->needs_gpu) // its work is in no stream
            TRY(drain(worker, loop->batch));
        if (sampled)
            TRY(mark(worker, i * marks + 1));
        if (blocking == BLOCKING_ITERATION) {
            TRY(drain(worker, loop->batch));
            double start = clock_now();
            barrier(worker);
            *untimed += clock_now() - start;
        }
    }
    return NULL;
}

struct error *loop_capture(struct worker *worker, const struct op_loop *loop)
{
    struct device *device;
    double untimed = 0;
    worker->heartbeat->part = part_names[loop->part];
    if (is_sampled(worker, loop))
        EACH_DEVICE (worker, device)
            TRY(device->memory->reserve_marks(
                device, loop->iterations * marks_per_iteration(worker, loop) + 1));
    if (!loop->graph_launches)
        return NULL;
    worker->may_connect = true;
    heartbeat_advance(worker->heartbeat, ACTIVITY_CALLING, allowance(worker, 0));
    EACH_DEVICE (worker, device)
        TRY(device->memory->begin_capture(device));
    TRY(issue(worker, loop, &untimed));
    EACH_DEVICE (worker, device)
        TRY(device->memory->end_capture(device));
    return NULL;
}

void loop_release(struct worker *worker, const struct op_loop *loop)
{
    struct device *device;
    if (loop->graph_launches)
        EACH_DEVICE (worker, device)
            device->memory->drop_graph(device);
}

static struct error *launch_graphs(struct worker *worker, const struct op_loop *loop)
{
    struct device *device;
    for (uint64_t i = 0; i < loop->graph_launches; i++) {
        heartbeat_iteration(worker->heartbeat, loop->first + i + 1);
        EACH_DEVICE (worker, device)
            TRY(device->memory->launch_graph(device));
    }
    return NULL;
}

static struct error *read_samples(struct worker *worker, const struct op_loop *loop)
{
    size_t marks = marks_per_iteration(worker, loop);
    struct device *device;
    for (uint64_t i = 0; i < loop->iterations; i++) {
        double *sample = &worker->samples[loop->first + i], seconds;
        EACH_DEVICE (worker, device) {
            TRY(device->memory->between_marks(device, i * marks, i * marks + 1, &seconds));
            *sample = fmax(*sample, seconds / (double)loop->batch);
        }
    }
    return NULL;
}

// Ranks meet afterwards, so that no rank's verification competes with another's timed operations.
struct error *loop_run(struct worker *worker, const struct op_loop *loop)
{
    uint64_t operations = loop->iterations * loop->batch;
    uint64_t queued = min_size(operations, DEEPEST_QUEUE);
    if (loop->graph_launches)
        queued = operations = multiply_sizes(operations, loop->graph_launches);
    double untimed = 0;
    worker->may_connect = worker->is_first_use && loop->first == 0 &&
                          (loop->part != PART_TIMED || worker->test->skips_warm_up);
    heartbeat_advance(worker->heartbeat, ACTIVITY_CALLING,
                      allowance(worker, loop->graph_launches ? queued : 1));

    double start = clock_now();
    TRY(loop->graph_launches ? launch_graphs(worker, loop) : issue(worker, loop, &untimed));
    double issued = clock_now();
    TRY(drain(worker, queued));
    double end = worker->session->backend->poll ? clock_now() : issued;

    barrier(worker);
    rate_estimate_update(&worker->rate, worker->size, (end - start - untimed) / (double)operations);
    worker->ops += operations;
    if (loop->part != PART_TIMED)
        return NULL;
    if (worker->loop_seconds)
        worker->loop_seconds[loop->first] = (end - start) / (double)operations;
    worker->timed_ops += operations;
    worker->seconds += end - start - untimed;
    worker->issue_seconds += issued - start - untimed;
    return is_sampled(worker, loop) ? read_samples(worker, loop) : NULL;
}
