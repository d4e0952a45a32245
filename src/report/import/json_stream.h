// Cuts a JSON file into pieces for Jansson: each element of its list of results, and what stands
// before and after that list. So a file that is cut off still gives all that is whole in it.
#ifndef REPORT_IMPORT_JSON_STREAM_H
#define REPORT_IMPORT_JSON_STREAM_H

#include <jansson.h>

#include "report/import/line_reader.h"

enum json_part {
    JSON_PART_NONE,   // the file has ended
    JSON_PART_HEAD,   // an object's members before "results"
    JSON_PART_RESULT, // an element of that list
    JSON_PART_TAIL,   // the members after it
    JSON_PART_WHOLE,  // an object without such a list, alone or in an array
    JSON_PART_CUT     // the file ends within a piece, or goes on as something else
};

struct json_stream {
    struct reader *reader;
    bool in_results;
};

// `*object` is the caller's, and NULL for a piece that is not valid JSON.
enum json_part json_stream_next(struct json_stream *stream, json_t **object);

#endif
