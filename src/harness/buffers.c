#include "harness/buffers.h"

#include "harness/time_limits.h"

// The data starts a page into its buffer, behind the guard, and so is as aligned as the buffer.
#define LEAD_BYTES ((size_t)4096)

struct buffer_options buffer_options_for(const struct session *session,
                                         const struct collective *collective)
{
    return (struct buffer_options){.symmetric = session->settings.registration == REGISTER_WINDOWS,
                                   .registered = session->settings.registration != REGISTER_NONE ||
                                                 session->options->loop.graph_launches > 0,
                                   .staged = session->backend->in_place(collective->primitive) ==
                                             IN_PLACE_STAGED,
                                   .unalign = (size_t)session->options->loop.unalign};
}

// NCCL looks up a registered buffer at its full size even on a rank that does not use it, and a
// ring hangs if only some ranks find theirs.
static size_t slot_bytes(const struct layout *layout, size_t used, size_t size,
                         const struct buffer_options *buffer_options)
{
    bool only_root_uses = layout->root >= 0 && used == 0;
    return buffer_options->symmetric || (buffer_options->registered && only_root_uses) ? size
                                                                                       : used;
}

struct slot_sizes slot_sizes_of(const struct layout *layout, size_t size, bool in_place,
                                const struct buffer_options *buffer_options)
{
    size_t send = slot_bytes(layout, layout->send_bytes, size, buffer_options);
    size_t recv = slot_bytes(layout, layout->recv_bytes, size, buffer_options);
    struct slot_sizes sizes = {{send, recv}, ROLE_RECV};
    if (!in_place)
        return sizes;
    if (buffer_options->staged)
        return (struct slot_sizes){{send, max_size(send, recv)}, ROLE_RECV};
    return send > recv ? (struct slot_sizes){{send, 0}, ROLE_SEND}
                       : (struct slot_sizes){{0, recv}, ROLE_RECV};
}

size_t buffer_bytes(size_t bytes, size_t slots, const struct buffer_options *buffer_options)
{
    size_t extra = LEAD_BYTES + buffer_options->unalign * sizeof(uint64_t) + GUARD_BYTES;
    return add_sizes(multiply_sizes(bytes, slots), extra);
}

// NCCL's copy engines scatter into each rank's window at that rank's own block, as on the root.
static size_t in_place_output(const struct layout *layout,
                              const struct buffer_options *buffer_options)
{
    if (buffer_options->symmetric && layout->primitive == PRIMITIVE_SCATTER)
        return (size_t)layout->rank * layout->recv_bytes;
    return layout->in_place_output;
}

struct call call_for(const struct rank *rank, const struct layout *layout,
                     const struct slot_sizes *sizes, bool in_place,
                     const struct buffer_options *buffer_options, struct area areas[ROLE_COUNT])
{
    size_t lead = LEAD_BYTES + buffer_options->unalign * vf_type_size(layout->type);
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        enum role holder = in_place ? sizes->shared : role;
        areas[role] =
            (struct area){(char *)rank->buffers[holder].base + lead, sizes->bytes[holder]};
    }
    return (struct call){.layout = layout,
                         .in_place = in_place,
                         .send = areas[ROLE_SEND].start + (in_place ? layout->in_place_input : 0),
                         .recv = areas[ROLE_RECV].start +
                                 (in_place ? in_place_output(layout, buffer_options) : 0),
                         .send_stride = areas[ROLE_SEND].stride,
                         .recv_stride = areas[ROLE_RECV].stride,
                         .spare = (char *)rank->buffers[ROLE_SEND].base + lead};
}

// Clearing maps the pages, which would otherwise be timed, or all be the same page of zeros.
static struct error *allocate_one(const struct session *session, struct rank *rank, enum role role,
                                  size_t bytes)
{
    const struct memory *memory = session->memory;
    struct buffer *buffer = &rank->buffers[role];
    heartbeat_advance(session->heartbeat, ACTIVITY_WORKING, memory_allowance(bytes));
    TRY((session->backend->allocate ? session->backend->allocate
                                    : memory->allocate)(&rank->device, bytes, &buffer->base));
    buffer->bytes = bytes;
    for (size_t done = 0; done < bytes; done += 64 * MIB) {
        heartbeat_iteration(session->heartbeat, done);
        TRY(memory->clear(&rank->device, (char *)buffer->base + done,
                          min_size(bytes - done, 64 * MIB)));
    }
    return memory->finish(&rank->device);
}

struct error *buffers_allocate(struct session *session, const size_t *needs)
{
    struct error *error = NULL;
    session_enter(session, "allocating the buffers");
    for (int i = 0; !error && i < session->rank_count * ROLE_COUNT; i++)
        error = allocate_one(session, &session->ranks[i / ROLE_COUNT], (enum role)(i % ROLE_COUNT),
                             needs[i]);
    return session_agree(session, error);
}

void buffers_release(struct session *session)
{
    for (int i = 0; i < session->rank_count * ROLE_COUNT; i++) {
        struct rank *rank = &session->ranks[i / ROLE_COUNT];
        struct buffer *buffer = &rank->buffers[i % ROLE_COUNT];
        if (buffer->bytes > 0)
            (session->backend->release ? session->backend->release
                                       : session->memory->release)(&rank->device, buffer->base);
        *buffer = (struct buffer){0};
    }
}
