// One verified operation, as all ranks saw it. Times are in seconds.
#ifndef HARNESS_MEASURE_OP_SAMPLE_H
#define HARNESS_MEASURE_OP_SAMPLE_H

struct off_cpu_time {
    double longest, others; // one process's, and the mean of the rest
    int rank;               // that process's first
};

struct op_sample {
    double slowest, mean, fastest; // the operation alone, over ranks
    int last_rank;                 // whose time is `slowest`
    double cycle;                  // since the operation before: barriers and verification included
    struct off_cpu_time asleep, off_cpu;
};

// The rank whose absence alone explains a delay of `seconds`; or NOBODY.
int op_sample_straggler(const struct op_sample *sample, double seconds);

#endif
