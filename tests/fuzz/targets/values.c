// Numbers, sizes, durations and host lists.
#include <math.h>

#include "base/numbers.h"
#include "base/ranges.h"
#include "base/units.h"
#include "tests/fuzz/fuzz.h"

struct names {
    const char *each[64];
    size_t count;
};

static struct error *keep_name(void *context, const char *name)
{
    struct names *names = context;
    if (names->count == COUNT_OF(names->each))
        return fail(CODE_USAGE, "enough names");
    names->each[names->count++] = text_format("%s", name);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    int64_t integer;
    double real;
    parse_integer(text, 0, &integer);
    if (parse_real(text, &real))
        fuzz_require(isfinite(real));
    if (parse_size(text, &integer))
        fuzz_require((size_t)integer <= LARGEST_SIZE && *size_label((size_t)integer).text);
    if (parse_duration(text, &real))
        fuzz_require(real >= 0 && *duration_label(real).text);

    struct names names = {0};
    error_free(hosts_expand(text, keep_name, &names));
    free(host_ranges(names.each, names.count, 4));
    for (size_t i = 0; i < names.count; i++)
        free((void *)names.each[i]);
    free(text);
    return 0;
}
