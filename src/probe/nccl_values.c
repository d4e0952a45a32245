#include "probe/nccl_values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "probe/nccl_parameters.h"

// As in NCCL, whatever follows the digits is ignored, and so "true" is 0.
static char *integer(const char *value, int64_t preset)
{
    errno = 0;
    int64_t number = strtoll(value, NULL, 0);
    return !*value || errno || number == preset ? NULL : text_format("%" PRId64, number);
}

static char *any_case(const char *value)
{
    char *text = text_copy(value);
    for (char *letter = text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return text;
}

static int compare_words(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

// A set of words, or with '^' its complement. Lists for single collectives keep their order.
static char *word_set(const char *value)
{
    char *upper = any_case(value);
    if (strpbrk(upper, ":;"))
        return upper;
    bool is_complement = *upper == '^';
    char **words = NEW(char *, strlen(upper) + 1), *rest = upper + is_complement;
    size_t count = 0;
    for (char *word; (word = strsep(&rest, ","));)
        if (*word)
            words[count++] = word;
    qsort(words, count, sizeof *words, compare_words);
    char *text = text_copy(is_complement ? "^" : "");
    for (size_t i = 0; i < count; i++)
        if (i == 0 || strcmp(words[i], words[i - 1]) != 0)
            text_append(&text, "%s%s", i ? "," : "", words[i]);
    free(words);
    free(upper);
    return text;
}

// A path's name, in capitals only, or its older number.
static char *path_level(const char *value)
{
    static const char *const names[] = {"LOC", "PIX", "PXB", "PHB", "SYS"};
    if (!isdigit((unsigned char)*value))
        return text_copy(value);
    size_t level = strtoul(value, NULL, 0);
    return text_copy(names[level < COUNT_OF(names) ? level : COUNT_OF(names) - 1]);
}

// Before it became an integer, only "1" turned it on.
static char *collnet(const char *value)
{
    return strcmp(value, "1") == 0 ? text_copy(value) : NULL;
}

// The settings in the file count, and its path does not.
static char *nothing(const char *value)
{
    (void)value;
    return NULL;
}

char *nccl_meaning(const char *name, const char *value, int version)
{
    static const struct {
        const char *name;
        char *(*read)(const char *value);
    } texts[] = {
        {"NCCL_ALGO", word_set},
        {"NCCL_PROTO", word_set},
        {"NCCL_DEBUG_SUBSYS", word_set},
        {"NCCL_DEBUG", any_case},
        {"NCCL_NET", any_case},
        {"NCCL_LAUNCH_MODE", any_case},
        {"NCCL_CHECK_MODE", any_case},
        {"NCCL_CTA_POLICY", any_case},
        {"NCCL_NETDEVS_POLICY", any_case},
        {"NCCL_NET_MERGE_POLICY", any_case},
        {"NCCL_P2P_LEVEL", path_level},
        {"NCCL_NET_GDR_LEVEL", path_level},
        {"NCCL_COLLNET_ENABLE", collnet},
        {"NCCL_CONF_FILE", nothing},
    };
    int64_t preset;
    if (nccl_integer_parameter(name, version, &preset))
        return integer(value, preset);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (strcmp(name, texts[i].name) == 0)
            return texts[i].read(value);
    return text_copy(value);
}
