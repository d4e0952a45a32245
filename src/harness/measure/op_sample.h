// One verified operation, as all ranks saw it. Times are in seconds.
#ifndef HARNESS_MEASURE_OP_SAMPLE_H
#define HARNESS_MEASURE_OP_SAMPLE_H

struct absence {
    double longest, others; // one process's, and the mean of the rest
    int rank;               // that process's first
};

struct lap {
    double slowest, mean, fastest; // the operation alone, over ranks
    int last_rank;                 // whose time is `slowest`
    double cycle;                  // since the lap before: barriers and verification included
    struct absence asleep, off_cpu;
};

// The rank whose absence alone explains a delay of `seconds`; or NOBODY.
int lap_absentee(const struct lap *lap, double seconds);

#endif
