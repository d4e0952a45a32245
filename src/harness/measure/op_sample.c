#include "harness/measure/op_sample.h"

#include "records/records.h"

// Where ranks share CPUs all are often off theirs, so that takes stronger evidence than sleep.
int op_sample_straggler(const struct op_sample *sample, double seconds)
{
    const struct off_cpu_time *asleep = &sample->asleep, *off_cpu = &sample->off_cpu;
    if (asleep->longest >= 0.5 * seconds && asleep->others <= 0.5 * asleep->longest)
        return asleep->rank;
    if (off_cpu->longest >= 0.9 * seconds && off_cpu->others <= 0.1 * off_cpu->longest)
        return off_cpu->rank;
    return NOBODY;
}
