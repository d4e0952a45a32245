// Takes libFuzzer's place: gives a target the empty input, and then each file once.
#include "base/numbers.h"
#include "tests/fuzz/fuzz.h"

int main(int count, char **paths)
{
    LLVMFuzzerTestOneInput((const uint8_t *)"", 0);
    uint8_t *data = NEW(uint8_t, MIB);
    for (int i = 1; i < count; i++) {
        FILE *file = fopen(paths[i], "rb");
        if (!file) {
            perror(paths[i]);
            abort();
        }
        size_t size = fread(data, 1, MIB, file);
        fclose(file);
        LLVMFuzzerTestOneInput(data, size);
    }
    free(data);
    return 0;
}
