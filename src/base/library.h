// Libraries that are loaded when first needed, so that the program starts on hosts without them.
#ifndef BASE_LIBRARY_H
#define BASE_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct library_function {
    const char *name;
    void **pointer;
};

// Loads `file` for good and sets the pointers that are still NULL, or says why it cannot.
struct error *library_load(const char *file, const struct library_function *functions,
                           size_t count);

// Drops `error`, for callers that can do without the library.
bool library_is_loaded(struct error *error);

// For a list of X(TYPE, NAME, PARAMETERS, ARGUMENTS). LIBRARY_FORWARD defines NAME itself, so that
// a header's inline functions work too. It is hidden, or MPI's own calls would come here.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LIBRARY_POINTER(type, name, parameters, arguments) static type(*loaded_##name) parameters;
#define LIBRARY_ENTRY(type, name, parameters, arguments) {#name, (void **)&loaded_##name},
#define LIBRARY_FORWARD(type, name, parameters, arguments)                                         \
    __attribute__((visibility("hidden"))) type(name) parameters                                    \
    {                                                                                              \
        return loaded_##name arguments;                                                            \
    }
// NOLINTEND(bugprone-macro-parentheses)

#endif
