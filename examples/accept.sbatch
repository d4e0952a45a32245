#!/bin/bash
# Accepts a set of nodes: sbatch --nodes 64 examples/accept.sbatch [--criteria FILE]
# This example has not run on Slurm. Adjust the GPU count and the MPI plugin (srun --mpi=list).
#SBATCH --job-name=collbench-accept
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --time=30
set -eu

out="accept-$SLURM_JOB_ID"
mkdir "$out"

# The job's exit code is the verdict: 0 for PASS, 7 for FAIL, 8 for INCONCLUSIVE.
srun --mpi=pmix "${COLLBENCH:-build/collbench}" accept --backend nccl \
    --results "$out/results.jsonl" --junit "$out/junit.xml" --exclude-file "$out/exclude.txt" "$@"
