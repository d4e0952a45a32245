#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/units.h"
#include "modes/replay/workload/simai.h"

enum { ROW_FIELDS = 12 };

static const char *const phase_names[] = {"forward", "input gradient", "weight gradient"};

static const struct policy {
    const char *name;
    enum simai_order order;
    bool all_tensor_parallel;
    const char *obstacle; // to replaying it
} policies[] = {
    {.name = "HYBRID_TRANSFORMER_FWD_IN_BCKWD"},
    {.name = "HYBRID_TRANSFORMER"},
    {.name = "DATA"},
    {.name = "MODEL", .all_tensor_parallel = true},
    {.name = "DISTRIBUTED_INFERENCE", .order = ORDER_INFERENCE, .all_tensor_parallel = true},
    {.name = "MICRO", .order = ORDER_MICRO},
    {.name = "HYBRID_DATA_MODEL", .obstacle = "takes its groups from the simulator's network"},
    {.name = "HYBRID_MODEL_DATA", .obstacle = "takes its groups from the simulator's network"},
    {.name = "HYBRID_CUSTOMIZED", .obstacle = "gives each row a policy of its own"},
    {.name = "HYBRID_DLRM", .obstacle = "has a schedule of its own for embedding tables"},
    {.name = "HYBRID_DLRM_ENHANCED", .obstacle = "has a schedule of its own for embedding tables"},
};

enum key {
    KEY_TP,
    KEY_EP,
    KEY_PP,
    KEY_VPP,
    KEY_GA,
    KEY_GPUS,
    KEY_MODE,
    KEY_PP_COMM,
    KEY_CHECKPOINTS,
    KEY_INITIATES,
    KEY_COUNT
};

static const char *const key_names[KEY_COUNT] = {"model_parallel_NPU_group",
                                                 "ep",
                                                 "pp",
                                                 "vpp",
                                                 "ga",
                                                 "all_gpus",
                                                 "mode",
                                                 "pp_comm",
                                                 "checkpoints",
                                                 "checkpoint_initiates"};

struct index_list {
    int *rows;
    size_t count;
};

struct header {
    char *rest; // of the line
    bool seen[KEY_COUNT];
    int values[KEY_COUNT];
    struct index_list checkpoints, initiates;
};

static const struct policy *policy_at(const char *text)
{
    text += strspn(text, " \t\r\n");
    size_t length = strcspn(text, " \t\r\n");
    for (const struct policy *policy = policies; policy < policies + COUNT_OF(policies); policy++)
        if (strlen(policy->name) == length && strncasecmp(policy->name, text, length) == 0)
            return policy;
    return NULL;
}

bool simai_recognises(const char *text)
{
    return policy_at(text) != NULL;
}

// A colon counts as a space, since files have keys with and without one.
static const char *next_word(struct header *header)
{
    const char *word = strtok_r(NULL, " \t:", &header->rest);
    return word ? word : "";
}

static enum key key_named(const char *name)
{
    if (strcasecmp(name, "expert_parallel_npu_group") == 0)
        return KEY_EP;
    enum key key = 0;
    while (key < KEY_COUNT && strcasecmp(name, key_names[key]) != 0)
        key++;
    return key;
}

static struct error *read_indexes(struct builder *builder, struct header *header, const char *name,
                                  struct index_list *list)
{
    int count = 0;
    TRY(read_count(builder, name, next_word(header), 0, &count));
    while (list->count < (size_t)count) {
        const char *word = next_word(header);
        if (!*word || isalpha((unsigned char)*word))
            return refuse(builder, builder->line,
                          "%s announces %d rows, but lists %zu; correct the count", name, count,
                          list->count);
        int row = 0;
        TRY(read_count(builder, "a checkpoint's row index", word, 0, &row));
        APPEND(list->rows, list->count, row);
    }
    return NULL;
}

static struct error *read_value(struct builder *builder, struct header *header, enum key key,
                                struct simai_file *file)
{
    const char *name = key_names[key];
    if (header->seen[key])
        return refuse(builder, builder->line, "the header gives %s twice; keep one", name);
    header->seen[key] = true;
    if (key == KEY_CHECKPOINTS || key == KEY_INITIATES)
        return read_indexes(builder, header, name,
                            key == KEY_CHECKPOINTS ? &header->checkpoints : &header->initiates);
    if (key == KEY_PP_COMM)
        return read_amount(builder, name, next_word(header), &file->pipeline_bytes);
    return read_count(builder, name, next_word(header), key != KEY_MODE, &header->values[key]);
}

