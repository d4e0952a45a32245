#include "records/output/markup.h"

#include <string.h>

#include "base/alloc.h"
#include "records/records.h"

// XML cannot hold invalid UTF-8, most control characters, U+FFFE or U+FFFF, even as references.
char *markup_escaped(const char *raw)
{
    json_t *valid = json_text(raw);
    char *text = allocate(json_string_length(valid) + 1, sizeof "&#00;"), *end = text;
    for (const char *at = json_string_value(valid); *at; at++) {
        bool no_character = !strncmp(at, "\xef\xbf\xbe", 3) || !strncmp(at, "\xef\xbf\xbf", 3);
        if (strchr("<>&\"\n\t", *at))
            end += snprintf(end, sizeof "&#00;", "&#%d;", *at);
        else if (no_character || (unsigned char)*at < ' ')
            *end++ = '?';
        else
            *end++ = *at;
        at += no_character ? 2 : 0;
    }
    json_decref(valid);
    return text;
}
