#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/units.h"
#include "modes/replay/workload/aicb.h"

#define DIGITS "0123456789"
#define SEPARATORS ",;\t|"
enum { BARRIER_BYTES = 4 };

// The first three are required.
enum column {
    COLUMN_TYPE,
    COLUMN_GROUP,
    COLUMN_SIZE,
    COLUMN_GROUP_SIZE,
    COLUMN_LABEL,
    COLUMN_ROOT,
    COLUMN_DIRECTION,
    COLUMN_COUNT
};

static const char *const column_names[COLUMN_COUNT] = {
    "comm_type", "comm_group", "msg_size", "comm_group_size", "stage", "dst", "additional"};

static const char *const group_names[GROUP_KIND_COUNT] = {
    [GROUP_TP] = "tp_group",
    [GROUP_DP] = "dp_group",
    [GROUP_EP] = "ep_group",
    [GROUP_DP_EP] = "ep_dp_group",
    [GROUP_PP] = "pp_group",
    [GROUP_EP_TP] = "ep_tp_group",
    [GROUP_EMBEDDING] = "embedding_group",
    [GROUP_ALL] = "all",
};

static const struct row_type {
    const char *name;
    enum aicb_kind kind;
    const char *collective;
} row_types[] = {
    {"all_reduce", AICB_COLLECTIVE, "all_reduce"},
    {"all_gather", AICB_COLLECTIVE, "all_gather"},
    {"all_gather_into_tensor", AICB_COLLECTIVE, "all_gather"},
    {"reduce_scatter", AICB_COLLECTIVE, "reduce_scatter"},
    {"reduce_scatter_tensor", AICB_COLLECTIVE, "reduce_scatter"},
    {"all_to_all", AICB_COLLECTIVE, "alltoall"},
    {"broadcast", AICB_COLLECTIVE, "broadcast"},
    {"reduce", AICB_COLLECTIVE, "reduce"},
    {"barrier", AICB_COLLECTIVE, "all_reduce"},
    {"isend", AICB_SEND, NULL},
    {"irecv", AICB_RECEIVE, NULL},
    {"computation", AICB_COMPUTATION, NULL},
    {"epoch_end", AICB_EPOCH_END, NULL},
};

struct table {
    char separator;
    size_t width;                // up to the last named column; 0 before the first header
    size_t places[COLUMN_COUNT]; // from 1; 0 for a column that is missing
};

bool aicb_recognises(const char *text)
{
    return strcasestr(text, "comm_type") || strcasestr(text, "CommType.");
}

