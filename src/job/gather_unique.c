#include "job/gather_unique.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct answer {
    const char *text;
    int process;
};

static int compare_answers(const void *left, const void *right)
{
    const struct answer *a = left, *b = right;
    int order = strcmp(a->text, b->text);
    return order ? order : a->process - b->process;
}

// Each text travels as its sender's index, the text and a zero byte.
static char *gather_texts(const struct group *world, const char *const *texts, size_t count,
                          size_t *total)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += sizeof world->index + strlen(texts[i]) + 1;
    char *packed = allocate(bytes, 1), *end = packed;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(mempcpy(end, &world->index, sizeof world->index), texts[i]) + 1;
    char *all = group_gather_pieces(world, packed, bytes, total);
    free(packed);
    return all;
}

struct unique_texts gather_unique(const struct group *world, const char *const *texts, size_t count)
{
    size_t total, answer_count = 0;
    struct unique_texts unique = {.storage = gather_texts(world, texts, count, &total)};
    struct answer *answers = NULL;
    for (size_t at = 0; at < total;) {
        struct answer answer = {.text = unique.storage + at + sizeof answer.process};
        memcpy(&answer.process, unique.storage + at, sizeof answer.process);
        APPEND(answers, answer_count, answer);
        at += sizeof answer.process + strlen(answer.text) + 1;
    }
    if (answers)
        qsort(answers, answer_count, sizeof *answers, compare_answers);
    for (size_t i = 0; i < answer_count; i++) {
        if (i == 0 || strcmp(answers[i].text, answers[i - 1].text) != 0)
            APPEND(unique.entries, unique.count, (struct unique_text){.text = answers[i].text});
        struct unique_text *entry = &unique.entries[unique.count - 1];
        APPEND(entry->processes, entry->count, answers[i].process);
    }
    free(answers);
    return unique;
}

void unique_texts_free(struct unique_texts *unique)
{
    for (size_t i = 0; i < unique->count; i++)
        free(unique->entries[i].processes);
    free(unique->entries);
    free(unique->storage);
}
