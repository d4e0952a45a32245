#include "report/soak_history.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum { MAX_SERIES = 512, MAX_COUNTERS = 128 };
#define LONGEST_SOAK 1e9 // seconds

static void merge_bin(struct bin *sum, const struct bin *more)
{
    if (sum->windows == 0 || more->windows == 0) {
        *sum = sum->windows ? *sum : *more;
        return;
    }
    sum->windows += more->windows;
    float share = (float)more->windows / (float)sum->windows;
    sum->busbw += share * (more->busbw - sum->busbw);
    sum->p50_us += share * (more->p50_us - sum->p50_us);
    sum->min_busbw = fminf(sum->min_busbw, more->min_busbw);
    sum->max_busbw = fmaxf(sum->max_busbw, more->max_busbw);
    sum->max_p99_us = fmaxf(sum->max_p99_us, more->max_p99_us);
    sum->max_us = fmaxf(sum->max_us, more->max_us);
}

static bool is_gauge(const char *class_name)
{
    return strcmp(class_name, "least") == 0 || strcmp(class_name, "most") == 0;
}

static float combine(const struct counter_series *counter, float a, float b)
{
    if (!is_gauge(counter->class_name))
        return a + b;
    return counter->class_name[0] == 'l' ? fminf(a, b) : fmaxf(a, b);
}

static float no_reading(const struct counter_series *counter)
{
    return is_gauge(counter->class_name) ? NAN : 0;
}

static void widen(struct history *history)
{
    for (size_t to = 0; to < TIME_BINS; to++) {
        bool has = to < TIME_BINS / 2;
        for (size_t i = 0; i < history->load_count; i++) {
            struct bin *bins = history->loads[i]->bins, sum = {0};
            for (size_t from = 2 * to; has && from < 2 * to + 2; from++)
                merge_bin(&sum, &bins[from]);
            bins[to] = sum;
        }
        for (size_t i = 0; i < history->counter_count; i++) {
            struct counter_series *counter = history->counters[i];
            counter->bins[to] =
                has ? combine(counter, counter->bins[2 * to], counter->bins[2 * to + 1])
                    : no_reading(counter);
        }
        history->stalls[to] = has ? history->stalls[2 * to] + history->stalls[2 * to + 1] : 0;
    }
    history->bin_seconds *= 2;
    history->bins = (history->bins + 1) / 2;
}

static size_t bin_at(struct history *history, double t)
{
    while (t / history->bin_seconds >= TIME_BINS)
        widen(history);
    size_t bin = (size_t)(t / history->bin_seconds);
    history->bins = bin < history->bins ? history->bins : bin + 1;
    return bin;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static struct load_series *load_of(struct history *history, const struct window_record *window)
{
    const char *collective = or_empty(window->collective), *type = or_empty(window->type),
               *op = or_empty(window->op);
    for (size_t i = 0; i < history->load_count; i++) {
        struct load_series *load = history->loads[i];
        if (load->size == window->size && load->in_place == window->in_place &&
            !strcmp(load->collective, collective) && !strcmp(load->type, type) &&
            !strcmp(load->op, op))
            return load;
    }
    if (history->load_count == MAX_SERIES)
        return NULL;
    struct load_series *load = NEW(struct load_series, 1);
    load->collective = text_format("%s", collective);
    load->type = text_format("%s", type);
    load->op = text_format("%s", op);
    load->size = window->size;
    load->in_place = window->in_place;
    APPEND(history->loads, history->load_count, load);
    return load;
}

static struct counter_series *counter_named(struct history *history, const char *name,
                                            const char *class_name)
{
    for (size_t i = 0; i < history->counter_count; i++)
        if (strcmp(history->counters[i]->name, name) == 0)
            return history->counters[i];
    if (history->counter_count == MAX_COUNTERS)
        return NULL;
    struct counter_series *counter = NEW(struct counter_series, 1);
    counter->name = text_format("%s", name);
    counter->class_name = text_format("%s", class_name);
    counter->largest = no_reading(counter);
    for (size_t i = 0; i < TIME_BINS; i++)
        counter->bins[i] = no_reading(counter);
    APPEND(history->counters, history->counter_count, counter);
    return counter;
}

static void add_counter(struct history *history, size_t bin, const struct counter_record *entry)
{
    const char *key = entry->least >= 0 ? "least" : entry->most >= 0 ? "most" : "change";
    double value = (double)(entry->least >= 0  ? entry->least
                            : entry->most >= 0 ? entry->most
                                               : entry->change);
    const char *class_name = is_gauge(key) ? key : or_empty(entry->class_name);
    struct counter_series *counter =
        value < 0 ? NULL : counter_named(history, entry->name, class_name);
    if (!counter)
        return;
    counter->bins[bin] = combine(counter, counter->bins[bin], (float)value);
    counter->total += is_gauge(key) ? 0 : value;
    if (key[0] == 'l' ? value >= counter->largest : value <= counter->largest)
        return;
    counter->largest = value;
    free(counter->host);
    counter->host = text_copy(entry->host);
}

void history_add_window(struct history **started, const struct window_record *window)
{
    double t = window->t, seconds = window->seconds;
    if (!(t >= 0 && t <= LONGEST_SOAK))
        return;
    if (!*started) {
        *started = NEW(struct history, 1);
        (*started)->bin_seconds = seconds > 0.01 ? fmin(seconds, LONGEST_SOAK) : 1;
        (*started)->counted_t = -1;
    }
    struct history *history = *started;
    size_t bin = bin_at(history, t);
    struct load_series *load = load_of(history, window);
    float busbw = (float)window->busbw;
    if (load && isfinite(busbw))
        merge_bin(&load->bins[bin], &(struct bin){1, busbw, busbw, busbw, (float)window->p50_us,
                                                  (float)window->p99_us, (float)window->max_us});
    if (t == history->counted_t)
        return;
    history->counted_t = t;
    for (size_t i = 0; i < window->counters.count; i++)
        add_counter(history, bin, &window->counters.each[i]);
}

void history_add_stall(struct history *history, double t)
{
    if (history && t >= 0 && t <= LONGEST_SOAK)
        history->stalls[bin_at(history, t)]++;
}

void history_free(struct history *history)
{
    if (!history)
        return;
    for (size_t i = 0; i < history->load_count; i++) {
        free(history->loads[i]->collective);
        free(history->loads[i]->type);
        free(history->loads[i]->op);
        free(history->loads[i]);
    }
    for (size_t i = 0; i < history->counter_count; i++) {
        free(history->counters[i]->name);
        free(history->counters[i]->class_name);
        free(history->counters[i]->host);
        free(history->counters[i]);
    }
    free(history->loads);
    free(history->counters);
    free(history);
}
