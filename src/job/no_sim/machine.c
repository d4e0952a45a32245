#include "job/machine.h"

#include <unistd.h>

bool machine_is_simulated(void)
{
    return false;
}

void machine_name(char *name, size_t size)
{
    gethostname(name, size - 1);
    name[size - 1] = '\0';
}
