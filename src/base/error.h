// Errors as values: a function that can fail returns NULL, or an error that its caller now owns.
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdbool.h>

// The process's exit codes.
enum code {
    CODE_PASSED = 0,
    CODE_INTERNAL = 1, // also I/O
    CODE_CUDA = 2,
    CODE_COMMUNICATION = 3,
    CODE_HANG = 4,
    CODE_UNSUPPORTED = 5, // also no device or no memory
    CODE_USAGE = 6,
    CODE_FAILED = 7,
    CODE_INCONCLUSIVE = 8,
    CODE_SIGNAL = 128 // plus the signal's number
};

struct error {
    enum code code;
    bool agreed; // every process holds this error, so they can still end in step
    char *message;
};

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

struct error *fail(enum code code, const char *format, ...) PRINTF_LIKE(2)
    __attribute__((returns_nonnull, warn_unused_result));

// Puts "context: " before the message. NULL passes through.
struct error *error_context(struct error *error, const char *format, ...) PRINTF_LIKE(2);

// For an error that all processes are known to have. NULL passes through.
struct error *error_agreed(struct error *error);

// For clean-up paths: returns `first` if there is one, and frees the other.
struct error *error_first(struct error *first, struct error *second);

void error_free(struct error *error);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *error_ = (call);                                                             \
        if (error_)                                                                                \
            return error_;                                                                         \
    } while (0)

#endif
