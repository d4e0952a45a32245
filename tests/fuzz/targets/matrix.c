// alltoallv's traffic matrix.
#include "collectives/traffic.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct traffic traffic = {0};
    struct error *error = traffic_parse_matrix(&traffic, text, 1.5);
    if (!error)
        fuzz_require(traffic_busiest(&traffic, traffic.dimension) % BLOCK_ALIGNMENT == 0);
    free(traffic.matrix);
    error_free(error);
    free(text);
    return 0;
}
