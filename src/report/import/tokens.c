#include "report/import/tokens.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/alloc.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_in_word(char c)
{
    return (unsigned char)c > ' ';
}

// Exponents, "inf", "nan" and N/A, which are rare enough for strtod.
static void read_unusual(struct word *word)
{
    if (word_is(word, "N/A")) {
        word->kind = WORD_ABSENT;
    } else if (word_is(word, "inf") || word_is(word, "nan") || word_is(word, "-nan")) {
        word->kind = WORD_REAL;
    } else if (is_digit(*word->text) && word->length < 24 &&
               strspn(word->text, "0123456789.e+-") >= word->length) {
        char copy[24] = "", *end;
        memcpy(copy, word->text, word->length);
        double value = strtod(copy, &end);
        if (!*end && isfinite(value))
            *word = (struct word){word->text, word->length, WORD_REAL, value};
    }
}

// Reads up to a blank, or to `limit`.
static inline const char *read_word(const char *text, const char *limit, struct word *word)
{
    // Up to 15 digits and these powers are exact in a double, so their quotient is strtod's.
    static const double powers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const char *c = text, *point = NULL;
    int64_t digits = 0;
    for (; c != limit && c - text < (ptrdiff_t)COUNT_OF(powers) - 1; c++) {
        if (is_digit(*c))
            digits = 10 * digits + (*c - '0');
        else if (*c == '.' && !point && c > text)
            point = c;
        else
            break;
    }
    if (c > text && (c == limit || !is_in_word(*c))) {
        *word = (struct word){text, (size_t)(c - text), point ? WORD_REAL : WORD_INTEGER,
                              point ? (double)digits / powers[c - point - 1] : (double)digits};
        return c;
    }
    while (c != limit && is_in_word(*c))
        c++;
    *word = (struct word){text, (size_t)(c - text), WORD_OTHER, NAN};
    read_unusual(word);
    return c;
}

struct word word_of(const char *text, size_t length)
{
    struct word word;
    read_word(text, text + length, &word);
    return word;
}

void words_split(const char *text, struct words *words)
{
    size_t count = 0;
    for (; count < MAX_WORDS; count++) {
        while (*text == ' ' || (*text && !is_in_word(*text)))
            text++;
        if (!*text)
            break;
        text = read_word(text, NULL, &words->at[count]);
    }
    words->count = count;
}

const char *text_after(const char *text, const char *phrase)
{
    const char *found = strstr(text, phrase);
    if (!found)
        return NULL;
    for (found += strlen(phrase); *found == ' ' || *found == '\t';)
        found++;
    return found;
}
