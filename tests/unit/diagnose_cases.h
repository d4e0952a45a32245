// The fabrics that the tests of diagnose go through, and how they compare its answers.
#ifndef TESTS_UNIT_DIAGNOSE_CASES_H
#define TESTS_UNIT_DIAGNOSE_CASES_H

#include "tests/unit/fabric_model.h"

static const int sizes[] = {3, 4, 5, 6, 7, 8, 9, 13, 16, 17, 18, 31, 64, 257};
enum { SEEDS = 12 };

#define EACH_CASE(hosts, seed)                                                                     \
    for (size_t case_ = 0, (seed) = 0, (hosts) = 0;                                                \
         case_ < COUNT_OF(sizes) * SEEDS &&                                                        \
         ((hosts) = (size_t)sizes[case_ / SEEDS], (seed) = case_, 1);                              \
         case_++)

// Odd seeds know the topology.
static inline void make(struct model *model, size_t hosts, int rails, size_t seed)
{
    model_make(model, (int)hosts, rails, 4, rails > 1 && seed % 4 > 1, seed);
    model->cluster.topology = seed % 2 ? &model->topology : NULL;
}

// Frees the model and `expected`.
static inline void expect(struct model *model, char *expected)
{
    char *found = model_diagnose(model, NULL);
    if (strcmp(found, expected) != 0)
        print_error("%d hosts, %d ports, %s topology\n", model->cluster.host_count,
                    model->cluster.port_count, model->cluster.topology ? "with" : "no");
    assert_text(found, expected);
    free(expected);
    model_free(model);
}

// Frees the model.
static inline void expect_no_exclusion(struct model *model)
{
    struct diagnosis diagnosis = model_blame(model, NULL);
    assert_true(diagnosis.count > 0);
    for (int host = 0; host < model->cluster.host_count; host++)
        assert_false(diagnosis.bad_hosts[host]);
    diagnosis_free(&diagnosis);
    model_free(model);
}

#endif
