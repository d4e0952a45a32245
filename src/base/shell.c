#include "base/shell.h"

#include <string.h>

#include "base/alloc.h"

void shell_add_word(char **line, const char *prefix, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    bool quoted = word[strspn(word, plain)] != '\0' || (!*prefix && !*word);
    text_append(line, " %s%s", prefix, quoted ? "'" : "");
    for (; *word; word++)
        text_append(line, *word == '\'' ? "'\\''" : "%c", *word);
    text_append(line, "%s", quoted ? "'" : "");
}
