// The one measuring loop.
#include <math.h>
#include <sched.h>

#include "base/clock.h"
#include "harness/measure/worker.h"

// Queues hold about this many operations, so a wait never covers more.
#define DEEPEST_QUEUE 2048

const char *const part_names[] = {"warm-up", "timed loop", "check run"};

#define EACH_DEVICE(worker, device)                                                                \
    for (struct endpoint *endpoint_ = (worker)->lane.endpoints;                                    \
         endpoint_ < (worker)->lane.endpoints + (worker)->lane.count &&                            \
         ((device) = endpoint_->device);                                                           \
         endpoint_++)

typedef struct error *launcher(const struct lane *lane, size_t slot);

static struct error *launch_nothing(const struct lane *lane, size_t slot)
{
    (void)lane, (void)slot;
    return NULL;
}

static launcher *launcher_of(const struct worker *worker)
{
    return worker->step->idle ? launch_nothing : worker->session->backend->launch;
}

static double allowance(const struct worker *worker, uint64_t operations)
{
    double connecting = worker->may_connect ? setup_limit(worker->team->ranks) : 0;
    return connecting + pace_allowance(&worker->pace, worker->size) * (double)operations;
}

static void meet(struct worker *worker)
{
    crew_meet(worker->session->crew, worker->thread, &worker->session->job.world);
}

struct error *lane_wait(const struct backend *backend, const struct lane *lane)
{
    for (bool idle = !backend->poll; !idle;) {
        TRY(backend->poll(lane, &idle));
        if (!idle)
            sched_yield();
    }
    return NULL;
}

static struct error *drain(struct worker *worker, uint64_t operations)
{
    if (worker->session->backend->poll)
        pulse_move(worker->pulse, ACTIVITY_DRAINING, allowance(worker, operations));
    return worker->step->idle ? NULL : lane_wait(worker->session->backend, &worker->lane);
}

struct error *worker_settle(struct worker *worker)
{
    struct device *device;
    EACH_DEVICE (worker, device)
        TRY(device->memory->finish(device));
    meet(worker);
    return NULL;
}

