#include "modes/soak/counter_deltas.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "stats/majority.h"

#define CLOCK_NAME "gpu_clock_mhz"
#define TEMPERATURE_NAME "gpu_temperature_c"

enum {
    CLEARLY_FASTER = 3,
    FEW = 10 // so many errors or drops slow nothing down
};

// A weighted majority vote, which finds the host with most of the change in constant memory.
static void add_delta(struct counter_delta *sum, const struct counter_delta *more)
{
    sum->change += more->change;
    sum->state = more->state > sum->state ? more->state : sum->state;
    sum->process = sum->change == more->change ? more->process : sum->process;
    majority_vote(&sum->process, &sum->lead, more->process, more->lead);
}

void counter_deltas_add(struct counter_deltas *sum, const struct counter_deltas *more)
{
    for (enum health_counter which = 0; which < HEALTH_COUNT; which++)
        add_delta(&sum->of[which], &more->of[which]);
    double min = sum->min_clock_mhz.value, clock = more->min_clock_mhz.value;
    if (clock > 0 && (min == 0 || clock < min))
        sum->min_clock_mhz = more->min_clock_mhz;
    if (more->max_temperature_c.value > sum->max_temperature_c.value)
        sum->max_temperature_c = more->max_temperature_c;
}

static const char *host_of(const struct job *job, int process)
{
    return job->processes[process].host_name;
}

struct counter_records counter_deltas_list(const struct counter_deltas *deltas,
                                           const struct job *job)
{
    struct counter_records list = {0};
    for (enum health_counter which = 0; which < HEALTH_COUNT; which++) {
        const struct counter_delta *delta = &deltas->of[which];
        if (delta->change != 0)
            APPEND(list.each, list.count,
                   (struct counter_record){
                       health_counter_name(which), class_name(health_counter_class(which)),
                       host_of(job, delta->process), (int64_t)fmin(delta->change, 0x1p62), NOBODY,
                       NOBODY, delta->state == READING_AT_LEAST});
    }
    struct extreme clock = deltas->min_clock_mhz, heat = deltas->max_temperature_c;
    if (clock.value > 0)
        APPEND(list.each, list.count,
               (struct counter_record){CLOCK_NAME, .host = host_of(job, clock.process),
                                       .change = NOBODY, .least = (int64_t)clock.value,
                                       .most = NOBODY});
    if (heat.value > 0)
        APPEND(list.each, list.count,
               (struct counter_record){TEMPERATURE_NAME, .host = host_of(job, heat.process),
                                       .change = NOBODY, .least = NOBODY,
                                       .most = (int64_t)heat.value});
    return list;
}

json_t *counter_deltas_to_json(const struct counter_deltas *deltas, const struct job *job)
{
    struct counter_records list = counter_deltas_list(deltas, job);
    json_t *json = record_to_json(&counters_type, &list);
    free(list.each);
    return json;
}

// `usual` is the change to expect in as much time, or NaN.
static bool is_telling(enum health_counter which, double change, double usual)
{
    enum health_class class = health_counter_class(which);
    if (class == CLASS_CONGESTION || class == CLASS_LOSS)
        return change > CLEARLY_FASTER * usual + FEW;
    bool is_rare = class_is_fault(class) && class != CLASS_LINK_ERROR;
    return change > (is_rare || isnan(usual) ? 0 : CLEARLY_FASTER * usual);
}

static bool is_on_one_host(const struct counter_delta *deltas)
{
    return deltas->lead > deltas->change / 2;
}

// Congestion and loss show where their victims are, so they point to nobody.
static bool points_to_host(enum health_counter which, const struct counter_delta *deltas)
{
    enum health_class class = health_counter_class(which);
    return (class_is_fault(class) || class == CLASS_THROTTLE) && is_on_one_host(deltas) &&
           (class != CLASS_LINK_ERROR || deltas->change > FEW);
}

static const char *suggestion(enum health_counter which, const struct counter_delta *deltas)
{
    static const char *const by_class[CLASS_COUNT] = {
        [CLASS_FLAP] = "a link that went down",
        [CLASS_LINK_ERROR] = "a bad cable or optics",
        [CLASS_FATAL] = "a failed NIC",
        [CLASS_GPU_FAULT] = "a faulty GPU",
        [CLASS_THROTTLE] = "a hot GPU",
        [CLASS_CONGESTION] = "congestion",
        [CLASS_LOSS] = "packets lost to congestion or a bad link"};
    if (health_counter_class(which) == CLASS_LINK_ERROR && deltas->change <= FEW)
        return NULL;
    return which == HEALTH_GPU_POWER_BRAKE ? "a power-braked GPU"
                                           : by_class[health_counter_class(which)];
}

static void explain_counter(char **text, enum health_counter which,
                            const struct counter_delta *deltas, double usual, const struct job *job)
{
    text_append(text, "%s%s rose by %s%.0f", *text ? "\n" : "", health_counter_name(which),
                deltas->state == READING_AT_LEAST ? "at least " : "", deltas->change);
    if (usual >= 1)
        text_append(text, " (usually %.0f)", usual);
    if (is_on_one_host(deltas))
        text_append(text, "%s on host %s", deltas->lead < deltas->change ? ", mostly" : "",
                    host_of(job, deltas->process));
    else
        text_append(text, " on several hosts, such as %s", host_of(job, deltas->process));
    if (suggestion(which, deltas))
        text_append(text, ", which suggests %s", suggestion(which, deltas));
    text_append(text, ".");
}

char *counter_deltas_explain(const struct counter_deltas *during, double during_seconds,
                             const struct counter_deltas *before, double before_seconds,
                             const struct job *job, const char **suspect_host)
{
    char *text = NULL;
    int suspect = NOBODY;
    bool agreed = true;
    for (enum health_counter which = 0; which < HEALTH_COUNT; which++) {
        const struct counter_delta *deltas = &during->of[which];
        double usual =
            before_seconds > 0 ? before->of[which].change * during_seconds / before_seconds : NAN;
        if (!is_telling(which, deltas->change, usual))
            continue;
        explain_counter(&text, which, deltas, usual, job);
        if (points_to_host(which, deltas)) {
            agreed &= suspect == NOBODY || suspect == deltas->process;
            suspect = deltas->process;
        }
    }
    if (suspect_host)
        *suspect_host = agreed && suspect != NOBODY ? host_of(job, suspect) : NULL;
    return text;
}

void counter_deltas_each(const struct counter_deltas *counter_deltas,
                         void (*visit)(void *context, const char *name, const char *class_name,
                                       double value, bool is_gauge),
                         void *context)
{
    for (enum health_counter which = 0; which < HEALTH_COUNT; which++)
        if (counter_deltas->of[which].state != READING_ABSENT)
            visit(context, health_counter_name(which), class_name(health_counter_class(which)),
                  counter_deltas->of[which].change, false);
    if (counter_deltas->min_clock_mhz.value > 0)
        visit(context, CLOCK_NAME, "gpu", counter_deltas->min_clock_mhz.value, true);
    if (counter_deltas->max_temperature_c.value > 0)
        visit(context, TEMPERATURE_NAME, "gpu", counter_deltas->max_temperature_c.value, true);
}
