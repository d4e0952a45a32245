// What NCCL makes of a variable's text.
#ifndef PROBE_NCCL_VALUES_H
#define PROBE_NCCL_VALUES_H

// One spelling for all texts that this version (0 if unknown) takes alike, to free; NULL for those
// that it takes as it takes no text. Other libraries' variables keep their spelling.
char *nccl_meaning(const char *name, const char *value, int version);

#endif
