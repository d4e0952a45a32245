#include "tests/shims/fault.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { ANY = -1, CHUNK_BYTES = 4096 };

static const char *const kind_names[FAULT_KIND_COUNT] = {
    [FAULT_NONE] = "-",
    [FAULT_LOW_BIT] = "low_bit",
    [FAULT_HIGH_BIT] = "high_bit",
    [FAULT_LAST_BLOCK] = "last_block",
    [FAULT_NAN] = "nan",
    [FAULT_SWAP_BLOCKS] = "swap_blocks",
    [FAULT_SWAP_CHUNKS] = "swap_chunks",
    [FAULT_OVERRUN] = "overrun",
    [FAULT_WRITE_INPUT] = "write_input",
    [FAULT_DROP] = "drop",
    [FAULT_MISROUTE] = "misroute",
    [FAULT_LOSE] = "lose",
    [FAULT_DOUBLE] = "double",
    [FAULT_DELAY] = "delay",
    [FAULT_SLEEP] = "sleep",
    [FAULT_SPIN] = "spin",
    [FAULT_ERROR] = "error",
    [FAULT_STALL] = "stall",
    [FAULT_ASYNC_ERROR] = "async_error",
};

static struct {
    enum fault_kind kind;
    char call[32];
    long bytes, rank, nth, every, from, to, block, us;
} fault = {
    .bytes = ANY, .rank = ANY, .nth = ANY, .every = 1, .from = 1, .to = LONG_MAX, .us = 2000};

static int trace_file = -1;
static pthread_once_t once = PTHREAD_ONCE_INIT;

// A fault that is silently left out would let a test pass for the wrong reason.
static _Noreturn void give_up(const char *problem, const char *subject)
{
    fprintf(stderr, "fault injection: %s: %s\n", problem, subject);
    abort();
}

static enum fault_kind parse_kind(const char *word)
{
    for (int kind = FAULT_NONE + 1; kind < FAULT_KIND_COUNT; kind++)
        if (strcmp(word, kind_names[kind]) == 0)
            return (enum fault_kind)kind;
    give_up("unknown kind", word);
}

static void parse_setting(const char *word)
{
    const struct {
        const char *key;
        long *value;
    } numbers[] = {{"bytes=", &fault.bytes}, {"rank=", &fault.rank},  {"nth=", &fault.nth},
                   {"from=", &fault.from},   {"to=", &fault.to},      {"block=", &fault.block},
                   {"us=", &fault.us},       {"every=", &fault.every}};

    if (sscanf(word, "call=%31s", fault.call) == 1)
        return;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        size_t length = strlen(numbers[i].key);
        if (strncmp(word, numbers[i].key, length) != 0)
            continue;
        char *end;
        *numbers[i].value = strtol(word + length, &end, 10);
        if (end > word + length && *end == '\0' && *numbers[i].value >= 0)
            return;
    }
    give_up("bad setting", word);
}

static void read_environment(void)
{
    const char *path = getenv("TEST_TRACE");
    if (path && (trace_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) < 0)
        give_up("cannot write", path);

    const char *text = getenv("TEST_FAULT");
    if (!text || !*text)
        return;
    char copy[256], *rest = copy;
    snprintf(copy, sizeof copy, "%s", text);
    fault.kind = parse_kind(strsep(&rest, ","));
    while (rest)
        parse_setting(strsep(&rest, ","));
}

static bool is_chosen(const struct fault_call *call, unsigned long *matches)
{
    bool moves_data = strcmp(call->name, "init") != 0 && strcmp(call->name, "finalize") != 0;
    if (fault.call[0] ? strcmp(call->name, fault.call) != 0 : !moves_data)
        return false;
    if (fault.bytes != ANY && call->bytes != (size_t)fault.bytes)
        return false;
    if (fault.rank != ANY && call->rank != fault.rank)
        return false;
    long number = (long)++*matches;
    if (fault.every > 1 && number % fault.every != 0)
        return false;
    return fault.nth == ANY ? number >= fault.from && number <= fault.to : number == fault.nth;
}

