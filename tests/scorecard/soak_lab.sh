#!/usr/bin/env bash
# The soak's half of `scripts/scorecard --lab`: real soaks on 4 lab hosts, one for each case that is
# named, or for all. Prints a line for each, and exits 7 if an answer is wrong.
set -euo pipefail
cd "$(dirname "$0")/../.."
build=$(realpath "${BUILDDIR:-build}")

# soak FLAGS: starts one with the defaults, and returns once it has run for 15 s.
soak() {
    mpirun "${launch[@]}" "$build/collbench" soak --backend mpi --duration "${SOAK_DURATION:-45}" \
        --log-every 15 "$@" >"$LAB/out" 2>&1 &
    job=$!
    while kill -0 "$job" 2>/dev/null && ! grep -q ' verified, ' "$LAB/out"; do sleep 0.1; done
}

# One case, inside the lab. It sets the exit code and the hosts that are the right answer.
run_case() {
    local launch=() job code=0 right=7 hosts=node03
    case $1 in
    healthy) right=0 hosts= && soak --link-rate 0.2 ;;
    outage) hosts= && soak && lab cut node03 && sleep 11 && lab restore node03 ;;
    falls)
        soak --duration 75
        while kill -0 "$job" 2>/dev/null; do
            lab slow node03 40mbit && sleep 6 && lab restore node03 && sleep 4
        done
        ;;
    delays)
        launch=(-x "LD_PRELOAD=$build/tests/mpi_faults.so"
            -x 'TEST_FAULT=delay,rank=2,every=3,us=400000')
        soak alltoall -b 2M
        ;;
    slow-start) lab slow node03 50mbit && soak --link-rate 0.2 ;;
    *) echo "scorecard: soak has no case '$1'" >&2 && exit 6 ;;
    esac
    wait "$job" || code=$?
    local named outcome=right
    named=$(grep -E '^# (slow_|corrupt_)|spent waiting for' "$LAB/out" | grep -oE 'node[0-9]+' |
        sort -u | xargs || true)
    [[ $code == "$right" && $named == "$hosts" ]] || outcome=WRONG
    printf '%-12s exit %d, goodput %6s, named %-8s %s\n' "$1" "$code" \
        "$(grep -oP '^# Goodput: \K\S+' "$LAB/out")" "${named:-nobody}" "$outcome"
    [[ $outcome == right && -z ${VERBOSE:-} ]] || cat "$LAB/out"
    [[ $outcome == right ]]
}

[[ -z ${LAB:-} ]] || { run_case "$1" && exit; } || exit 7
(($#)) || set -- healthy outage falls delays slow-start
status=0
for name; do
    scripts/lab --hosts 4 --management "$0" "$name" || status=$?
done
exit "$status"
