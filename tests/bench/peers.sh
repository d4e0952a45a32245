#!/usr/bin/env bash
# Verification and reported times, beside the peers that the environment points to. All make 40 calls
# of each size, out of place, on the same bytes.
# shellcheck source=tests/bench/common.sh
. tests/bench/common.sh

declare -A imb_names=([all_reduce]=Allreduce [alltoall]=Alltoall [all_gather]=Allgather [scatter]=Scatter)

# TOOL COLLECTIVE plain|checked FROM_LOG2 TO_LOG2, in bytes for each peer.
run_collbench() {
    local shift=1 flags=(--verify all)
    [[ $1 != all_reduce ]] || shift=0
    [[ $2 == checked ]] || flags=(-c 0 -w 0)
    sweep "$1" $((1 << ($3 + shift))) $((1 << ($4 + shift))) 39 "${flags[@]}"
}

run_imb() {
    local program=$IMB
    [[ $2 == plain ]] || program=$IMB_CHECK
    mpirun -np 2 "$program" "${imb_names[$1]}" -msglog "$3:$4" -iter 20 -iter_policy off \
        -warm_up off -zero_size off -time 1000 -mem 4
}

run_osu() {
    local flags=(-c -u 0)
    [[ $2 == checked ]] || flags=()
    mpirun -np 2 "$OSU/osu_${1/_/}" -m $((1 << $3)):$((1 << $4)) -i 39 -x 1 -T mpi_float "${flags[@]}"
}

verified_rate() {
    local plain checked
    plain=$(seconds "run_$1" "$2" plain 26 26) checked=$(seconds "run_$1" "$2" checked 26 26)
    calculate "40 * $(output_size "$2") / ($checked - $plain) / 1e9"
}

bench_verification() {
    echo "Output verified per second of added wall time, 64 MiB for each peer (median of $runs)"
    for collective in "${collectives[@]}"; do
        ours=$(median_of verified_rate collbench "$collective")
        printf '  %-10s %5.1f GB/s' "$collective" "$ours"
        for tool in ${IMB_CHECK:+imb} ${OSU:+osu}; do
            theirs=$(runs=${PEER_RUNS:-1} median_of verified_rate "$tool" "$collective")
            printf ';  %s %.2f, so %.1fx' "$tool" "$theirs" "$(calculate "$ours / $theirs")"
        done
        echo
    done
}

bench_sweeps() {
    echo "A sweep from 8 B to 128 MiB for each peer, with every operation verified (median of $runs)"
    for collective in "${collectives[@]}"; do
        ours=$(median_of seconds run_collbench "$collective" checked 3 27)
        plain=$(median_of seconds run_collbench "$collective" plain 3 27)
        printf '  %-10s %5.2f s, %.2fx the unverified one' "$collective" "$ours" \
            "$(calculate "$ours / $plain")"
        if [[ -n ${IMB_CHECK:-} ]]; then
            theirs=$(runs=${PEER_RUNS:-1} median_of seconds run_imb "$collective" checked 3 27)
            printf ';  imb %.1f s, so %.1fx' "$theirs" "$(calculate "$theirs / $ours")"
        fi
        echo
    done
}

ucc_ratio() {
    local ours theirs
    ours=$(reported sweep all_reduce $((64 * mib)) $((64 * mib)) 20 --backend ucc)
    theirs=$(mpirun -np 2 "$UCC_PERFTEST" -c allreduce -b $((16 * mib)) -e $((16 * mib)) -n 20 -w 1 \
        -d float32 -o sum | awk '$1 ~ /^[0-9]+$/ { print $3 }')
    calculate "$ours / $theirs"
}

bench_ucc() {
    [[ -z ${UCC_PERFTEST:-} ]] ||
        printf "Reported time over ucc_perftest's, all_reduce of 64 MiB: %.3f\n" "$(median_of ucc_ratio)"
}

# The wall time of a default sweep, less the timed loops and the untimed calls of each row.
outside_collectives() {
    local start=$EPOCHREALTIME
    "$1" -b 8 -e 8G -f 2 -g "${GPUS:-1}" | awk -v start="$start" '
        $1 ~ /^[0-9]+$/ { inside += 22 * ($6 + $10) / 1e6 }
        END { "date +%s.%N" | getline now; print now - start - inside }'
}

bench_nccl() {
    [[ -n ${NCCL_TESTS:-} ]] || return 0
    local ours theirs
    ours=$(runs=3 median_of outside_collectives "$build/all_reduce_perf")
    theirs=$(runs=3 median_of outside_collectives "$NCCL_TESTS/all_reduce_perf")
    printf "Wall time outside the collectives: %.1f s, %.2f of nccl-tests'\n" "$ours" \
        "$(calculate "$ours / $theirs")"
}