static void hold_up(enum fault_kind kind)
{
    struct timespec delay = {fault.us / 1000000, fault.us % 1000000 * 1000};
    if (kind == FAULT_DELAY)
        while (nanosleep(&delay, &delay) != 0)
            continue;
    if (kind == FAULT_SLEEP)
        for (;;)
            pause();
    if (kind == FAULT_SPIN)
        for (;;)
            continue;
}

enum fault_kind fault_enter(const struct fault_call *call, unsigned long *matches)
{
    pthread_once(&once, read_environment);
    enum fault_kind kind = is_chosen(call, matches) ? fault.kind : FAULT_NONE;
    if (trace_file >= 0)
        dprintf(trace_file, "%d %s %zu %s %s\n", call->rank, call->name, call->bytes,
                call->in_place ? "in" : "out", kind_names[kind]);
    hold_up(kind);
    return kind;
}

void trace_note(const char *format, ...)
{
    pthread_once(&once, read_environment);
    if (trace_file < 0)
        return;
    char note[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    dprintf(trace_file, "# %s\n", note);
}

static size_t block_bytes(const struct fault_buffer *buffer)
{
    return buffer->bytes / (size_t)buffer->blocks;
}

static char *block_start(const struct fault_buffer *buffer, long block)
{
    return buffer->data + (size_t)(block % buffer->blocks) * block_bytes(buffer);
}

// Data that travels as plain bytes is taken for floats, where there is room for one.
static size_t value_bytes(const struct fault_buffer *buffer)
{
    bool plain = buffer->element == 1 || buffer->element > sizeof(double);
    if (!plain)
        return buffer->element;
    return block_bytes(buffer) >= sizeof(float) ? sizeof(float) : 1;
}

static char *middle_value(const struct fault_buffer *buffer, long block)
{
    size_t width = value_bytes(buffer);
    return block_start(buffer, block) + block_bytes(buffer) / width / 2 * width;
}

static void flip_high_bit(const struct fault_buffer *buffer, long block)
{
    middle_value(buffer, block)[value_bytes(buffer) - 1] ^= 0x40;
}

static void swap(char *left, char *right, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        char kept = left[i];
        left[i] = right[i];
        right[i] = kept;
    }
}

static void swap_blocks(const struct fault_buffer *buffer, long block)
{
    size_t half = buffer->bytes / value_bytes(buffer) / 2 * value_bytes(buffer);
    if (buffer->blocks > 1)
        swap(block_start(buffer, block), block_start(buffer, block + 1), block_bytes(buffer));
    else
        swap(buffer->data, buffer->data + half, half);
}

static void swap_chunks(const struct fault_buffer *buffer, long block)
{
    if (block_bytes(buffer) / CHUNK_BYTES < 2)
        give_up("a block is too small", kind_names[FAULT_SWAP_CHUNKS]);
    swap(block_start(buffer, block), block_start(buffer, block) + CHUNK_BYTES, CHUNK_BYTES);
}

void fault_corrupt_message(enum fault_kind kind, const struct fault_buffer *copy_of_input)
{
    if (copy_of_input->bytes == 0)
        return;
    if (kind == FAULT_MISROUTE)
        swap_blocks(copy_of_input, 0);
    if (kind == FAULT_LOSE)
        memset(copy_of_input->data, 0, copy_of_input->bytes);
}

void fault_corrupt_buffers(enum fault_kind kind, const struct fault_buffer *input,
                           const struct fault_buffer *output)
{
    if (kind == FAULT_WRITE_INPUT && input->bytes > 0)
        *middle_value(input, 0) ^= 1;
    if (output->bytes == 0)
        return;
    if (kind == FAULT_LOW_BIT)
        *middle_value(output, fault.block) ^= 1;
    if (kind == FAULT_HIGH_BIT)
        flip_high_bit(output, fault.block);
    if (kind == FAULT_LAST_BLOCK)
        flip_high_bit(output, output->blocks - 1);
    if (kind == FAULT_NAN)
        memset(middle_value(output, fault.block), 0xff, value_bytes(output));
    if (kind == FAULT_SWAP_BLOCKS)
        swap_blocks(output, fault.block);
    if (kind == FAULT_SWAP_CHUNKS)
        swap_chunks(output, fault.block);
    if (kind == FAULT_OVERRUN)
        output->data[output->bytes] ^= 0x55;
}
