#!/usr/bin/env bash
# What the harness costs, against a bare MPI loop.
# shellcheck source=tests/bench/common.sh
. tests/bench/common.sh

# Successive launches get different pages, which alone is worth 5%; so the order is A, B, B, A.
time_ratio() {
    local line=(reported sweep "$1" "$2" "$2" "$3")
    local first theirs
    first=$("${line[@]}") theirs="$(bare "$@") + $(bare "$@")"
    calculate "($first + $("${line[@]}")) / ($theirs)"
}

bench_timing() {
    echo "Reported time over a bare loop's (median of $runs times two launches each)"
    for collective in "${collectives[@]}"; do
        for size in 1 5 64; do
            printf '  %-10s %3d MiB  %.3f\n' "$collective" "$size" \
                "$(median_of time_ratio "$collective" $((size * mib)) $((1024 / size + 4)))"
        done
    done
}

# own_instructions ITERATIONS: executed in collbench itself, outside the libraries.
own_instructions() {
    local counts=$build/callgrind.out
    valgrind -q --tool=callgrind --callgrind-out-file="$counts" --compress-strings=no \
        "$build/all_reduce_perf" --backend mpi --placement out -b 8 -e 8 -n "$1" >/dev/null 2>&1
    awk '/^ob=/ { own = /\/(collbench|all_reduce_perf)$/ } /^calls=/ { getline; next }
         own && /^[-+*0-9]/ { sum += $2 } END { print sum }' "$counts"
    rm "$counts"
}

bench_instructions() {
    local few many
    few=$(own_instructions 1000) many=$(own_instructions 101000)
    echo "Instructions of the harness per timed operation: $(((many - few + 50000) / 100000))"
}

added_startup() {
    calculate "1000 * ($(seconds sweep all_reduce 8 8 1) - $(seconds bare))"
}

bench_startup() {
    printf 'Start-up beyond an empty MPI program: %.0f ms\n' "$(median_of added_startup)"
}

# Of the largest process.
peak_mib() {
    python3 -c 'import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)' mpirun -np 2 "$@"
}

bench_memory() {
    echo "Peak memory beyond the bare loop's, which has the same two buffers"
    for collective in "${collectives[@]}"; do
        size=$(whole_size "$collective")
        ours=$(peak_mib "$build/${collective}_perf" --backend mpi -b "$size" -e "$size" -n 3 \
            --placement out --verify all)
        printf '  %-10s %5.1f MiB\n' "$collective" \
            "$(calculate "$ours - $(peak_mib "$build/tests/bare_loop" "$collective" "$size" 3)")"
    done
}

clean_build() {
    local folder
    folder=$(mktemp -d)
    seconds make -s -j2 MPI=1 NVCC_GENCODE=-gencode=arch=compute_90,code=sm_90 BUILDDIR="$folder" "$@"
    rm -r "$folder"
}

bench_build() {
    printf 'Clean build for sm_90, two jobs: %.1f s\n' "$(runs=3 median_of clean_build)"
}

bench_kernels() {
    make -s MPI=1 bench-verifiable BENCH_ARGS="256 5"
}
