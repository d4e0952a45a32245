// The words of a line, and the numbers among them. Rows are read here, so it has to be fast.
#ifndef REPORT_IMPORT_TOKENS_H
#define REPORT_IMPORT_TOKENS_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum word_kind {
    WORD_OTHER,
    WORD_ABSENT,  // N/A
    WORD_INTEGER, // digits alone
    WORD_REAL     // not negative; NaN for "inf" and "nan"
};

struct word {
    const char *text; // goes on past `length`
    size_t length;
    enum word_kind kind;
    double value;
};

enum { MAX_WORDS = 64 };

struct words {
    struct word at[MAX_WORDS];
    size_t count;
};

// The first MAX_WORDS of them.
void words_split(const char *text, struct words *words);
struct word word_of(const char *text, size_t length);

static inline bool word_is_number(const struct word *word)
{
    return word->kind >= WORD_INTEGER;
}

static inline bool word_is(const struct word *word, const char *text)
{
    return word->length == strlen(text) && memcmp(word->text, text, word->length) == 0;
}

static inline bool starts_with(const char *text, const char *start)
{
    return *text == *start && strncmp(text, start, strlen(start)) == 0;
}

// What follows the first `phrase` in `text`, less blanks; NULL if there is none.
const char *text_after(const char *text, const char *phrase);

#endif
