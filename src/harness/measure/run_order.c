// Which operations a step makes, and which of them are verified.
#include "harness/measure/worker.h"

// Keeps the check runs' data apart from the timed loop's, however long that is.
#define FIRST_CHECK_DATA ((uint64_t)1 << 62)

static bool is_checked(const struct worker *worker)
{
    const struct session *session = worker->session;
    enum primitive primitive = worker->step->collective->primitive;
    return session->options->sweep.checks > 0 &&
           !(worker->step->in_place && session->backend->in_place(primitive) == IN_PLACE_UNDEFINED);
}

// A library picks its algorithm for all the calls that it gets as one, so a warm-up must make as
// many, or the timed loop would connect.
static struct burst untimed_burst(const struct worker *worker, uint64_t iterations)
{
    uint64_t batch = worker_fused_calls(worker);
    return (struct burst){.part = PART_WARM_UP,
                          .iterations = iterations,
                          .batch = batch,
                          .slots = min_size(worker->slots, batch)};
}

static struct error *run_once(struct worker *worker, const struct burst *burst)
{
    TRY(burst_capture(worker, burst));
    TRY(worker_settle(worker));
    TRY(burst_run(worker, burst));
    burst_release(worker, burst);
    return NULL;
}

// Runs one iteration `count` times, each on fresh data and each verified.
static struct error *run_verified(struct worker *worker, struct burst burst, uint64_t count)
{
    burst.iterations = 1;
    burst.slots = burst.batch;
    TRY(burst_capture(worker, &burst));
    for (; burst.first < count; burst.first++, burst.data += burst.batch) {
        pulse_count(worker->pulse, burst.first + 1);
        burst.has_next = burst.first + 1 < count;
        TRY(verify_arm(worker, &burst));
        TRY(worker_settle(worker));
        TRY(burst_run(worker, &burst));
        TRY(verify_check(worker, &burst, false));
        if (worker->attendance && burst.part == PART_TIMED)
            worker->presences[burst.first] = attendance_mark(worker->attendance);
    }
    burst_release(worker, &burst);
    return NULL;
}

static struct error *run_watching_cpu(struct worker *worker, struct burst burst, uint64_t count)
{
    struct cpu_usage before = cpu_usage_now();
    TRY(run_verified(worker, burst, count));
    worker->preempted = cpu_was_shared(&before);
    return NULL;
}

static struct error *verify_all(struct worker *worker)
{
    const struct table_settings *sweep = &worker->session->options->sweep;
    uint64_t warm_ups = worker->step->skips_warm_up ? 0 : max_size((size_t)sweep->warm_ups, 1);
    struct burst untimed = untimed_burst(worker, 1);
    TRY(run_verified(worker, untimed, warm_ups));
    struct burst timed = {.part = PART_TIMED,
                          .batch = worker->step->batch,
                          .graph_launches = sweep->graph_launches > 0,
                          .data = warm_ups * untimed.batch};
    uint64_t count = worker->step->iterations * max_size((size_t)sweep->graph_launches, 1);
    return worker->watches_cpu ? run_watching_cpu(worker, timed, count)
                               : run_verified(worker, timed, count);
}

// Filling all slots leaves them in the cache, where nccl-tests' loop finds only some.
static struct error *flush_caches(struct worker *worker)
{
    for (int i = 0; i < worker->lane.count; i++) {
        struct device *device = worker->lane.endpoints[i].device;
        if (device->memory->flush_cache)
            TRY(device->memory->flush_cache(device));
    }
    return NULL;
}

// The untimed operation leaves a right answer behind, which must not vouch for the timed ones. In
// place, each operation feeds on the one before, and only the guards can be judged.
static struct error *verify_after(struct worker *worker)
{
    const struct table_settings *sweep = &worker->session->options->sweep;
    bool checked = is_checked(worker), in_place = worker->step->in_place;
    struct burst untimed = untimed_burst(worker, 1);
    struct burst timed = {.part = PART_TIMED,
                          .iterations = worker->step->iterations,
                          .batch = worker->step->batch,
                          .graph_launches = (uint64_t)sweep->graph_launches};
    timed.slots = min_size(worker->slots, timed.iterations * timed.batch);
    if (checked)
        TRY(verify_arm(worker, &timed));
    TRY(run_once(worker, &untimed));
    if (checked && !in_place)
        TRY(verify_poison(worker, &timed));
    if (checked && !in_place && timed.slots > 1)
        TRY(flush_caches(worker));
    TRY(run_once(worker, &timed));
    if (!checked)
        return NULL;
    // Operations that run as one and share an output may keep partial results in it.
    bool collided = timed.slots < timed.batch && worker->session->backend->begin_batch;
    TRY(verify_check(worker, &timed, in_place || collided));
    struct burst check = {.part = PART_CHECK,
                          .batch = 1,
                          .graph_launches = sweep->graph_launches > 0,
                          .data = FIRST_CHECK_DATA};
    return run_verified(worker, check, (uint64_t)sweep->checks);
}

struct error *worker_measure(struct worker *worker, void *unused)
{
    (void)unused;
    bool all = worker->session->options->verify == VERIFY_ALL && is_checked(worker);
    return all ? verify_all(worker) : verify_after(worker);
}

struct error *worker_warm_up(struct worker *worker, void *unused)
{
    (void)unused;
    struct burst burst = untimed_burst(worker, worker->step->iterations);
    if (worker->session->options->verify == VERIFY_ALL && is_checked(worker))
        return run_verified(worker, burst, burst.iterations);
    return run_once(worker, &burst);
}
