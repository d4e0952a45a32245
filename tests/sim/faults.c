// Preloaded into a simulation: rank 1's MPI_Allreduce fails, is skipped or is wrong, by SIM_FAULT.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int MPI_Allreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    int rank;
    PMPI_Comm_rank(comm, &rank);
    const char *fault = getenv("SIM_FAULT");
    if (rank != 1 || !fault)
        fault = "";
    if (strcmp(fault, "error") == 0)
        return MPI_ERR_OTHER;
    if (strcmp(fault, "skip") == 0)
        return MPI_SUCCESS;
    int code = PMPI_Allreduce(send, recv, count, type, op, comm);
    if (strcmp(fault, "flip") == 0)
        *(char *)recv ^= 1;
    return code;
}