// Cuts the next cell off `*rest`, which ends as NULL, and strips it of quotes and outer blanks.
static char *next_cell(char **rest, char separator)
{
    char *cell = *rest, *end = cell, *from = cell;
    for (bool quoted = false; *from && (quoted || *from != separator); from++)
        if (*from == '"')
            quoted = !quoted;
        else if (end > cell || !isblank((unsigned char)*from))
            *end++ = *from;
    *rest = *from ? from + 1 : NULL;
    while (end > cell && isblank((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return cell;
}

static bool is_absent(const char *cell)
{
    return !*cell || strcasecmp(cell, "None") == 0;
}

static const char *without_prefix(const char *cell, const char *prefix)
{
    return strncasecmp(cell, prefix, strlen(prefix)) == 0 ? cell + strlen(prefix) : cell;
}

static struct error *read_header(const struct builder *builder, char *line, struct table *table)
{
    *table = (struct table){.separator = line[strcspn(line, SEPARATORS)]};
    for (size_t place = 1; line; place++) {
        const char *name = next_cell(&line, table->separator);
        if (*name)
            table->width = place;
        for (enum column column = 0; column < COLUMN_COUNT; column++) {
            if (strcasecmp(name, column_names[column]) != 0)
                continue;
            if (table->places[column])
                return refuse(builder, builder->line, "columns %zu and %zu are both %s; keep one",
                              table->places[column], place, name);
            table->places[column] = place;
        }
    }
    for (enum column column = 0; column <= COLUMN_SIZE; column++)
        if (!table->places[column])
            return refuse(builder, builder->line,
                          "the header has no %s column; it needs comm_type, comm_group and "
                          "msg_size, with commas, semicolons or tabs between them",
                          column_names[column]);
    return NULL;
}

static void add_section(struct aicb_file *file)
{
    APPEND(file->sections, file->section_count, (struct aicb_section){0});
}

// The next number in `*text`, or -1.
static long next_number(const char **text)
{
    char *end;
    const char *start = *text + strcspn(*text, DIGITS);
    long number = strtol(start, &end, 10);
    *text = end;
    return end == start ? -1 : number;
}

// "[rank0 ~ rank127]", or "[ pp_stage1: [rank16, rank17, ...] ]" before each stage's section.
static struct error *read_banner(const struct builder *builder, const char *line,
                                 struct aicb_file *file)
{
    if (strcasestr(line, "stage")) {
        long stage = next_number(&line);
        if (file->section_count && !file->has_stages)
            return refuse(builder, builder->line,
                          "the rows above belong to no stage; put a pp_stage0 banner before them");
        if (stage != file->section_count || stage >= AICB_MAX_STAGES)
            return refuse(builder, builder->line,
                          "the banner is for stage %ld, but stage %d is next; give the stages in "
                          "order from 0, and at most %d",
                          stage, file->section_count, AICB_MAX_STAGES);
        file->has_stages = true;
        add_section(file);
    }
    long last = -1;
    for (long rank; (rank = next_number(&line)) >= 0;)
        last = rank > last ? rank : last;
    if (last < 0 || last >= LARGEST_COUNT)
        return refuse(builder, builder->line,
                      "the banner needs ranks below %d; write it like [rank0 ~ rank127]",
                      LARGEST_COUNT);
    if (last >= file->sizes[GROUP_ALL].ranks)
        file->sizes[GROUP_ALL] = (struct aicb_size){(int)last + 1, builder->line};
    return NULL;
}

static struct error *split_row(const struct builder *builder, char *line, const struct table *table,
                               const char **cells)
{
    size_t count = 0, filled = 0;
    while (line) {
        const char *cell = next_cell(&line, table->separator);
        count++;
        filled = *cell ? count : filled;
        for (enum column column = 0; column < COLUMN_COUNT; column++)
            if (table->places[column] == count)
                cells[column] = cell;
    }
    if (count < table->width || filled > table->width)
        return refuse(builder, builder->line,
                      "the row has %zu field%s, but the header has %zu; give one for each column",
                      count, plural(count), table->width);
    return NULL;
}

static struct error *read_group(const struct builder *builder, const char **cells,
                                struct aicb_file *file, enum group_kind *group)
{
    const char *name = without_prefix(cells[COLUMN_GROUP], "CommGroup.");
    *group = 0;
    while (*group < GROUP_KIND_COUNT && strcasecmp(name, group_names[*group]) != 0)
        (*group)++;
    if (*group == GROUP_KIND_COUNT)
        return refuse(builder, builder->line,
                      "unknown comm_group '%.40s'; write tp_group, dp_group, pp_group, ep_group, "
                      "ep_dp_group, ep_tp_group, embedding_group or all",
                      cells[COLUMN_GROUP]);
    // The embedding group's size follows from pp, and stage banners give the GPU count in parts.
    if (is_absent(cells[COLUMN_GROUP_SIZE]) || *group == GROUP_EMBEDDING ||
        (*group == GROUP_ALL && file->has_stages))
        return NULL;
    int ranks = 0;
    TRY(read_count(builder, "comm_group_size", cells[COLUMN_GROUP_SIZE], 1, &ranks));
    struct aicb_size *known = &file->sizes[*group];
    if (!known->ranks)
        *known = (struct aicb_size){ranks, builder->line};
    if (known->ranks != ranks)
        return refuse(builder, builder->line,
                      "%s has %d ranks here, but %d on line %d; make them agree",
                      group_names[*group], ranks, known->ranks, known->line);
    return NULL;
}

static struct error *read_transfer(const struct builder *builder, const char **cells,
                                   struct aicb_row *row)
{
    const char *word = cells[COLUMN_DIRECTION];
    const char *onward = row->kind == AICB_SEND ? "send_next" : "recv_prev";
    const char *back = row->kind == AICB_SEND ? "send_prev" : "recv_next";
    if (strcasecmp(word, onward) != 0 && strcasecmp(word, back) != 0)
        return refuse(builder, builder->line, "additional is '%.40s'; write %s or %s", word, onward,
                      back);
    row->action.collective = &stage_transfer;
    row->action.group = GROUP_PP;
    row->action.direction = strcasecmp(word, onward) == 0 ? 1 : -1;
    return read_amount(builder, "msg_size", cells[COLUMN_SIZE], &row->action.bytes);
}

static struct error *read_collective(const struct builder *builder, const char **cells,
                                     const struct row_type *type, struct aicb_file *file,
                                     struct action *action)
{
    action->collective = collective_named(type->collective, strlen(type->collective));
    if (strcmp(type->name, "barrier") == 0) {
        action->group = GROUP_ALL;
        action->bytes = BARRIER_BYTES;
        return NULL;
    }
    if (strcmp(type->name, "reduce") == 0 && !is_absent(cells[COLUMN_ROOT]))
        TRY(read_count(builder, "dst", cells[COLUMN_ROOT], 0, &action->root));
    TRY(read_group(builder, cells, file, &action->group));
    return read_amount(builder, "msg_size", cells[COLUMN_SIZE], &action->bytes);
}

static const struct row_type *row_type_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(row_types); i++)
        if (strcasecmp(name, row_types[i].name) == 0)
            return &row_types[i];
    return NULL;
}

static struct error *read_row(struct builder *builder, char *line, const struct table *table,
                              struct aicb_file *file)
{
    const char *cells[COLUMN_COUNT];
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        cells[column] = "";
    TRY(split_row(builder, line, table, cells));
    const struct row_type *type = row_type_named(without_prefix(cells[COLUMN_TYPE], "CommType."));
    if (!type)
        return refuse(builder, builder->line,
                      "unknown comm_type '%.40s'; write all_reduce, all_gather, reduce_scatter, "
                      "all_to_all, broadcast, reduce, barrier, isend, irecv, computation or "
                      "epoch_end",
                      cells[COLUMN_TYPE]);
    struct aicb_row row = {
        .kind = type->kind,
        .action = {.line = builder->line,
                   .name = is_absent(cells[COLUMN_LABEL]) ? type->name : cells[COLUMN_LABEL],
                   .phase = "",
                   .stage = EVERY_STAGE}};
    if (type->collective)
        TRY(read_collective(builder, cells, type, file, &row.action));
    else if (row.kind == AICB_SEND || row.kind == AICB_RECEIVE)
        TRY(read_transfer(builder, cells, &row));
    if (!file->section_count)
        add_section(file);
    struct aicb_section *section = &file->sections[file->section_count - 1];
    APPEND(section->rows, section->count, row);
    builder->workload->rows++;
    return NULL;
}

struct error *aicb_read(struct builder *builder, struct aicb_file *file)
{
    struct table table = {0};
    struct skip_tally titles = {0};
    for (char *line; (line = builder_next_line(builder));) {
        char first = line[strspn(line, SEPARATORS " \"")];
        if (!first)
            continue;
        if (first == '[')
            TRY(read_banner(builder, line, file));
        else if (strcasestr(line, "comm_type"))
            TRY(read_header(builder, line, &table));
        else if (table.width)
            TRY(read_row(builder, line, &table, file));
        else if (strcasestr(line, "CommType."))
            return refuse(builder, builder->line,
                          "this row has no header above it; add one that names the columns, such "
                          "as comm_type,comm_group,msg_size");
        else
            tally_add(&titles, builder->line);
    }
    note_tally(builder, titles, "line", "above the header ignored");
    return NULL;
}
