// The yardstick for the harness: the same MPI calls on the same buffers, and nothing else.
// bare_loop all_reduce|alltoall|all_gather|scatter BYTES ITERATIONS prints microseconds per call.
// With no arguments it only starts and ends MPI.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[] = {"all_reduce", "alltoall", "all_gather", "scatter"};

static void run(int which, float *send, float *recv, int count, int share, long iterations)
{
    MPI_Comm world = MPI_COMM_WORLD;
    for (long i = 0; which == 0 && i < iterations; i++)
        MPI_Allreduce(send, recv, count, MPI_FLOAT, MPI_SUM, world);
    for (long i = 0; which == 1 && i < iterations; i++)
        MPI_Alltoall(send, share, MPI_FLOAT, recv, share, MPI_FLOAT, world);
    for (long i = 0; which == 2 && i < iterations; i++)
        MPI_Allgather(send, share, MPI_FLOAT, recv, share, MPI_FLOAT, world);
    for (long i = 0; which == 3 && i < iterations; i++)
        MPI_Scatter(send, share, MPI_FLOAT, recv, share, MPI_FLOAT, 0, world);
}

static float *touched(size_t count)
{
    float *buffer = aligned_alloc(4096, (count * sizeof *buffer + 4095) / 4096 * 4096);
    for (size_t i = 0; buffer && i < count; i++)
        buffer[i] = 1;
    return buffer;
}

static void measure(int which, size_t bytes, long iterations)
{
    int rank, ranks, count = (int)(bytes / sizeof(float));
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int share = count / ranks / 4 * 4;
    float *send = touched((size_t)(which == 2 ? share : count));
    float *recv = touched((size_t)(which == 3 ? share : count));
    run(which, send, recv, count, share, 2);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    run(which, send, recv, count, share, iterations);
    double seconds = MPI_Wtime() - start, sum = 0;
    PMPI_Reduce(&seconds, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%.3f\n", 1e6 * sum / ranks / (double)iterations);
    free(send);
    free(recv);
}

int main(int count, char **arguments)
{
    MPI_Init(NULL, NULL);
    for (int which = 0; count == 4 && which < 4; which++)
        if (strcmp(arguments[1], names[which]) == 0)
            measure(which, strtoull(arguments[2], NULL, 10), strtol(arguments[3], NULL, 10));
    MPI_Finalize();
    return 0;
}
