#ifndef RECORDS_OUTPUT_MARKUP_H
#define RECORDS_OUTPUT_MARKUP_H

// Any bytes as XML or HTML text, fit for an element or an attribute in double quotes. Free it.
char *markup_escaped(const char *raw);

#endif
