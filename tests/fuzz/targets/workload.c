// SimAI text and AICB CSV workloads, each under several sets of options.
#include "modes/replay/workload/workload.h"
#include "tests/fuzz/fuzz.h"

static void check_action(const struct grid *grid, const struct action *action)
{
    fuzz_require(action->name && action->phase && action->compute_seconds >= 0);
    fuzz_require(action->stage >= EVERY_STAGE && action->stage < grid->pp);
    if (!action->collective)
        return;
    int members = grid_group_size(grid, action->group);
    fuzz_require(members > 1 && action->root >= 0 && action->root < members);
    fuzz_require(action->bytes > 0 && action->bytes <= LARGEST_SIZE);
    fuzz_require((action->collective == &stage_transfer) == (action->direction != 0));
    int receiver = action->stage + action->direction;
    fuzz_require(action->stage == EVERY_STAGE || (receiver >= 0 && receiver < grid->pp));
}

static void check(const struct workload *workload)
{
    const struct grid *grid = &workload->grid;
    fuzz_require(grid->tp * grid->dp * grid->pp == grid->ranks && grid->dp % grid->ep == 0);
    fuzz_require(workload->count > 0 && workload->actions[0].collective);
    for (size_t i = 0; i < workload->count; i++)
        check_action(grid, &workload->actions[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct workload_params params[] = {
        {.size_scale = 1, .pipeline = true},
        {.ranks = 8, .size_scale = 1000},
        {.ranks = 8, .tp = 2, .ep = 2, .pp = 2, .rescale = true, .size_scale = 0.001},
    };
    for (size_t i = 0; i < COUNT_OF(params); i++) {
        struct workload workload;
        struct error *error = workload_parse(&workload, fuzz_text(data, size), "w", &params[i]);
        if (error)
            fuzz_require(error->code == CODE_USAGE && strncmp(error->message, "w:", 2) == 0);
        else
            check(&workload);
        error_free(error);
        workload_free(&workload);
    }
    return 0;
}
