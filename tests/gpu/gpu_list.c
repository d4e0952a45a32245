// Prints a line for each GPU that the product can open.
#include <stdio.h>

#include "tests/gpu/support.h"

int main(void)
{
    int count = 0;
    must(cuda_memory.count(&count));
    for (int i = 0; i < count; i++) {
        struct device device;
        must(cuda_memory.open(&device, i, false));
        printf("GPU %d: %s, sm_%d, %s, %s\n", i, device.name, device.compute_capability,
               device.bus_id, device.uuid);
        cuda_memory.close(&device);
    }
    return 0;
}
