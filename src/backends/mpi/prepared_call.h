// An operation worked out in advance, so that the timed path only makes the MPI call.
#ifndef BACKENDS_MPI_PREPARED_CALL_H
#define BACKENDS_MPI_PREPARED_CALL_H

#include <mpi.h>

#include "backends/backend.h"

struct prepared_call;

// Returns an MPI error code.
typedef int runner(struct prepared_call *prepared, char *send, char *recv);

struct prepared_call {
    runner *run;
    const char *call_name;
    MPI_Comm comm;
    struct endpoint *endpoint;
    const struct layout *layout;
    bool in_place, is_root;

    MPI_Op op;
    MPI_Datatype element;
    // A block is `count` of `type`: elements, or one derived type where an int cannot count them.
    MPI_Datatype type;
    int count;

    int *table;            // MPI_Alltoallv's four arrays, one after the other
    MPI_Request *requests; // for a stage of transfers
    MPI_Request started;   // by prepared_call_start
    struct error *failure; // of a local copy
};

// MPI_DATATYPE_NULL and MPI_OP_NULL stand for what MPI lacks.
MPI_Datatype mpi_reduced_type(enum vf_type type);
MPI_Op mpi_op(enum vf_op op);

int prepared_call_build(struct prepared_call *prepared);
void prepared_call_clear(struct prepared_call *prepared);

// Starts the operation, or runs it whole where MPI has no single nonblocking call for it.
int prepared_call_start(struct prepared_call *prepared, char *send, char *recv);

int prepared_call_copy(struct prepared_call *prepared, char *to, const char *from, size_t bytes);

// Runs the layout's transfers as sends and receives.
void prepared_call_use_transfers(struct prepared_call *prepared);
int run_transfers(struct prepared_call *prepared, char *send, char *recv);

#endif
