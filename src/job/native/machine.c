#include "job/machine.h"

#include <math.h>
#include <sched.h>
#include <unistd.h>

#include "base/clock.h"

bool machine_is_simulated(void)
{
    return false;
}

void machine_name(char *name, size_t size)
{
    gethostname(name, size - 1);
    name[size - 1] = '\0';
}

// Waking takes a tenth of a millisecond or more, so the end is spent awake.
void machine_wait_until(double time)
{
    for (double left; (left = time - clock_now()) > 0;) {
        if (left > 1e-3)
            usleep((useconds_t)(1e6 * fmin(left - 0.5e-3, 0.5)));
        else if (left > 1e-6)
            sched_yield();
    }
}

// Many libraries move data only while they are called.
double machine_poll_gap(double waited)
{
    (void)waited;
    return 5e-6;
}
