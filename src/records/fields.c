#include "records/fields.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const struct record_type text_type = {
    NULL, sizeof(char *), &(const struct field){.type = FIELD_TEXT, .size = sizeof(char *)}, 1};

#define RECORD struct named_text
RECORD_TYPE(named_text_type, NULL, {FIELD(name)}, {FIELD_AS(NULL, value)});

#define AT(type, record, offset) (*(type *)((char *)(record) + (offset)))

static int64_t get_integer(const struct field *field, const void *record)
{
    if (field->size == sizeof(bool))
        return AT(bool, record, field->offset);
    if (field->size == sizeof(int64_t))
        return AT(int64_t, record, field->offset);
    return field->type == FIELD_COUNT ? (int64_t)AT(unsigned, record, field->offset)
                                      : AT(int, record, field->offset);
}

static void set_integer(const struct field *field, void *record, int64_t value)
{
    if (field->size == sizeof(bool))
        AT(bool, record, field->offset) = value > 0;
    else if (field->size == sizeof(int64_t))
        AT(int64_t, record, field->offset) = value;
    else
        AT(int, record, field->offset) = (int)value;
}

static bool has_items(const struct field *field)
{
    return field->type == FIELD_POINTER || field->type == FIELD_LIST || field->type == FIELD_MAP;
}

static size_t item_count(const struct field *field, const void *record)
{
    return field->type == FIELD_POINTER ? AT(void *, record, field->offset) != NULL
                                        : AT(size_t, record, field->count_offset);
}

static void *item_at(const struct field *field, const void *record, size_t index)
{
    return AT(char *, record, field->offset) + index * field->of->size;
}

// What a map holds under a key.
static struct record_type without_key(const struct record_type *item)
{
    return (struct record_type){NULL, item->size, item->fields + 1, item->count - 1};
}

static json_t *items_to_json(const struct field *field, const void *record)
{
    json_t *json = field->type == FIELD_MAP ? json_object() : json_array();
    struct record_type value = without_key(field->of);
    for (size_t i = 0; i < item_count(field, record); i++) {
        const void *item = item_at(field, record, i);
        if (field->type == FIELD_LIST) {
            json_array_append_new(json, record_to_json(field->of, item));
            continue;
        }
        json_t *key = json_text(AT(char *, item, field->of->fields->offset));
        json_object_set_new(json, json_string_value(key), record_to_json(&value, item));
        json_decref(key);
    }
    return json;
}

static json_t *integer_to_json(const struct field *field, int64_t value)
{
    if ((value == NOBODY && field->type != FIELD_COUNT) || (value == 0 && field->zero_is_null))
        return json_null();
    if (field->is_limit && value == FIELD_UNLIMITED)
        return json_string("unlimited");
    if (field->type == FIELD_CHOICE)
        return json_text(field->choices[value]);
    return field->type == FIELD_FLAG ? json_boolean(value) : json_integer(value);
}

json_t *field_to_json(const struct field *field, const void *record)
{
    const char *member = (const char *)record + field->offset;
    if (field->is_known && !field->is_known(record))
        return json_null();
    switch (field->type) {
    case FIELD_TEXT:
        return json_text(AT(char *, member, 0));
    case FIELD_CHARS:
        return json_text(field->zero_is_null && !*member ? NULL : member);
    case FIELD_REAL:
        return json_number(
            field->zero_is_null && AT(double, member, 0) == 0 ? NAN : AT(double, member, 0));
    case FIELD_STRUCT:
        return record_to_json(field->of, member);
    case FIELD_POINTER:
        return AT(void *, member, 0) ? record_to_json(field->of, AT(void *, member, 0))
                                     : json_null();
    case FIELD_LIST:
    case FIELD_MAP:
        return field->zero_is_null && !AT(void *, member, 0) ? json_null()
                                                             : items_to_json(field, record);
    case FIELD_JSON:
        return AT(json_t *, member, 0) ? json_incref(AT(json_t *, member, 0)) : json_null();
    default:
        return integer_to_json(field, get_integer(field, record));
    }
}

