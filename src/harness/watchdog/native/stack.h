// Looks at where another thread of this process is, by interrupting it.
#ifndef HARNESS_WATCHDOG_NATIVE_STACK_H
#define HARNESS_WATCHDOG_NATIVE_STACK_H

#include <pthread.h>
#include <stdatomic.h>

#include "harness/watchdog/hang_analysis.h"

// Must outlive the thread: one that is held in the kernel writes to it whenever it returns.
struct stack_sample {
    void *frames[64];
    atomic_int depth;
};

// Call it early, while the dynamic loader is surely free.
void stack_prepare(void);

// `text` gets the files on the stack, innermost first.
enum stack stack_inspect(pthread_t thread, struct stack_sample *sample, char *text, size_t size);

#endif
