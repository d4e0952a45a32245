#include "probe/ports.h"

void ports_ask_library(struct port *ports, size_t count)
{
    (void)ports, (void)count;
}
