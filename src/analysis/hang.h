#ifndef ANALYSIS_HANG_H
#define ANALYSIS_HANG_H

enum activity {
    ACTIVITY_WORKING,  // on its own: allocating, filling, checking
    ACTIVITY_CALLING,  // in the communication library
    ACTIVITY_DRAINING, // waiting for queued operations to end
    ACTIVITY_MEETING   // waiting for all processes, in control traffic
};

#endif
