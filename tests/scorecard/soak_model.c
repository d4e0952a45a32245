#include "tests/scorecard/soak_model.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "modes/soak/soak_comms.h"
#include "stats/quantile.h"
#include "tests/scorecard/random.h"

#define LEAST_LOSS 0.2
#define LEAST_GAP 2e-3 // seconds
enum { PILOT_OPS = 15 };

static bool is_ring(const struct load *load)
{
    return load->test.collective->primitive != PRIMITIVE_ALLTOALL;
}

static struct transfer *transfers_of(const struct soak_model *model, size_t load)
{
    return model->transfers[!is_ring(&model->loads[load])];
}

static size_t port_count(const struct soak_model *model)
{
    return (size_t)model->fabric->cluster.port_count;
}

static void connect_group(struct soak_model *model, const int *members, int count)
{
    int rails = model->fabric->rails;
    for (int i = 0; i < count * rails; i++)
        for (int far = 0; far < 2; far++) {
            int port = members[i / rails] * rails + i % rails;
            int peer = members[(i / rails + (far ? count / 2 : 1)) % count];
            model->transfers[far][port] =
                (struct transfer){.from_port = port, .to_port = peer * rails + i % rails};
        }
}

void soak_model_form_groups(struct soak_model *model, uint64_t draw)
{
    int hosts = model->fabric->cluster.host_count;
    int64_t asked = model->options.soak.group_hosts;
    int size = asked == OPTION_UNSET ? hosts : (int)asked;
    int *groups = draw_groups(hash_add(model->fabric->seed, draw), hosts, size);
    int *members = NEW(int, hosts);
    for (int group = 0; group < hosts / size; group++) {
        int count = 0;
        for (int host = 0; host < hosts; host++)
            if (groups[host] == group)
                members[count++] = host;
        connect_group(model, members, count);
    }
    for (int far = 0; far < 2; far++)
        fabric_route(model->fabric, model->transfers[far], port_count(model));
    free(members);
    free(groups);
}

// Without noise. `faults` has a bit for each one that is in force.
static double lowest_rate(const struct soak_model *model, size_t load, unsigned faults)
{
    const struct transfer *transfers = transfers_of(model, load);
    double rate = INFINITY;
    for (size_t i = 0; i < port_count(model); i++) {
        rate = fmin(rate, transfers[i].rate);
        for (int k = 0; faults >> k; k++)
            if (faults >> k & 1 && transfers[i].limits[k] > 0)
                rate = fmin(rate, transfers[i].limits[k]);
    }
    return rate;
}

static double usual_seconds(struct soak_model *model, size_t load)
{
    double seconds[PILOT_OPS];
    for (int i = 0; i < PILOT_OPS; i++)
        seconds[i] = fabric_send(model->fabric, transfers_of(model, load), port_count(model),
                                 model->bytes[load]);
    return quantile(seconds, PILOT_OPS, 0.5);
}

// Accept fails a library that should fill the NICs on a fabric that cannot, so such fabrics get
// one that makes no such promise.
static void set_ceiling(struct soak_model *model, size_t index)
{
    struct load *load = &model->loads[index];
    double link_rate = model->fabric->cluster.hosts->link_rate;
    if (link_rate == 0)
        return;
    double seconds = model->bytes[index] / link_rate / 1e9;
    load->ceiling = (struct ceiling){
        .busbw = link_rate, .share = seconds, .assumes = is_ring(load) ? "ring" : "direct"};
    load->fills_nics = model->options.soak.group_hosts == OPTION_UNSET &&
                       seconds / usual_seconds(model, index) > (is_ring(load) ? 0.85 : 0.6);
    load->smaller.size = load->size / 2;
    load->smaller.seconds = usual_seconds(model, index) / 2;
}

static void add_load(struct soak_model *model, const char *name, double seconds)
{
    size_t index = model->load_set.count++;
    struct load *load = &model->loads[index];
    *load =
        (struct load){.test = {collective_named(name, strlen(name)), .type = VF_FLOAT}, .ranks = 2};
    model->bytes[index] = seconds * lowest_rate(model, index, 0) * 1e9;
    load_resize(load, seconds > 0 ? (size_t)model->bytes[index] : 64);
    if (seconds > 0)
        set_ceiling(model, index);
}

// The default mix, or a single collective.
static void draw_loads(struct soak_model *model)
{
    static const char *const names[] = {"all_reduce", "all_gather", "reduce_scatter", "alltoall"};
    uint64_t *random = &model->fabric->random;
    int only = draw_chance(random, 0.5) ? NOBODY : draw_chance(random, 0.5) * 3;
    for (int i = 0; i < (int)COUNT_OF(names); i++) {
        if (only == NOBODY)
            add_load(model, names[i], 0);
        if (only == NOBODY || only == i)
            add_load(model, names[i], draw_scale(random, 0.05, only == NOBODY ? 0.1 : 0.3));
    }
    load_set_settle(&model->load_set);
}

