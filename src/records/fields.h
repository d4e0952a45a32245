// A record is a struct and a table of its fields. The table drives writing and reading JSON,
// copying and freeing, so a new field needs only its member and its row:
//
//     #define RECORD struct step
//     RECORD_TYPE(step_type, "step", {FIELD(time_us)}, {FIELD(rank), .optional = true});
//     #undef RECORD
#ifndef RECORDS_FIELDS_H
#define RECORDS_FIELDS_H

#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "records/json.h"

#define FIELD_UNLIMITED INT64_MAX

// Each with its member's type, and the value that stands for null.
enum field_type {
    FIELD_TEXT,    // char *; NULL
    FIELD_CHARS,   // char[]
    FIELD_INT,     // int or int64_t, not negative; NOBODY
    FIELD_COUNT,   // size_t, uint64_t or unsigned
    FIELD_REAL,    // double; NaN
    FIELD_FLAG,    // bool; or int, with NOBODY
    FIELD_CHOICE,  // an enum or a bool, written by name; a value whose name is NULL
    FIELD_STRUCT,  // a struct
    FIELD_POINTER, // a pointer to one struct; NULL
    FIELD_LIST,    // a pointer to items, and a size_t that counts them
    FIELD_MAP,     // the same, written as an object: an item's first field is its key
    FIELD_JSON     // json_t *; NULL
};

struct field {
    const char *name; // NULL where the item of a list or map is written as this value alone
    enum field_type type;
    size_t offset, size;
    const struct record_type *of; // a struct's, or an item's
    size_t count_offset;          // of a list or a map
    const char *const *choices;
    size_t choice_count;
    int otherwise; // the choice that null and names of later releases are read as

    bool zero_is_null; // 0, false, "" or a NULL list stands for null
    bool optional;     // left out where it would be null
    bool is_limit;     // FIELD_UNLIMITED is written as "unlimited"
    bool required;     // a record without it is not valid
    int column;        // in the CSV export, from 1; it serves all records with a field of this name
    bool compared;     // `compare` says where it differs between runs
    // For fields that depend on others. They are given the struct, and affect only writing.
    bool (*is_known)(const void *record), (*is_written)(const void *record);
};

struct record_type {
    const char *kind; // written as "record"; NULL for a part of a record
    size_t size;
    const struct field *fields;
    size_t count;
};

// clang-format off
#define RECORD_TYPE(variable, kind, ...)                                                           \
    const struct record_type variable = {kind, sizeof(RECORD), (const struct field[]){__VA_ARGS__},\
                                         COUNT_OF(((const struct field[]){__VA_ARGS__}))}

#define MEMBER(member) (((RECORD *)0)->member)
#define FIELD_OF_TYPE(key, member, field_type)                                                     \
    .name = (key), .type = (field_type), .offset = offsetof(RECORD, member),                       \
    .size = sizeof(__typeof__(MEMBER(member)))

// A text, number, flag or JSON value, by its member's type.
#define FIELD(member) FIELD_AS(#member, member)
#define FIELD_AS(key, member)                                                                      \
    FIELD_OF_TYPE(key, member, _Generic(&MEMBER(member),                                           \
        char **: FIELD_TEXT, const char **: FIELD_TEXT, char (*)[]: FIELD_CHARS,                   \
        int *: FIELD_INT, long *: FIELD_INT, long long *: FIELD_INT,                               \
        unsigned *: FIELD_COUNT, unsigned long *: FIELD_COUNT,                                     \
        double *: FIELD_REAL, bool *: FIELD_FLAG, json_t **: FIELD_JSON))
#define CHOICE_FIELD(key, member, names)                                                           \
    FIELD_OF_TYPE(key, member, FIELD_CHOICE), .choices = (names), .choice_count = COUNT_OF(names)
#define STRUCT_FIELD(member, type) FIELD_OF_TYPE(#member, member, FIELD_STRUCT), .of = &(type)
#define POINTER_FIELD(member, type) FIELD_OF_TYPE(#member, member, FIELD_POINTER), .of = &(type)
#define LIST_FIELD(key, items, count, type)                                                        \
    FIELD_OF_TYPE(key, items, FIELD_LIST), .count_offset = offsetof(RECORD, count), .of = &(type)
#define MAP_FIELD(key, items, count, type)                                                         \
    FIELD_OF_TYPE(key, items, FIELD_MAP), .count_offset = offsetof(RECORD, count), .of = &(type)
// clang-format on

// The items of a list of texts, and of a map from names to texts.
struct named_text {
    char *name, *value;
};
extern const struct record_type text_type, named_text_type;

json_t *record_to_json(const struct record_type *type, const void *record);
json_t *field_to_json(const struct field *field, const void *record);

// Sets all of `record`: what `json` lacks is null, and NULL lacks everything. False if a required
// field is missing, or a field has the wrong type and was read as null. Free it in either case.
// Lists can be added to with APPEND.
bool record_from_json(const struct record_type *type, const json_t *json, void *record);

// The same in new memory, with what is mistyped as null. record_delete frees it, and takes NULL.
void *record_new(const struct record_type *type, const json_t *json);
void record_delete(const struct record_type *type, void *record);

// Members without a field are copied as they are.
void record_copy(const struct record_type *type, void *to, const void *from);
// Members without a field do not count.
bool record_equal(const struct record_type *type, const void *a, const void *b);
// For a record that owns what its fields point to, as one that was read or copied does.
void record_free(const struct record_type *type, void *record);

#endif