json_t *record_to_json(const struct record_type *type, const void *record)
{
    if (!type->fields->name)
        return field_to_json(type->fields, record);
    json_t *json = json_pack("{ss*}", "record", type->kind);
    for (const struct field *field = type->fields; field < type->fields + type->count; field++) {
        if (field->is_written && !field->is_written(record))
            continue;
        json_t *value = field_to_json(field, record);
        if (!field->optional || !json_is_null(value))
            json_object_set_new_nocheck(json, field->name, value);
    }
    return json;
}

static bool read_fields(const struct record_type *type, const json_t *json, void *record);

static void *add_item(const struct field *field, void *record)
{
    size_t index = field->type == FIELD_POINTER ? 0 : AT(size_t, record, field->count_offset)++;
    void **items = &AT(void *, record, field->offset);
    *items = grow(*items, index, field->of->size);
    return memset(item_at(field, record, index), 0, field->of->size);
}

static bool read_items(const struct field *field, json_t *json, void *record)
{
    if (field->type == FIELD_LIST ? !json_is_array(json) : !json_is_object(json))
        return false;
    if (field->type == FIELD_POINTER)
        return read_fields(field->of, json, add_item(field, record));
    bool valid = true;
    AT(void *, record, field->offset) = grow(NULL, 0, field->of->size); // empty is not null
    for (size_t i = 0; i < json_array_size(json); i++)
        valid &= read_fields(field->of, json_array_get(json, i), add_item(field, record));
    struct record_type rest = without_key(field->of);
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        void *item = add_item(field, record);
        AT(char *, item, field->of->fields->offset) = text_copy(key);
        valid &= read_fields(&rest, value, item);
    }
    return valid;
}

static bool read_integer(const struct field *field, const json_t *json, void *record)
{
    if (field->is_limit && same_text(json_string_value(json), "unlimited")) {
        set_integer(field, record, FIELD_UNLIMITED);
        return true;
    }
    double number = json_is_number(json) ? json_number_value(json) : NAN;
    double max = field->size == sizeof(int64_t) ? 0x1p63 - 1024 : INT_MAX;
    bool valid = field->type == FIELD_FLAG
                     ? json_is_boolean(json)
                     : number >= 0 && number <= max && number == (double)(int64_t)number;
    if (!valid)
        set_integer(field, record, field->type == FIELD_COUNT || field->zero_is_null ? 0 : NOBODY);
    else if (json_is_real(json))
        set_integer(field, record, (int64_t)number);
    else
        set_integer(field, record, json_integer_value(json) + json_is_true(json));
    return valid;
}

// Whether `json` is a value of the field's type. The member starts as zeros.
static bool read_value(const struct field *field, json_t *json, void *record)
{
    char *member = (char *)record + field->offset;
    const char *text = json_string_value(json);
    switch (field->type) {
    case FIELD_TEXT:
        AT(char *, member, 0) = text_copy(text);
        return text;
    case FIELD_CHARS:
        snprintf(member, field->size, "%s", text ? text : "");
        return text;
    case FIELD_REAL:
        AT(double, member, 0) =
            json_is_number(json) || field->zero_is_null ? json_number_value(json) : NAN;
        return json_is_number(json);
    case FIELD_CHOICE:
        set_integer(field, record, field->otherwise);
        for (size_t i = 0; text && i < field->choice_count; i++)
            if (same_text(text, field->choices[i]))
                set_integer(field, record, (int64_t)i);
        return text;
    case FIELD_STRUCT:
        return read_fields(field->of, json, member);
    case FIELD_JSON:
        AT(json_t *, member, 0) = json_incref(json);
        return true;
    default:
        return has_items(field) ? read_items(field, json, record)
                                : read_integer(field, json, record);
    }
}

// Members mostly come in the table's order, and then need no look-up. `*next` is the likely one.
static json_t *member_named(json_t *object, const char *name, void **next)
{
    bool is_next = *next && strcmp(json_object_iter_key(*next), name) == 0;
    void *at = is_next ? *next : json_object_iter_at(object, name);
    if (!at)
        return NULL;
    *next = json_object_iter_next(object, at);
    return json_object_iter_value(at);
}