// The default case has a loop of its own, with nothing in it but the operations.
static struct error *issue_plainly(struct worker *worker, const struct burst *burst)
{
    launcher *launch = launcher_of(worker);
    const struct lane *lane = &worker->lane;
    struct pulse *pulse = worker->pulse;
    size_t slots = burst->slots, slot = 0;
    for (uint64_t i = burst->first, end = i + burst->iterations; i < end;) {
        pulse_count(pulse, ++i);
        TRY(launch(lane, slot));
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
                 !waits_for_each((enum blocking)session->options->sweep.blocking);
    return fuses ? worker->step->batch : 1;
}

static struct error *issue_iteration(struct worker *worker, const struct burst *burst,
                                     enum blocking blocking, size_t *slot)
{
    const struct backend *backend = worker->session->backend;
    bool waits = waits_for_each(blocking);
    bool grouped = burst->batch > 1 && worker_fused_calls(worker) > 1 && !worker->step->idle;
    if (grouped)
        TRY(backend->begin_batch(&worker->lane));
    for (uint64_t i = 0; i < burst->batch; i++) {
        pulse_move(worker->pulse, ACTIVITY_CALLING, allowance(worker, grouped ? burst->batch : 1));
        TRY(launcher_of(worker)(&worker->lane, *slot));
        *slot = *slot + 1 == burst->slots ? 0 : *slot + 1;
        if (waits)
            TRY(drain(worker, 1));
        if (blocking == BLOCKING_BARRIER)
            meet(worker);
    }
    return grouped ? backend->end_batch(&worker->lane) : NULL;
}

static struct error *mark(struct worker *worker, size_t index)
{
    struct device *device;
    EACH_DEVICE (worker, device)
        TRY(device->memory->mark(device, index));
    return NULL;
}

static enum blocking blocking_of(const struct worker *worker, const struct burst *burst)
{
    return burst->part == PART_TIMED ? (enum blocking)worker->session->options->sweep.blocking
                                     : BLOCKING_OFF;
}

static bool is_sampled(const struct worker *worker, const struct burst *burst)
{
    return worker->samples && burst->part == PART_TIMED;
}

// An iteration ends at the next one's mark, unless a barrier lies between them.
static size_t marks_per_iteration(const struct worker *worker, const struct burst *burst)
{
    return blocking_of(worker, burst) == BLOCKING_ITERATION ? 2 : 1;
}

// `untimed` grows by the seconds spent in barriers that do not count.
static struct error *issue(struct worker *worker, const struct burst *burst, double *untimed)
{
    enum blocking blocking = blocking_of(worker, burst);
    bool sampled = is_sampled(worker, burst);
    if (burst->batch == 1 && blocking == BLOCKING_OFF && !sampled)
        return issue_plainly(worker, burst);
    size_t slot = 0, marks = marks_per_iteration(worker, burst);
    for (uint64_t i = 0; i < burst->iterations; i++) {
        pulse_count(worker->pulse, burst->first + i + 1);
        if (sampled && (i == 0 || marks == 2))
            TRY(mark(worker, i * marks));
        TRY(issue_iteration(worker, burst, blocking, &slot));
        if (sampled && !worker->session->backend->needs_gpu) // its work is in no stream
            TRY(drain(worker, burst->batch));
        if (sampled)
            TRY(mark(worker, i * marks + 1));
        if (blocking == BLOCKING_ITERATION) {
            TRY(drain(worker, burst->batch));
            double start = clock_now();
            meet(worker);
            *untimed += clock_now() - start;
        }
    }
    return NULL;
}

struct error *burst_capture(struct worker *worker, const struct burst *burst)
{
    struct device *device;
    double untimed = 0;
    worker->pulse->part = part_names[burst->part];
    if (is_sampled(worker, burst))
        EACH_DEVICE (worker, device)
            TRY(device->memory->reserve_marks(
                device, burst->iterations * marks_per_iteration(worker, burst) + 1));
    if (!burst->graph_launches)
        return NULL;
    worker->may_connect = true;
    pulse_move(worker->pulse, ACTIVITY_CALLING, allowance(worker, 0));
    EACH_DEVICE (worker, device)
        TRY(device->memory->begin_capture(device));
    TRY(issue(worker, burst, &untimed));
    EACH_DEVICE (worker, device)
        TRY(device->memory->end_capture(device));
    return NULL;
}

void burst_release(struct worker *worker, const struct burst *burst)
{
    struct device *device;
    if (burst->graph_launches)
        EACH_DEVICE (worker, device)
            device->memory->drop_graph(device);
}

static struct error *launch_graphs(struct worker *worker, const struct burst *burst)
{
    struct device *device;
    for (uint64_t i = 0; i < burst->graph_launches; i++) {
        pulse_count(worker->pulse, burst->first + i + 1);
        EACH_DEVICE (worker, device)
            TRY(device->memory->launch_graph(device));
    }
    return NULL;
}

static struct error *read_samples(struct worker *worker, const struct burst *burst)
{
    size_t marks = marks_per_iteration(worker, burst);
    struct device *device;
    for (uint64_t i = 0; i < burst->iterations; i++) {
        double *sample = &worker->samples[burst->first + i], seconds;
        EACH_DEVICE (worker, device) {
            TRY(device->memory->between_marks(device, i * marks, i * marks + 1, &seconds));
            *sample = fmax(*sample, seconds / (double)burst->batch);
        }
    }
    return NULL;
}

// Ranks meet afterwards, so that no rank's verification competes with another's timed operations.
struct error *burst_run(struct worker *worker, const struct burst *burst)
{
    uint64_t operations = burst->iterations * burst->batch;
    uint64_t queued = min_size(operations, DEEPEST_QUEUE);
    if (burst->graph_launches)
        queued = operations = multiply_sizes(operations, burst->graph_launches);
    double untimed = 0;
    worker->may_connect = worker->is_first_use && burst->first == 0 &&
                          (burst->part != PART_TIMED || worker->step->skips_warm_up);
    pulse_move(worker->pulse, ACTIVITY_CALLING,
               allowance(worker, burst->graph_launches ? queued : 1));

    double start = clock_now();
    TRY(burst->graph_launches ? launch_graphs(worker, burst) : issue(worker, burst, &untimed));
    double issued = clock_now();
    TRY(drain(worker, queued));
    double end = worker->session->backend->poll ? clock_now() : issued;

    meet(worker);
    pace_learn(&worker->pace, worker->size, (end - start - untimed) / (double)operations);
    worker->ops += operations;
    if (burst->part != PART_TIMED)
        return NULL;
    if (worker->burst_seconds)
        worker->burst_seconds[burst->first] = (end - start) / (double)operations;
    worker->timed_ops += operations;
    worker->seconds += end - start - untimed;
    worker->issue_seconds += issued - start - untimed;
    return is_sampled(worker, burst) ? read_samples(worker, burst) : NULL;
}
