// Holds the level with which a soak starts to its hosts' ceiling, as accept would.
#ifndef MODES_SOAK_STARTING_LEVEL_H
#define MODES_SOAK_STARTING_LEVEL_H

#include "modes/soak/timeline.h"

// The level is far enough below the ceiling for a fault to hide there, and no diagnosis has run.
bool starting_level_wants_diagnosis(const struct timeline *timeline);

void starting_level_judge(const struct timeline *timeline, struct checks *checks);

#endif