static bool read_fields(const struct record_type *type, const json_t *json, void *record)
{
    bool valid = !json || !type->fields->name || json_is_object(json);
    void *next = json_object_iter((json_t *)json);
    for (const struct field *field = type->fields; field < type->fields + type->count; field++) {
        json_t *value = (json_t *)json;
        value = field->name ? member_named(value, field->name, &next) : value;
        value = json_is_null(value) ? NULL : value;
        bool fits = read_value(field, value, record);
        valid &= value ? fits : !field->required;
    }
    return valid;
}

bool record_from_json(const struct record_type *type, const json_t *json, void *record)
{
    return read_fields(type, json, memset(record, 0, type->size));
}

static void copy_items(const struct field *field, void *to, const void *from)
{
    AT(void *, to, field->offset) = grow(NULL, 0, field->of->size);
    if (field->type != FIELD_POINTER)
        AT(size_t, to, field->count_offset) = 0;
    for (size_t i = 0; i < item_count(field, from); i++)
        record_copy(field->of, add_item(field, to), item_at(field, from, i));
}

void record_copy(const struct record_type *type, void *to, const void *from)
{
    memcpy(to, from, type->size);
    for (const struct field *field = type->fields; field < type->fields + type->count; field++) {
        size_t at = field->offset;
        if (field->type == FIELD_TEXT)
            AT(char *, to, at) = text_copy(AT(char *, from, at));
        else if (field->type == FIELD_JSON)
            AT(json_t *, to, at) = json_deep_copy(AT(json_t *, from, at));
        else if (field->type == FIELD_STRUCT)
            record_copy(field->of, (char *)to + at, (const char *)from + at);
        else if (has_items(field) && AT(void *, from, at))
            copy_items(field, to, from);
    }
}

static bool items_equal(const struct field *field, const void *a, const void *b)
{
    bool equal = item_count(field, a) == item_count(field, b) &&
                 !AT(void *, a, field->offset) == !AT(void *, b, field->offset);
    for (size_t i = 0; equal && i < item_count(field, a); i++)
        equal = record_equal(field->of, item_at(field, a, i), item_at(field, b, i));
    return equal;
}

static bool field_equal(const struct field *field, const void *a, const void *b)
{
    const char *left = (const char *)a + field->offset, *right = (const char *)b + field->offset;
    if (field->type == FIELD_TEXT)
        return same_text(AT(char *, left, 0), AT(char *, right, 0));
    if (field->type == FIELD_CHARS)
        return strcmp(left, right) == 0;
    if (field->type == FIELD_STRUCT)
        return record_equal(field->of, left, right);
    if (field->type == FIELD_JSON && json_equal(AT(json_t *, left, 0), AT(json_t *, right, 0)))
        return true;
    return has_items(field) ? items_equal(field, a, b) : memcmp(left, right, field->size) == 0;
}

bool record_equal(const struct record_type *type, const void *a, const void *b)
{
    for (const struct field *field = type->fields; field < type->fields + type->count; field++)
        if (!field_equal(field, a, b))
            return false;
    return true;
}

void record_free(const struct record_type *type, void *record)
{
    for (const struct field *field = type->fields; field < type->fields + type->count; field++) {
        for (size_t i = 0; has_items(field) && i < item_count(field, record); i++)
            record_free(field->of, item_at(field, record, i));
        if (field->type == FIELD_TEXT || has_items(field))
            free(AT(void *, record, field->offset));
        else if (field->type == FIELD_JSON)
            json_decref(AT(json_t *, record, field->offset));
        else if (field->type == FIELD_STRUCT)
            record_free(field->of, (char *)record + field->offset);
    }
}

void *record_new(const struct record_type *type, const json_t *json)
{
    void *record = allocate(1, type->size);
    read_fields(type, json, record);
    return record;
}

void record_delete(const struct record_type *type, void *record)
{
    if (record)
        record_free(type, record);
    free(record);
}
