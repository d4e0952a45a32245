// Which operations a test case makes, and which of them are verified.
#include "harness/measure/worker.h"

// Keeps the check runs' data apart from the timed loop's, however long that is.
#define FIRST_CHECK_DATA ((uint64_t)1 << 62)

static bool is_checked(const struct worker *worker)
{
    const struct session *session = worker->session;
    enum primitive primitive = worker->test->collective->primitive;
    return (session->options->verify == VERIFY_ALL || session->options->loop.checks > 0) &&
           !(worker->test->in_place && session->backend->in_place(primitive) == IN_PLACE_UNDEFINED);
}

// A library picks its algorithm for all the calls that it gets as one, so a warm-up must make as
// many, or the timed loop would connect.
static struct op_loop untimed_loop(const struct worker *worker, uint64_t iterations)
{
    uint64_t batch = worker_fused_calls(worker);
    return (struct op_loop){.part = PART_WARM_UP,
                            .iterations = iterations,
                            .batch = batch,
                            .slots = min_size(worker->slots, batch)};
}

static struct error *run_once(struct worker *worker, const struct op_loop *loop)
{
    TRY(loop_capture(worker, loop));
    TRY(worker_synchronize(worker));
    TRY(loop_run(worker, loop));
    loop_release(worker, loop);
    return NULL;
}

// Runs one iteration `count` times, each on fresh data and each verified.
static struct error *run_verified(struct worker *worker, struct op_loop loop, uint64_t count)
{
    loop.iterations = 1;
    loop.slots = loop.batch;
    TRY(loop_capture(worker, &loop));
    for (; loop.first < count; loop.first++, loop.data += loop.batch) {
        heartbeat_iteration(worker->heartbeat, loop.first + 1);
        loop.has_next = loop.first + 1 < count;
        TRY(verify_fill(worker, &loop));
        TRY(worker_synchronize(worker));
        TRY(loop_run(worker, &loop));
        TRY(verify_check(worker, &loop, false));
        if (worker->sched_stats && loop.part == PART_TIMED)
            worker->sched_times[loop.first] = sched_stats_mark(worker->sched_stats);
    }
    loop_release(worker, &loop);
    return NULL;
}

static struct error *run_watching_cpu(struct worker *worker, struct op_loop loop, uint64_t count)
{
    struct cpu_usage before = cpu_usage_now();
    TRY(run_verified(worker, loop, count));
    worker->cpu_wait = cpu_wait_share(&before);
    return NULL;
}

static struct error *verify_all(struct worker *worker)
{
    const struct options *options = worker->session->options;
    uint64_t warm_ups =
        worker->test->skips_warm_up ? 0 : max_size((size_t)options->loop.warm_ups, 1);
    struct op_loop untimed = untimed_loop(worker, 1);
    TRY(run_verified(worker, untimed, warm_ups));
    struct op_loop timed = {.part = PART_TIMED,
                            .batch = worker->test->batch,
                            .graph_launches = options->loop.graph_launches > 0,
                            .data = warm_ups * untimed.batch};
    uint64_t count = worker->test->iterations * max_size((size_t)options->loop.graph_launches, 1);
    return worker->watches_cpu ? run_watching_cpu(worker, timed, count)
                               : run_verified(worker, timed, count);
}

// Filling all slots leaves them in the cache, where nccl-tests' loop finds only some.
static struct error *flush_caches(struct worker *worker)
{
    for (int i = 0; i < worker->endpoints.count; i++) {
        struct device *device = worker->endpoints.each[i].device;
        if (device->memory->flush_cache)
            TRY(device->memory->flush_cache(device));
    }
    return NULL;
}

// The untimed operation leaves a right answer behind, which must not vouch for the timed ones. In
// place, each operation feeds on the one before, and only the guards can be judged.
static struct error *verify_after(struct worker *worker)
{
    const struct options *options = worker->session->options;
    bool checked = is_checked(worker), in_place = worker->test->in_place;
    struct op_loop untimed = untimed_loop(worker, 1);
    struct op_loop timed = {.part = PART_TIMED,
                            .iterations = worker->test->iterations,
                            .batch = worker->test->batch,
                            .graph_launches = (uint64_t)options->loop.graph_launches};
    timed.slots = min_size(worker->slots, timed.iterations * timed.batch);
    if (checked)
        TRY(verify_fill(worker, &timed));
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
    struct op_loop check = {.part = PART_CHECK,
                            .batch = 1,
                            .graph_launches = options->loop.graph_launches > 0,
                            .data = FIRST_CHECK_DATA};
    return run_verified(worker, check, (uint64_t)options->loop.checks);
}

struct error *worker_measure(struct worker *worker)
{
    bool all = worker->session->options->verify == VERIFY_ALL && is_checked(worker);
    return all ? verify_all(worker) : verify_after(worker);
}

struct error *worker_warm_up(struct worker *worker)
{
    struct op_loop loop = untimed_loop(worker, worker->test->iterations);
    if (worker->session->options->verify == VERIFY_ALL && is_checked(worker))
        return run_verified(worker, loop, loop.iterations);
    return run_once(worker, &loop);
}
