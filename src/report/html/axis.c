#include "report/html/axis.h"

#include <math.h>

#include "base/alloc.h"

enum { DAY = 86400 };

bool axis_can_show(const struct axis *axis, double value)
{
    return fabs(value) < 1e30 && (!axis->log || value > 1e-30);
}

void axis_include(struct axis *axis, double value)
{
    if (!axis_can_show(axis, value))
        return;
    axis->low = fmin(axis->low, value);
    axis->high = fmax(axis->high, value);
}

static void add_tick(struct axis *axis, double value)
{
    double slack = 1e-9 * fabs(value);
    if (axis->tick_count < MAX_TICKS && value >= axis->low - slack && value <= axis->high + slack)
        axis->ticks[axis->tick_count++] = value;
}

// 1, 2 or 5 times a power of ten, and at least `least`.
static double round_step(double min)
{
    double power = pow(10, floor(log10(min))), digit = min / power;
    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

static double clock_step(double min)
{
    static const double steps[] = {1,   2,   5,    10,   15,   30,    60,    120,   300,
                                   600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i] >= min)
            return steps[i];
    return DAY * ceil(min / DAY);
}

static void settle_linear(struct axis *axis, int ticks, bool round)
{
    bool clock = axis->unit == UNIT_CLOCK;
    double min = (axis->high - axis->low) / ticks;
    double step = clock ? clock_step(min) : round_step(min);
    double shift = clock && isfinite(axis->epoch) ? axis->epoch : 0;
    if (axis->unit == UNIT_COUNT)
        step = fmax(step, 1);
    if (round) {
        axis->low = step * floor(axis->low / step);
        axis->high = step * ceil(axis->high / step);
    }
    double first = ceil((axis->low + shift) / step - 1e-9);
    for (int i = 0; i < MAX_TICKS; i++)
        add_tick(axis, (first + i) * step - shift);
}

static void settle_log(struct axis *axis, int ticks, bool round)
{
    double base = axis->unit == UNIT_MICROSECONDS ? 10 : 2;
    double low = log(axis->low) / log(base), high = log(axis->high) / log(base);
    if (round) { // to 1 or 3 times a power
        double below = pow(base, floor(low)), above = pow(base, ceil(high));
        axis->low = axis->low >= 3 * below ? 3 * below : below;
        axis->high = axis->high <= 0.3 * above ? 0.3 * above : above;
    }
    double step = fmax(1, ceil((high - low) / ticks));
    if (axis->unit == UNIT_BYTES && step > 2) // so that 1 KiB, 1 MiB and 1 GiB are among them
        step = step <= 5 && high - low > 15 ? 5 : step;
    double first = floor(low / step);
    for (int i = 0; i < MAX_TICKS; i++) {
        double tick = pow(base, (first + i) * step);
        add_tick(axis, tick);
        if (base == 10 && 2 * (high - low + 1) <= ticks)
            add_tick(axis, 3 * tick);
    }
    if (axis->tick_count < 2) {
        axis->tick_count = 0;
        add_tick(axis, axis->low);
        add_tick(axis, axis->high);
    }
}

void axis_settle(struct axis *axis, int ticks, bool round)
{
    if (isnan(axis->low))
        axis->low = axis->high = axis->log ? 1 : 0;
    if (axis->high - axis->low <= 1e-9 * fabs(axis->high) + 1e-30) {
        axis->high = axis->log ? 2 * axis->high : axis->high + fmax(1, fabs(axis->high));
        axis->low /= axis->log ? 2 : 1;
    }
    if (axis->log)
        settle_log(axis, ticks, round);
    else
        settle_linear(axis, ticks, round);
}

double axis_place(const struct axis *axis, double value)
{
    double share = axis->log ? log(value / axis->low) / log(axis->high / axis->low)
                             : (value - axis->low) / (axis->high - axis->low);
    return axis->from + fmin(fmax(share, 0), 1) * (axis->to - axis->from);
}

struct label axis_value_label(const struct axis *axis, double value)
{
    if (axis->unit != UNIT_CLOCK)
        return quantity(axis->unit, value);
    return isfinite(axis->epoch) ? quantity(UNIT_CLOCK, axis->epoch + value)
                                 : duration_label(value);
}

struct label axis_tick_label(const struct axis *axis, double value)
{
    struct label label = {"0"};
    if (axis->unit == UNIT_CLOCK && isfinite(axis->epoch)) {
        double time = round(axis->epoch + value);
        bool seconds = axis->tick_count < 2 || axis->ticks[1] - axis->ticks[0] < 59;
        return utc_label(time, fmod(time, DAY) == 0 ? "%b %d" : seconds ? "%T" : "%R");
    }
    if (value == 0)
        return label;
    if (axis->unit != UNIT_SHARE)
        return axis_value_label(axis, value);
    snprintf(label.text, sizeof label.text, "%+.4g%%", 100 * value);
    return label;
}