static struct error *read_keys(struct builder *builder, struct header *header,
                               struct simai_file *file)
{
    bool after_unknown = false;
    for (const char *word; *(word = next_word(header));) {
        enum key key = key_named(word);
        double number;
        if (parse_real(word, &number)) {
            if (!after_unknown)
                return refuse(builder, builder->line,
                              "the header's value %.40s has no key; remove it, or name it", word);
            continue;
        }
        after_unknown = key == KEY_COUNT;
        if (after_unknown)
            add_note(builder, "the header's unknown key '%.40s' is ignored", word);
        else
            TRY(read_value(builder, header, key, file));
    }
    return NULL;
}

static struct error *read_header(struct builder *builder, struct header *header,
                                 struct simai_file *file)
{
    char *line = builder_next_line(builder);
    if (!line)
        return refuse(builder, 1, "the file is empty; give a SimAI text workload or an AICB CSV");
    const struct policy *policy = policy_at(line);
    const char *word = strtok_r(line, " \t", &header->rest);
    if (!policy)
        return refuse(builder, builder->line,
                      "unknown policy '%.40s'; a SimAI workload starts with HYBRID_TRANSFORMER, "
                      "HYBRID_TRANSFORMER_FWD_IN_BCKWD, DATA, MODEL, DISTRIBUTED_INFERENCE or "
                      "MICRO, and an AICB CSV has a comm_type column",
                      word);
    if (policy->obstacle)
        return refuse(builder, builder->line,
                      "policy %s cannot be replayed, as it %s; write the step as "
                      "HYBRID_TRANSFORMER, with model_parallel_NPU_group: TP",
                      policy->name, policy->obstacle);
    TRY(read_keys(builder, header, file));
    const int *values = header->values;
    if (values[KEY_MODE] > 1)
        return refuse(builder, builder->line, "mode is %d; write 0 (training) or 1 (inference)",
                      values[KEY_MODE]);
    file->order = values[KEY_MODE] ? ORDER_INFERENCE : policy->order;
    file->microbatches = values[KEY_GA] ? values[KEY_GA] : 1;
    file->grid = (struct stated_grid){.line = builder->line,
                                      .ranks = values[KEY_GPUS],
                                      .tp = values[KEY_TP],
                                      .ep = values[KEY_EP],
                                      .pp = values[KEY_PP],
                                      .all_tensor_parallel = policy->all_tensor_parallel};
    return NULL;
}

// `action->group` comes in as the phase's own group, which a suffix overrides.
static bool read_keyword(const char *word, struct action *action)
{
    static const char *const operations[] = {"ALLREDUCE", "ALLGATHER", "REDUCESCATTER", "ALLTOALL",
                                             "BROADCAST"};
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        size_t length = strlen(operations[i]);
        if (strncasecmp(word, operations[i], length) != 0)
            continue;
        action->collective = collective_named(word, length);
        if (strcasecmp(word + length, "_EP") == 0)
            action->group = GROUP_EP;
        else if (strcasecmp(word + length, "_DP_EP") == 0)
            action->group = GROUP_DP_EP;
        else
            return word[length] == '\0';
        return true;
    }
    return strcasecmp(word, "NONE") == 0;
}

static struct error *read_column(const struct builder *builder, char **fields, size_t index,
                                 const char *meaning, size_t *amount)
{
    char what[64];
    snprintf(what, sizeof what, "column %zu (%s)", index + 1, meaning);
    return read_amount(builder, what, fields[index], amount);
}

static struct error *read_phase(const struct builder *builder, char **fields,
                                enum training_phase phase, struct action *action)
{
    size_t first = 2 + 3 * (size_t)phase, nanoseconds = 0;
    *action = (struct action){.line = builder->line,
                              .name = fields[0],
                              .phase = phase_names[phase],
                              .stage = EVERY_STAGE,
                              .group = phase == PHASE_WEIGHT_GRADIENT ? GROUP_DP : GROUP_TP,
                              .overlaps = phase == PHASE_WEIGHT_GRADIENT};
    TRY(read_column(builder, fields, first, "compute time", &nanoseconds));
    action->compute_seconds = 1e-9 * (double)nanoseconds;
    if (!read_keyword(fields[first + 1], action))
        return refuse(builder, builder->line,
                      "unknown keyword '%.40s' in column %zu; write NONE, or ALLREDUCE, ALLGATHER, "
                      "REDUCESCATTER, ALLTOALL or BROADCAST, alone or with _EP or _DP_EP",
                      fields[first + 1], first + 2);
    return read_column(builder, fields, first + 2, "size", &action->bytes);
}