void soak_model_draw(struct soak_model *model, struct fabric *fabric)
{
    uint64_t *random = &fabric->random;
    int hosts = fabric->cluster.host_count;
    *model = (struct soak_model){.fabric = fabric};
    model->options = (struct options){
        .soak = {.window = 1, .lasting = 10, .log_every = INFINITY, .group_hosts = OPTION_UNSET},
        .tolerance_percent = 100 * fabric->cluster.tolerance,
        .oversubscription = fabric->cluster.oversubscription};
    model->options.soak.duration = draw_scale(random, 180, 900);
    if (hosts >= 4 && draw_chance(random, 0.25)) {
        model->options.soak.group_hosts = 2 + draw_below(random, hosts < 16 ? hosts / 2 - 1 : 7);
        model->options.soak.shuffle_every = draw_scale(random, 20, 200);
    }
    model->load_set = (struct load_set){.plan.options = &model->options, .loads = model->loads};
    model->gap_share = draw_scale(random, 0.02, 0.5);
    model->op_noise = draw_scale(random, 0.002, 0.1);
    model->second_noise = draw_scale(random, 0.002, 0.12);
    model->wander = draw_scale(random, 0.001, 0.03);
    model->wander_seconds = draw_scale(random, 10, 300);
    model->wander_draw = draw_bell(random);
    for (int far = 0; far < 2; far++)
        model->transfers[far] = NEW(struct transfer, port_count(model));
    soak_model_form_groups(model, 0);
    draw_loads(model);
}

// Over the large loads and the time from its start, beside the faults that began before it.
static double cost_of(struct soak_model *model, int index)
{
    const struct planted_fault *fault = &model->fabric->faults[index];
    double loss = 0, count = 0;
    unsigned earlier = 0;
    for (int k = 0; k < model->fabric->fault_count; k++)
        earlier |= (unsigned)(fault->start > 0 && model->fabric->faults[k].start <= 0) << k;
    for (size_t i = 0; i < model->load_set.count; i++) {
        if (!model->loads[i].sets_level)
            continue;
        double gigabytes = model->bytes[i] / 1e9;
        double others = model->healthy_seconds[i] - gigabytes / lowest_rate(model, i, 0);
        loss += 1 - (others + gigabytes / lowest_rate(model, i, earlier)) /
                        (others + gigabytes / lowest_rate(model, i, earlier | 1U << index));
        count++;
    }
    return loss / count * (fault->timing == TIMING_FLAPPING ? fault->length / fault->period : 1);
}

// Unlike in a diagnosis, a flapping fault may be in force for most of the time, and begin late.
static bool try_parts(struct soak_model *model)
{
    struct fabric *fabric = model->fabric;
    bool is_grouped = model->options.soak.group_hosts != OPTION_UNSET, counts = true;
    fabric->fault_count = 0;
    fabric_draw_faults(fabric, 0);
    for (struct planted_fault *fault = fabric->faults; fault < fabric->faults + fabric->fault_count;
         fault++) {
        if (fault->timing == TIMING_FLAPPING)
            fault->length = draw_between(&fabric->random, 1, 0.7 * fault->period);
        if (fault->timing == TIMING_LATE ||
            (fault->timing == TIMING_FLAPPING && draw_chance(&fabric->random, 0.5)))
            fault->start = model->start;
        // Other groups may not use it at all.
        counts &= !is_grouped || (fault->part != PART_LINK && fault->part != PART_UPLINK);
    }
    soak_model_form_groups(model, 0);
    for (int i = 0; i < fabric->fault_count; i++)
        counts &= cost_of(model, i) >= LEAST_LOSS;
    return counts;
}

static void plant_outage(struct soak_model *model)
{
    struct fabric *fabric = model->fabric;
    int host = draw_below(&fabric->random, fabric->cluster.host_count);
    fabric->faults[fabric->fault_count++] =
        (struct planted_fault){PART_HOST,
                               host,
                               host,
                               .loss = 1,
                               .timing = TIMING_FLAPPING,
                               .start = model->start,
                               .period = 1e6,
                               .length = draw_scale(&fabric->random, 11, 60)};
    soak_model_form_groups(model, 0);
}

