#include "records/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

json_t *json_text(const char *text)
{
    json_t *json = text ? json_string(text) : json_null();
    if (json)
        return json;
    char *plain = text_format("%s", text);
    for (char *c = plain; *c; c++)
        if (*c & 0x80)
            *c = '?';
    json = json_string(plain);
    free(plain);
    return json;
}

json_t *json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

const char *json_text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool json_has_text(const json_t *object, const char *key, const char *wanted)
{
    return same_text(json_text_in(object, key), wanted);
}

double json_number_in(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

json_int_t json_integer_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

char *record_line(const json_t *record)
{
    char *line = json_dumps(record, JSON_COMPACT | JSON_REAL_PRECISION(9));
    text_append(&line, "\n");
    return line;
}
