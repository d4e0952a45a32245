#include "modes/soak/counter_deltas.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

#define CLOCK_NAME "gpu_clock_mhz"
#define TEMPERATURE_NAME "gpu_temperature_c"

enum {
    CLEARLY_FASTER = 3,
    FEW = 10 // so many errors or drops slow nothing down
};

// A weighted majority vote, which finds the host with most of the change in constant memory.
static void add_moved(struct moved *sum, const struct moved *more)
{
    sum->change += more->change;
    sum->state = more->state > sum->state ? more->state : sum->state;
    if (more->process == sum->process) {
        sum->lead += more->lead;
        return;
    }
    if (more->lead > sum->lead || sum->change == more->change)
        sum->process = more->process;
    sum->lead = fabs(sum->lead - more->lead);
}

void movement_add(struct movement *sum, const struct movement *more)
{
    for (enum sign sign = 0; sign < SIGN_COUNT; sign++)
        add_moved(&sum->of[sign], &more->of[sign]);
    double least = sum->least_clock_mhz.value, clock = more->least_clock_mhz.value;
    if (clock > 0 && (least == 0 || clock < least))
        sum->least_clock_mhz = more->least_clock_mhz;
    if (more->most_temperature_c.value > sum->most_temperature_c.value)
        sum->most_temperature_c = more->most_temperature_c;
}

static const char *host_of(const struct job *job, int process)
{
    return job->processes[process].host_name;
}

static void set_extreme(json_t *object, const char *name, const char *key, struct extreme extreme,
                        const struct job *job)
{
    if (extreme.value > 0)
        json_object_set_new(object, name,
                            json_pack("{sIso}", key, (json_int_t)extreme.value, "host",
                                      json_text(host_of(job, extreme.process))));
}

json_t *movement_to_json(const struct movement *movement, const struct job *job)
{
    json_t *object = json_object();
    for (enum sign sign = 0; sign < SIGN_COUNT; sign++) {
        const struct moved *moved = &movement->of[sign];
        if (moved->change == 0)
            continue;
        json_t *entry = json_pack("{sIssso}", "change", (json_int_t)fmin(moved->change, 0x1p62),
                                  "class", class_name(sign_class(sign)), "host",
                                  json_text(host_of(job, moved->process)));
        if (moved->state == READING_AT_LEAST)
            json_object_set_new(entry, "at_least", json_true());
        json_object_set_new(object, sign_name(sign), entry);
    }
    set_extreme(object, CLOCK_NAME, "least", movement->least_clock_mhz, job);
    set_extreme(object, TEMPERATURE_NAME, "most", movement->most_temperature_c, job);
    return object;
}

// `usual` is the change to expect in as much time, or NaN.
static bool is_telling(enum sign sign, double change, double usual)
{
    enum sign_class class = sign_class(sign);
    if (class == CLASS_CONGESTION || class == CLASS_LOSS)
        return change > CLEARLY_FASTER * usual + FEW;
    bool is_rare = class_is_fault(class) && class != CLASS_LINK_ERROR;
    return change > (is_rare || isnan(usual) ? 0 : CLEARLY_FASTER * usual);
}

static bool is_on_one_host(const struct moved *moved)
{
    return moved->lead > moved->change / 2;
}

// Congestion and loss show where their victims are, so they point to nobody.
static bool points_to_host(enum sign sign, const struct moved *moved)
{
    enum sign_class class = sign_class(sign);
    return (class_is_fault(class) || class == CLASS_THROTTLE) && is_on_one_host(moved) &&
           (class != CLASS_LINK_ERROR || moved->change > FEW);
}

static const char *suggestion(enum sign sign, const struct moved *moved)
{
    static const char *const by_class[CLASS_COUNT] = {
        [CLASS_FLAP] = "a link that went down",
        [CLASS_LINK_ERROR] = "a bad cable or optics",
        [CLASS_FATAL] = "a failed NIC",
        [CLASS_GPU_FAULT] = "a faulty GPU",
        [CLASS_THROTTLE] = "a hot GPU",
        [CLASS_CONGESTION] = "congestion",
        [CLASS_LOSS] = "packets lost to congestion or a bad link"};
    if (sign_class(sign) == CLASS_LINK_ERROR && moved->change <= FEW)
        return NULL;
    return sign == SIGN_GPU_POWER_BRAKE ? "a power-braked GPU" : by_class[sign_class(sign)];
}

static void explain_sign(char **text, enum sign sign, const struct moved *moved, double usual,
                         const struct job *job)
{
    text_append(text, "%s%s rose by %s%.0f", *text ? "\n" : "", sign_name(sign),
                moved->state == READING_AT_LEAST ? "at least " : "", moved->change);
    if (usual >= 1)
        text_append(text, " (usually %.0f)", usual);
    if (is_on_one_host(moved))
        text_append(text, "%s on host %s", moved->lead < moved->change ? ", mostly" : "",
                    host_of(job, moved->process));
    else
        text_append(text, " on several hosts, such as %s", host_of(job, moved->process));
    if (suggestion(sign, moved))
        text_append(text, ", which suggests %s", suggestion(sign, moved));
    text_append(text, ".");
}

char *movement_explain(const struct movement *during, double during_seconds,
                       const struct movement *before, double before_seconds, const struct job *job,
                       const char **suspect_host)
{
    char *text = NULL;
    int suspect = NOBODY;
    bool agreed = true;
    for (enum sign sign = 0; sign < SIGN_COUNT; sign++) {
        const struct moved *moved = &during->of[sign];
        double usual =
            before_seconds > 0 ? before->of[sign].change * during_seconds / before_seconds : NAN;
        if (!is_telling(sign, moved->change, usual))
            continue;
        explain_sign(&text, sign, moved, usual, job);
        if (points_to_host(sign, moved)) {
            agreed &= suspect == NOBODY || suspect == moved->process;
            suspect = moved->process;
        }
    }
    if (suspect_host)
        *suspect_host = agreed && suspect != NOBODY ? host_of(job, suspect) : NULL;
    return text;
}

void movement_each(const struct movement *movement,
                   void (*visit)(void *context, const char *name, const char *class_name,
                                 double value, bool is_gauge),
                   void *context)
{
    for (enum sign sign = 0; sign < SIGN_COUNT; sign++)
        if (movement->of[sign].state != READING_ABSENT)
            visit(context, sign_name(sign), class_name(sign_class(sign)), movement->of[sign].change,
                  false);
    if (movement->least_clock_mhz.value > 0)
        visit(context, CLOCK_NAME, "gpu", movement->least_clock_mhz.value, true);
    if (movement->most_temperature_c.value > 0)
        visit(context, TEMPERATURE_NAME, "gpu", movement->most_temperature_c.value, true);
}