void soak_model_plant(struct soak_model *model)
{
    uint64_t *random = &model->fabric->random;
    double kind = draw_uniform(random), duration = model->options.soak.duration;
    model->fault = kind < 0.65  ? SOAK_PARTS
                   : kind < 0.8 ? SOAK_DELAYS
                   : kind < 0.9 ? SOAK_OUTAGE
                                : SOAK_SLOW_DOWN;
    model->start = draw_between(random, 15, duration - 120);
    model->loss = draw_scale(random, LEAST_LOSS, 0.7);
    model->ramp = draw_chance(random, 0.5) * draw_between(random, 0, duration - 120 - model->start);
    model->late_rank = draw_below(random, (int)port_count(model));
    model->every = (int)draw_scale(random, 3, 50);
    model->sleeps_between = draw_chance(random, 0.3);
    for (size_t i = 0; i < model->load_set.count; i++)
        model->healthy_seconds[i] = usual_seconds(model, i);
    while (model->fault == SOAK_PARTS && !try_parts(model))
        ;
    if (model->fault == SOAK_OUTAGE)
        plant_outage(model);
}

// White from one second to the next, over a level that wanders.
static double common_noise(struct soak_model *model)
{
    uint64_t *random = &model->fabric->random;
    double passed = floor(model->fabric->now) - model->second;
    if (passed > 0) {
        double kept = exp(-passed / model->wander_seconds);
        model->second += passed;
        model->second_draw = draw_bell(random);
        model->wander_draw = kept * model->wander_draw + sqrt(1 - kept * kept) * draw_bell(random);
    }
    return exp(model->op_noise * draw_bell(random) + model->second_noise * model->second_draw +
               model->wander * model->wander_draw);
}

static struct off_cpu_time cpu_waits(const struct soak_model *model,
                                     const struct transfer *transfers)
{
    struct off_cpu_time waits = {0};
    for (size_t i = 0; i < port_count(model); i++) {
        waits.others += transfers[i].cpu_waits[0];
        if (transfers[i].cpu_waits[0] > waits.longest) {
            waits.longest = transfers[i].cpu_waits[0];
            waits.rank = transfers[i].from_port;
        }
    }
    waits.others = (waits.others - waits.longest) / (double)(port_count(model) - 1);
    return waits;
}

// The barriers cross the fabric too.
static void wait_out_outages(struct fabric *fabric)
{
    for (int i = 0; i < fabric->fault_count; i++)
        while (fabric->faults[i].loss == 1 && fabric->faults[i].part == PART_HOST &&
               fault_is_in_force(&fabric->faults[i], fabric->now))
            fabric->now += 0.01;
}

struct op_sample soak_model_run(struct soak_model *model, size_t load)
{
    struct fabric *fabric = model->fabric;
    struct transfer *transfers = transfers_of(model, load);
    double began = fabric->now, age = began - model->start;
    double seconds = fabric_send(fabric, transfers, port_count(model), model->bytes[load]);
    double usual = model->bytes[load] / 1e9 / lowest_rate(model, load, 0);
    seconds += fmin(seconds, usual) * (common_noise(model) - 1);
    if (model->fault == SOAK_SLOW_DOWN && age > 0)
        seconds /= 1 - model->loss * (age < model->ramp ? age / model->ramp : 1);
    double gap = LEAST_GAP + model->gap_share * usual, sleep = 0;
    if (model->fault == SOAK_DELAYS && age > 0 && usual > 0 &&
        ++model->late_ops[load] % model->every == 0)
        sleep =
            model->every * (model->healthy_seconds[load] + gap) * model->loss / (1 - model->loss);
    *(model->sleeps_between ? &gap : &seconds) += sleep;
    fabric->now += seconds + gap;
    wait_out_outages(fabric);
    return (struct op_sample){seconds,
                              seconds,
                              seconds,
                              .cycle = fabric->now - began,
                              .asleep = {sleep, 0, model->late_rank},
                              .off_cpu = cpu_waits(model, transfers)};
}

char *soak_model_describe(const struct soak_model *model)
{
    const struct soak_settings *soak = &model->options.soak;
    char *text =
        text_format("%.0f s, %zu loads, noise %.1f%% and %.1f%%, wander %.1f%% over %.0f s",
                    soak->duration, model->load_set.count, 100 * model->op_noise,
                    100 * model->second_noise, 100 * model->wander, model->wander_seconds);
    if (soak->group_hosts != OPTION_UNSET)
        text_append(&text, ", groups of %d for %.0f s", (int)soak->group_hosts,
                    soak->shuffle_every);
    if (model->fault == SOAK_DELAYS)
        text_append(&text, "; rank %d delays 1 in %d", model->late_rank, model->every);
    if (model->fault == SOAK_SLOW_DOWN)
        text_append(&text, "; all slow down over %.0f s", model->ramp);
    if (model->fault == SOAK_DELAYS || model->fault == SOAK_SLOW_DOWN)
        text_append(&text, " by %.0f%%", 100 * model->loss);
    if (model->fault != SOAK_HEALTHY)
        text_append(&text, "; late is %.0f s", model->start);
    return text;
}

void soak_model_free(struct soak_model *model)
{
    free(model->transfers[0]);
    free(model->transfers[1]);
}
