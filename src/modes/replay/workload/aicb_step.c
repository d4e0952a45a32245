#include <stdlib.h>

#include "base/units.h"
#include "modes/replay/workload/aicb.h"

// a / b, where both are known and it is whole; otherwise 0.
static int quotient(long long a, long long b)
{
    return b && a % b == 0 ? (int)(a / b) : 0;
}

static int first_known(int a, int b)
{
    return a ? a : b;
}

// The file's own grid. What its sizes leave open comes from the user, or else from the GPU count.
static struct grid infer_grid(const struct aicb_file *file, const struct workload_params *params,
                              struct stated_grid *stated)
{
    const struct aicb_size *sizes = file->sizes;
    int ranks = sizes[GROUP_ALL].ranks, dp = sizes[GROUP_DP].ranks;
    stated->pp = file->has_stages ? file->section_count : sizes[GROUP_PP].ranks;
    stated->ep = first_known(sizes[GROUP_EP].ranks, quotient(dp, sizes[GROUP_DP_EP].ranks));
    stated->tp = first_known(sizes[GROUP_TP].ranks, quotient(sizes[GROUP_EP_TP].ranks, stated->ep));
    stated->ep = first_known(stated->ep, quotient(sizes[GROUP_EP_TP].ranks, stated->tp));
    int ep = first_known(stated->ep, first_known(params->ep, 1));
    if (!dp && (long long)ep * sizes[GROUP_DP_EP].ranks <= LARGEST_COUNT)
        dp = ep * sizes[GROUP_DP_EP].ranks;

    if (!stated->tp && !stated->pp && params->tp)
        stated->pp = quotient(ranks, (long long)dp * params->tp);
    if (!stated->tp)
        stated->tp =
            quotient(ranks, (long long)dp * first_known(stated->pp, first_known(params->pp, 1)));
    int tp = first_known(stated->tp, first_known(params->tp, 1));
    if (!stated->pp)
        stated->pp = quotient(ranks, (long long)dp * tp);
    int pp = first_known(stated->pp, first_known(params->pp, 1));
    if (!ranks && (double)tp * dp * pp <= LARGEST_COUNT)
        ranks = dp ? tp * dp * pp : 0;
    stated->ranks = ranks;
    return (struct grid){ranks, tp, ep, first_known(dp, quotient(ranks, (long long)tp * pp)), pp};
}

static struct error *check_sizes(const struct builder *builder, const struct aicb_file *file,
                                 const struct grid *grid, int line)
{
    if (!grid->dp)
        return NULL;
    double product = (double)grid->tp * grid->dp * grid->pp;
    if (product > LARGEST_COUNT)
        return refuse(builder, line, "tp %d x dp %d x pp %d is more than %d ranks; lower them",
                      grid->tp, grid->dp, grid->pp, LARGEST_COUNT);
    if (product != grid->ranks)
        return refuse(builder, line,
                      "the file is for %d GPUs, but tp %d x dp %d x pp %d = %.0f; correct the "
                      "banner, comm_group_size, --tp or --pp",
                      grid->ranks, grid->tp, grid->dp, grid->pp, product);
    if (grid->dp % grid->ep)
        return NULL; // fit_grid refuses it, unless the user replaces ep
    for (enum group_kind kind = 0; kind < GROUP_KIND_COUNT; kind++) {
        struct aicb_size size = file->sizes[kind];
        if (size.ranks && size.ranks != grid_group_size(grid, kind))
            return refuse(builder, size.line,
                          "comm_group_size is %d, but with tp %d, ep %d, dp %d and pp %d each %s "
                          "group has %d; correct it, or --tp, --ep or --pp",
                          size.ranks, grid->tp, grid->ep, grid->dp, grid->pp,
                          group_kind_names[kind], grid_group_size(grid, kind));
    }
    return NULL;
}

static struct error *settle_grid(struct builder *builder, const struct aicb_file *file)
{
    struct stated_grid stated = {
        .line = first_known(file->sizes[GROUP_ALL].line, file->sizes[GROUP_DP].line)};
    struct grid own = infer_grid(file, builder->params, &stated);
    TRY(check_sizes(builder, file, &own, stated.line));
    TRY(fit_grid(builder, &stated));
    if (file->has_stages && builder->workload->grid.pp > file->section_count)
        return refuse(builder, stated.line, "the file has %d stages, but --pp is %d; lower it",
                      file->section_count, builder->workload->grid.pp);
    return NULL;
}

struct leftovers {
    struct skip_tally set_up, later, computations, roots;
    bool unmarked;
};

