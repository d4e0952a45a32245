#!/usr/bin/env bash
# Inputs that nothing was tuned to, to find the worst gap.
# shellcheck source=tests/bench/common.sh
. tests/bench/common.sh

# cell_costs RANKS FLAGS...: from when each result record comes, and the time that it states.
cell_costs() {
    mpirun -np "$1" --oversubscribe --mca mpi_yield_when_idle 1 "$build/collbench" sweep "${@:2}" \
        --verify all -n 4 --results /dev/stdout | python3 -c '
import json, sys, time
last, costs = None, []
for line in sys.stdin:
    if line.startswith("{\"record\":\"result\""):
        now, r = time.time(), json.loads(line)
        if last:
            added = now - last - r["ops"] * r["time_max_us"] / 1e6
            costs.append((r["ops"] * r["size"] / max(added, 1e-6) / 1e9, r["collective"], r["type"], r["op"], r["placement"]))
        last = now
costs.sort()
print(f"{len(costs)} cells; median %.1f GB/s, slowest %.1f (%s)" % (costs[len(costs) // 2][0], costs[0][0], " ".join(costs[0][1:])))'
}

bench_wide() {
    echo "A row's size per second outside its collectives, with every operation verified"
    local odd=(-b 23456789 -e 23456789 -u 1)
    for backend in mpi ucc; do
        "$build/collbench" --version | grep -qw "$backend" || continue
        echo "  $backend, all types and ops, unaligned: $(cell_costs 2 all_reduce,reduce_scatter \
            --backend "$backend" -d all -o all "${odd[@]}")"
        for ranks in 2 3 7; do
            echo "  $backend, all collectives, $ranks ranks: $(cell_costs "$ranks" all --backend "$backend" "${odd[@]}")"
        done
    done
}

# The run of a stored file, with its other records repeated to about $2 bytes.
lengthen() {
    awk -v bytes="$2" 'NR == 1 { print; next } /"record":"end"/ { end = $0; next }
        { body = body $0 "\n" } END { for (; bytes > 0; bytes -= length(body)) printf "%s", body; print end }' "$1"
}

read_rate() {
    calculate "$(stat -c %s "$1") / $(seconds "$build/collbench" report "$@" || true) / 1e6"
}

bench_commands() {
    local folder
    folder=$(mktemp -d)
    lengthen tests/stored/schema-1/all_reduce_perf.jsonl 2e8 >"$folder/sweep.jsonl"
    lengthen tests/stored/schema-1/soak.jsonl 2e8 >"$folder/soak.jsonl"
    sweep all_reduce 8 1M 1 -N 2000 | awk '/^ +[0-9]/ { for (i = 0; i < 50; i++) print; next } 1' >"$folder/sweep.log"
    for file in sweep.jsonl soak.jsonl sweep.log; do
        printf 'report reads %-11s at %4.0f MB/s\n' "$file" "$(runs=3 median_of read_rate "$folder/$file")"
    done
    printf 'report --format csv reads the log at %.0f MB/s\n' "$(read_rate "$folder/sweep.log" --format csv)"
    printf 'replay --dry-run for 131,072 ranks: %.2f s\n' \
        "$(seconds "$build/collbench" replay examples/moe.txt --dry-run --rescale --ranks 131072)"
    rm -r "$folder"
}

bench_simulation() {
    echo "Wall time of simulated jobs, by ranks"
    for command in "sweep all_reduce -b 1K -e 1K -n 2" doctor; do
        printf '  %-6s' "${command%% *}"
        for side in 16 32 64; do
            # shellcheck disable=SC2086 # words
            printf '  %d: %.1f s' $((side * side)) "$(seconds scripts/sim --fat-tree "${side}x$side" collbench $command)"
        done
        echo
    done
}

# spread COMMAND...: the coefficient of variation of its reported time over launches, in percent.
spread() {
    for ((run = 0; run < 2 * runs; run++)); do
        reported "$@"
    done | awk '{ sum += $1; squares += $1 * $1 } END { print 100 * sqrt(squares / NR - (sum / NR) ^ 2) / (sum / NR) }'
}

bench_precision() {
    echo "Variation of all_reduce's time over $((2 * runs)) launches"
    for size in 8 64K 16M; do
        local line=(mpirun -np 2 "$build/collbench" sweep all_reduce --backend mpi --placement out -b "$size" -e "$size")
        printf '  %-4s default %4.1f%%, --precision 1%% %4.1f%%\n' "$size" "$(spread "${line[@]}")" \
            "$(spread "${line[@]}" --precision 1%)"
    done
}
