#include "job/machine.h"

#include <simgrid/host.h>
#include <stdio.h>

bool machine_is_simulated(void)
{
    return true;
}

void machine_name(char *name, size_t size)
{
    snprintf(name, size, "%s", sg_host_self_get_name());
}
