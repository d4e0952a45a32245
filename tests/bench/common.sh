#!/usr/bin/env bash
# What the parts of scripts/bench share.
build=${BUILDDIR:-build}
runs=${RUNS:-9}
mib=$((1 << 20))
# shellcheck disable=SC2034 # for the parts
collectives=(all_reduce alltoall all_gather scatter)
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export UCX_TLS=self,sm UCC_TLS=ucp,self

# sweep COLLECTIVE FROM TO ITERATIONS [FLAGS]
sweep() {
    mpirun -np 2 "$build/$1_perf" --backend mpi --placement out -b "$2" -e "$3" -f 2 -n "$4" "${@:5}"
}

bare() {
    mpirun -np 2 "$build/tests/bare_loop" "$@"
}

# The time in a sweep's first row.
reported() {
    "$@" | awk '$1 ~ /^[0-9]/ && !seen++ { print $6 }'
}

# The size that has 64 MiB for each peer, as other suites count, and the bytes of one rank's output.
whole_size() {
    [[ $1 == all_reduce ]] && echo $((64 * mib)) || echo $((128 * mib))
}

output_size() {
    whole_size "${1/scatter/all_reduce}"
}

calculate() {
    awk "BEGIN { print $1 }"
}

seconds() {
    local start=$EPOCHREALTIME
    "$@" >/dev/null
    calculate "$EPOCHREALTIME - $start"
}

# median_of COMMAND...: of the number that it prints.
median_of() {
    local run
    for ((run = 0; run < runs; run++)); do
        "$@"
    done | sort -g | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'
}
