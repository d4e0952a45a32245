// Acceptance criteria, parsed and then applied.
#include "criteria/criteria.h"
#include "tests/fuzz/fuzz.h"

static void judge(const struct criteria *criteria)
{
    struct host_facts hosts[] = {{"a1", 8, 8, 400}, {"a2", 8, 4, 200}};
    struct result result = {.collective = "all_reduce",
                            .type = "float",
                            .op = "sum",
                            .size = MIB,
                            .ranks = 16,
                            .time_us = 50,
                            .busbw = 40,
                            .verified_ops = 1};
    struct run_facts facts = {.backend = "nccl",
                              .ranks = 16,
                              .hosts = hosts,
                              .host_count = COUNT_OF(hosts),
                              .results = &result,
                              .result_count = 1};
    struct checks checks = {0};
    criteria_judge(criteria, &facts, &checks);
    checks_free(&checks);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct criteria criteria = {0};
    struct error *error = criteria_parse(&criteria, text);
    if (!error)
        judge(&criteria);
    criteria_free(&criteria);
    error_free(error);
    free(text);
    return 0;
}
