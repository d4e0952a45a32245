// Slurm's topology.conf.
#include "modes/diagnose/slurm_topology.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const hosts[] = {"a1", "a2", "b01"};
    char *text = fuzz_text(data, size);
    struct topology topology = {0};
    struct error *error = topology_parse(&topology, text, hosts, COUNT_OF(hosts));
    int levels = error ? 0 : topology_height(&topology);
    for (int host = 0; host < (int)COUNT_OF(hosts); host++)
        for (int height = 0; height < levels; height++)
            fuzz_require(topology_above(&topology, host, height) < topology.count);
    topology_free(&topology);
    error_free(error);
    free(text);
    return 0;
}
