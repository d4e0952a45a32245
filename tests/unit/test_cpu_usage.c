// Whether a thread had to share its CPU.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#include "base/clock.h"
#include "harness/measure/sched_stats.h"

static void *spin(void *stops)
{
    while (!*(atomic_bool *)stops) {
    }
    return NULL;
}

// Runs for `seconds` of CPU time beside a thread that wants the same CPU.
static void compete(double seconds)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    atomic_bool stops = false;
    pthread_t rival;
    assert_int_equal(pthread_create(&rival, NULL, spin, &stops), 0);
    double end = clock_seconds(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (clock_seconds(CLOCK_THREAD_CPUTIME_ID) < end) {
    }
    stops = true;
    pthread_join(rival, NULL);
}

TEST(waiting_for_the_cpu_is_sharing_it)
{
    struct cpu_usage before = cpu_usage_now();
    compete(0.05);
    assert_true(cpu_wait_share(&before) > 0.2);
}

// NCCL up to 2.27 lets its caller sleep while another thread connects.
TEST(sleep_is_not_sharing_even_after_a_preemption)
{
    if (access("/proc/thread-self/schedstat", R_OK) != 0)
        skip();
    struct cpu_usage before = cpu_usage_now();
    compete(0.01);
    usleep((useconds_t)(10e6 * (clock_now() - before.wall)));
    assert_true(cpu_wait_share(&before) < 0.2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waiting_for_the_cpu_is_sharing_it),
        cmocka_unit_test(sleep_is_not_sharing_even_after_a_preemption),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
