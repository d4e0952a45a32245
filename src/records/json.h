// Single JSON values, for what has no table of fields, such as evidence and other programs' files.
#ifndef RECORDS_JSON_H
#define RECORDS_JSON_H

#include <jansson.h>
#include <stdbool.h>

// A string, with '?' for bytes that are not UTF-8; null for NULL.
json_t *json_text(const char *text);
// Null for NaN and infinity.
json_t *json_number(double value);

// A member of an object, which may be NULL; NULL or NaN if it is absent or of another type.
const char *json_text_in(const json_t *object, const char *key);
double json_number_in(const json_t *object, const char *key);
// 0 if it is absent or of another type.
json_int_t json_integer_in(const json_t *object, const char *key);
bool json_has_text(const json_t *object, const char *key, const char *wanted);

// A record as a results file holds it. Free it.
char *record_line(const json_t *record);

#endif
