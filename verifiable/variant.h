// The fill and check loops, once for each instruction set. Internal: for verifiable/ and its tests.
#ifndef VERIFIABLE_VARIANT_H
#define VERIFIABLE_VARIANT_H

#include "verifiable/verifiable.h"

struct vf_stream;

// `data` holds `bytes` bytes of the stream from its 8-byte word `first` on. `first` is a multiple
// of 8, and the range lies within one segment.
struct vf_loops {
    void (*fill)(const struct vf_stream *stream, uint64_t first, unsigned char *data, size_t bytes);
    // Returns `bytes` if all are as expected. Otherwise returns a multiple of VF_TILE_BYTES: all
    // before it is as expected, and the tile that starts there is not.
    size_t (*match)(const struct vf_stream *stream, uint64_t first, const unsigned char *data,
                    size_t bytes);
};

#define VF_TILE_BYTES 4096

extern const struct vf_loops vf_avx512_loops, vf_avx2_loops, vf_portable_loops;

struct vf_variant {
    const char *name;
    const struct vf_loops *loops;
};

// The variants that this CPU can run, fastest first, ending in one whose name is NULL.
const struct vf_variant *vf_variants(void);

// vf_fill and vf_check for one block of a stream, from word `first`, a multiple of 8.
void vf_fill_with(const struct vf_variant *variant, const struct vf_stream *stream, uint64_t first,
                  void *data, size_t bytes);
void vf_check_with(const struct vf_variant *variant, const struct vf_stream *stream, uint64_t first,
                   const void *data, size_t bytes, struct vf_tally *tally);

#endif