// The first epoch_end from `start` on, or the end of the section.
static size_t epoch_end(const struct aicb_section *section, size_t start)
{
    while (start < section->count && section->rows[start].kind != AICB_EPOCH_END)
        start++;
    return start;
}

static void keep_first_step(struct aicb_section *section, struct leftovers *leftovers)
{
    size_t first = epoch_end(section, 0), kept = 0;
    size_t start = first < section->count ? first + 1 : 0, end = epoch_end(section, start);
    leftovers->unmarked |= end == section->count;
    for (size_t i = 0; i < section->count; i++) {
        const struct aicb_row *row = &section->rows[i];
        if (row->kind == AICB_EPOCH_END)
            continue;
        if (i < start || i > end) {
            tally_add(i < start ? &leftovers->set_up : &leftovers->later, row->action.line);
            continue;
        }
        if (row->kind == AICB_COMPUTATION)
            tally_add(&leftovers->computations, row->action.line);
        section->rows[kept++] = *row;
    }
    section->count = kept;
}

static struct error *fit_roots(const struct builder *builder, struct aicb_section *section,
                               struct skip_tally *moved)
{
    for (size_t i = 0; i < section->count; i++) {
        struct action *action = &section->rows[i].action;
        int size = grid_group_size(&builder->workload->grid, action->group);
        if (action->root < size)
            continue;
        if (!builder->params->rescale)
            return refuse(builder, action->line,
                          "dst is %d, but the group has %d rank%s; lower it, or add --rescale",
                          action->root, size, plural((size_t)size));
        action->root %= size;
        tally_add(moved, action->line);
    }
    return NULL;
}

static struct error *select_step(struct builder *builder, struct aicb_file *file)
{
    struct leftovers leftovers = {0};
    size_t kept = 0;
    for (int i = 0; i < file->section_count; i++) {
        keep_first_step(&file->sections[i], &leftovers);
        TRY(fit_roots(builder, &file->sections[i], &leftovers.roots));
        kept += file->sections[i].count;
    }
    if (!kept && leftovers.set_up.count)
        return refuse(builder, builder->line,
                      "nothing is left to run: the rows before the first epoch_end are set-up, and "
                      "no step follows; put an epoch_end before the step's rows");
    note_tally(builder, leftovers.set_up, "set-up row", "before the first epoch_end left out");
    note_tally(builder, leftovers.later, "row", "of further steps left out: the first is replayed");
    note_tally(builder, leftovers.computations, "computation row",
               "ignored: the CSV gives no compute times");
    note_tally(builder, leftovers.roots, "root", "beyond the rescaled group wrapped around");
    if (leftovers.unmarked)
        add_note(builder, "no epoch_end closes the step, so the file may be cut short");
    return NULL;
}

static bool faces_next_stage(const struct aicb_row *row)
{
    return (row->kind == AICB_SEND) == (row->action.direction > 0);
}

// Every stage runs the one list. It names a message at both ends, so one side of the stage counts.
static struct error *add_shared_rows(struct builder *builder, const struct aicb_section *section)
{
    bool next_side = false;
    for (const struct aicb_row *row = section->rows; row < section->rows + section->count; row++)
        next_side |= row->action.direction && faces_next_stage(row);
    struct skip_tally transfers = {0};
    for (const struct aicb_row *row = section->rows; row < section->rows + section->count; row++) {
        if (row->action.direction && faces_next_stage(row) != next_side)
            continue;
        if (row->action.direction && builder->workload->grid.pp > 1)
            tally_add(&transfers, row->action.line);
        TRY(add_action(builder, row->action));
    }
    note_tally(builder, transfers, "transfer",
               "repeated between all neighbouring stages: the file has no section for each");
    return NULL;
}

static struct error *add_step(struct builder *builder, struct aicb_file *file)
{
    TRY(settle_grid(builder, file));
    TRY(select_step(builder, file));
    if (builder->params->pipeline)
        add_note(builder, "--pipeline adds nothing to a CSV, which lists its own transfers");
    if (file->has_stages)
        return aicb_interleave_stages(builder, file);
    return file->section_count && file->sections->count ? add_shared_rows(builder, file->sections)
                                                        : NULL;
}

struct error *aicb_parse(struct builder *builder)
{
    struct aicb_file file = {0};
    struct error *error = aicb_read(builder, &file);
    if (!error)
        error = add_step(builder, &file);
    for (int i = 0; i < file.section_count; i++)
        free(file.sections[i].rows);
    free(file.sections);
    return error;
}
