#include "job/machine.h"

#include <simgrid/actor.h>
#include <simgrid/host.h>
#include <stdio.h>

#include "base/clock.h"

bool machine_is_simulated(void)
{
    return true;
}

void machine_name(char *name, size_t size)
{
    snprintf(name, size, "%s", sg_host_self_get_name());
}

// The simulated clock moves in nanoseconds, and only when it is told to.
void machine_wait_until(double time)
{
    double left = time - clock_now();
    if (left > 0)
        sg_actor_sleep_for(left + 2e-9);
}

// Data moves by itself here, and each poll costs real time. This adds at most 2% to a call's time.
double machine_poll_gap(double waited)
{
    return 2e-6 + 0.02 * waited;
}
