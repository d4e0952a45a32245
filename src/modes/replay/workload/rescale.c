// Fits a file's grid to the ranks at hand.
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "modes/replay/workload/builder.h"

static int common_divisor(int a, int b)
{
    return b ? common_divisor(b, a % b) : a;
}

static bool divides(const struct grid *grid)
{
    return grid->ranks % grid->tp == 0 && grid->ranks / grid->tp % grid->pp == 0 &&
           grid->ranks / grid->tp / grid->pp % grid->ep == 0;
}

// The nearest grid that divides the ranks. TP shapes the traffic most, so it gives way last.
static struct grid nearest_fit(struct grid grid)
{
    if (divides(&grid))
        return grid;
    grid.tp = common_divisor(grid.tp, grid.ranks);
    int rest = grid.ranks / grid.tp;
    int ep = common_divisor(grid.ep, rest);
    // Leave two ranks to each DP_EP group, so that its rows still run.
    grid.ep = ep != grid.ep && ep == rest && ep > 2 && ep % 2 == 0 ? ep / 2 : ep;
    if (!divides(&grid))
        grid.pp = 1;
    return grid;
}

// Options with which the file runs on these ranks. The caller frees them.
static char *working_options(const struct grid *grid, const struct workload_params *params)
{
    struct grid fit = nearest_fit(*grid);
    char *options = text_format("--rescale");
    if (fit.tp != grid->tp || params->tp)
        text_append(&options, " --tp %d", fit.tp);
    if (fit.ep != grid->ep || params->ep)
        text_append(&options, " --ep %d", fit.ep);
    if (fit.pp != grid->pp || params->pp)
        text_append(&options, " --pp %d", fit.pp);
    return options;
}

static struct error *choose_size(struct builder *builder, int line, const char *name, int stated,
                                 int given, int *size)
{
    *size = given ? given : stated ? stated : 1;
    if (!stated || *size == stated)
        return NULL;
    if (!builder->params->rescale)
        return refuse(builder, line,
                      "the file has %s %d, but --%s is %d; drop --%s, or add --rescale to replace "
                      "the file's value",
                      name, stated, name, given, name);
    add_note(builder, "--%s %d replaces the file's %s %d; message sizes do not follow it", name,
             given, name, stated);
    return NULL;
}

static struct error *check_fit(const struct builder *builder, const struct stated_grid *stated,
                               const struct grid *grid)
{
    char *options = working_options(grid, builder->params);
    const char *s = plural((size_t)grid->ranks);
    long long model = (long long)grid->tp * grid->pp;
    struct error *error = NULL;
    if (stated->ranks && stated->ranks != grid->ranks && !builder->params->rescale)
        error =
            refuse(builder, stated->line,
                   "the file is for %d GPUs, but the run has %d rank%s; use %d ranks, or fit it "
                   "with %s",
                   stated->ranks, grid->ranks, s, stated->ranks, options);
    else if (grid->ranks % model)
        error = refuse(builder, stated->line,
                       "tp %d x pp %d = %lld does not divide %d rank%s; use a multiple of %lld "
                       "ranks, or fit it with %s",
                       grid->tp, grid->pp, model, grid->ranks, s, model, options);
    else if (!divides(grid))
        error = refuse(builder, stated->line,
                       "ep %d does not divide dp %lld (%d rank%s / tp %d / pp %d); use a multiple "
                       "of %lld ranks, or fit it with %s",
                       grid->ep, grid->ranks / model, grid->ranks, s, grid->tp, grid->pp,
                       model * grid->ep, options);
    free(options);
    return error;
}

static void record_stated(struct builder *builder, const struct stated_grid *stated)
{
    struct workload *workload = builder->workload;
    const struct grid *grid = &workload->grid;
    long long model =
        (long long)(stated->tp ? stated->tp : grid->tp) * (stated->pp ? stated->pp : grid->pp);
    workload->stated_ranks = stated->ranks;
    int stated_dp = stated->ranks % model ? 0 : (int)(stated->ranks / model);
    if (!stated->ranks)
        add_note(builder, "the file states no GPU count, so the %d ranks give dp %d", grid->ranks,
                 grid->dp);
    else if (stated->ranks != grid->ranks && stated_dp)
        add_note(builder, "--rescale fits the file's %d GPUs (dp %d) to %d ranks (dp %d)",
                 stated->ranks, stated_dp, grid->ranks, grid->dp);
    else if (stated->ranks != grid->ranks)
        add_note(builder, "--rescale fits the file's %d GPUs to %d ranks (dp %d)", stated->ranks,
                 grid->ranks, grid->dp);
}

struct error *fit_grid(struct builder *builder, const struct stated_grid *stated)
{
    const struct workload_params *params = builder->params;
    struct grid grid = {.ranks = params->ranks ? params->ranks : stated->ranks};
    if (!grid.ranks)
        return refuse(builder, stated->line, "the file states no GPU count; give one with --ranks");
    TRY(choose_size(builder, stated->line, "tp", stated->tp, params->tp, &grid.tp));
    TRY(choose_size(builder, stated->line, "ep", stated->ep, params->ep, &grid.ep));
    TRY(choose_size(builder, stated->line, "pp", stated->pp, params->pp, &grid.pp));
    if (stated->all_tensor_parallel && !stated->tp && !params->tp && divides(&grid))
        grid.tp = grid.ranks / grid.pp / grid.ep;
    TRY(check_fit(builder, stated, &grid));
    grid.dp = grid.ranks / grid.tp / grid.pp;
    builder->workload->grid = grid;
    record_stated(builder, stated);
    return NULL;
}