static struct error *read_row(const struct builder *builder, char *line, struct simai_row *row)
{
    char *fields[ROW_FIELDS], *rest = NULL;
    size_t count = 0, delay = 0;
    for (char *field; (field = strtok_r(count ? NULL : line, " \t", &rest)); count++)
        if (count < ROW_FIELDS)
            fields[count] = field;
    if (count != ROW_FIELDS)
        return refuse(builder, builder->line,
                      "the row has %zu field%s, not %d; write a name, -1, a time, keyword and size "
                      "for each of the three phases, and a delay",
                      count, plural(count), ROW_FIELDS);
    for (enum training_phase phase = 0; phase < PHASE_COUNT; phase++)
        TRY(read_phase(builder, fields, phase, &row->phases[phase]));
    TRY(read_column(builder, fields, ROW_FIELDS - 1, "delay", &delay));
    row->delay_seconds = 1e-9 * (double)delay;
    return NULL;
}

static struct error *read_rows(struct builder *builder, struct simai_file *file)
{
    char *line = builder_next_line(builder);
    if (!line)
        return refuse(builder, builder->line, "the file ends here; add the row count and the rows");
    int count_line = builder->line, declared = 0;
    size_t blanks = strspn(line, " \t");
    for (char *end = line + strlen(line); end[-1] == ' ' || end[-1] == '\t';)
        *--end = '\0';
    TRY(read_count(builder, "the row count", line + blanks, 0, &declared));
    size_t held = 0;
    for (; (line = builder_next_line(builder)); held++) {
        struct simai_row row = {0};
        TRY(read_row(builder, line, &row));
        if (held < (size_t)declared)
            APPEND(file->rows, file->row_count, row);
    }
    if (held != (size_t)declared)
        return refuse(builder, count_line,
                      "the file declares %d row%s, but holds %zu; if it is complete, change the "
                      "count to %zu",
                      declared, plural((size_t)declared), held, held);
    return NULL;
}

static struct error *check_indexes(const struct builder *builder, const struct simai_file *file,
                                   enum key key, const struct index_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if ((size_t)list->rows[i] >= file->row_count)
            return refuse(builder, file->grid.line,
                          "%s names row %d, but the file has %zu; count rows from 0",
                          key_names[key], list->rows[i], file->row_count);
    return NULL;
}

static struct error *mark_checkpoints(const struct builder *builder, const struct header *header,
                                      struct simai_file *file)
{
    TRY(check_indexes(builder, file, KEY_CHECKPOINTS, &header->checkpoints));
    TRY(check_indexes(builder, file, KEY_INITIATES, &header->initiates));
    if (!file->rows)
        return NULL;
    for (size_t i = 0; i < header->checkpoints.count; i++)
        file->rows[header->checkpoints.rows[i]].is_checkpoint = true;
    for (size_t i = 0; i < header->initiates.count; i++)
        file->rows[header->initiates.rows[i]].recomputes = true;
    size_t checkpoint = SIZE_MAX, recomputed = 0;
    for (size_t i = 0; i < file->row_count; i++) {
        if (file->rows[i].is_checkpoint)
            checkpoint = i;
        if (!file->rows[i].recomputes)
            continue;
        if (checkpoint == SIZE_MAX)
            return refuse(builder, file->grid.line,
                          "checkpoint_initiates names row %zu, which has no checkpoint at or "
                          "before it; add one to checkpoints",
                          i);
        file->rows[i].recompute_from = checkpoint;
        recomputed += i - checkpoint + 1;
    }
    if (recomputed > WORKLOAD_MAX_ACTIONS)
        return refuse(builder, file->grid.line,
                      "the checkpoints redo %zu rows, more than %d; add checkpoints", recomputed,
                      WORKLOAD_MAX_ACTIONS);
    return NULL;
}

struct error *simai_read(struct builder *builder, struct simai_file *file)
{
    struct header header = {0};
    struct error *error = read_header(builder, &header, file);
    if (!error)
        error = read_rows(builder, file);
    if (!error)
        error = mark_checkpoints(builder, &header, file);
    free(header.checkpoints.rows);
    free(header.initiates.rows);
    return error;
}
