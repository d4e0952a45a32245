#!/usr/bin/env bash
# scripts/scorecard --lab diagnose [TRIALS [KINDS [LABS]]]: diagnose with its defaults on 8 lab hosts.
# TRIALS [20] of each of KINDS [healthy,flapping], in LABS [1] side by side. The other kinds are
# slow_host, slow_link and slow_uplink.
set -euo pipefail
trials=${1:-20} kinds=${2:-healthy,flapping} labs=${3:-1}
known='(healthy|flapping|slow_host|slow_link|slow_uplink)'
if [[ ! "$trials $kinds $labs" =~ ^[1-9][0-9]*\ $known(,$known)*\ [1-9][0-9]*$ ]]; then
    echo "scorecard: --lab diagnose takes TRIALS, some of $known with commas, and LABS" >&2
    exit 6
fi

# lab_trial KIND NUMBER: prints the kind, what diagnose made of it, and the seconds that it took.
lab_trial() {
    local host=node0$(($2 % 8 + 1)) other=node0$((($2 + 3) % 8 + 1)) leaf=leaf$(($2 % 4 + 1))
    local fault=true named='' flags='' outcome=exact output faults seconds
    local dips=("lab cut $host; sleep 1" "lab slow $host 60mbit; sleep 2")
    # shellcheck disable=SC2016 # $LAB is the lab's
    case $1 in
    flapping) fault="while sleep 4; do ${dips[$2 % 2]}; lab restore $host; done >&- 2>&- & true" named=$host ;;
    slow_host) fault="lab slow $host 160mbit" named=$host ;;
    slow_link) fault="lab slow $host:$other 150mbit" named="$host.*$other|$other.*$host" ;;
    slow_uplink) fault="lab slow $leaf 100mbit" named=$leaf flags='--topology $LAB/topology.conf' ;;
    esac
    output=$(scripts/lab --hosts 8 --leaves 4 --management bash -c "$fault; SECONDS=0
        mpirun $BUILDDIR/collbench diagnose --backend mpi $flags --results \$LAB/results
        echo took \$SECONDS; grep '\"severity\": *\"fault\"' \$LAB/results" 2>&1) || true
    faults=$(grep '^{' <<<"$output" || true) seconds=$(sed -n 's/^took //p' <<<"$output")
    if [[ -z $faults && $output != *"Verdict: PASS"* ]]; then
        outcome=inconclusive
    elif [[ -z $faults ]]; then
        [[ -z $named ]] || outcome=false_pass
    elif [[ -z $named || $faults == *$'\n'* || ! $faults =~ $named ]]; then
        outcome=false_blame
    fi
    [[ $outcome == exact || -z ${VERBOSE:-} ]] || printf '%s\n' "$fault:" "$output" >&2
    echo "$1 $outcome ${seconds:-0}"
}

run_trials() {
    for ((number = 0; number < trials; number++)); do
        for kind in ${kinds//,/ }; do
            (($(jobs -rp | wc -l) < labs)) || wait -n
            lab_trial "$kind" "$number" &
        done
    done
    wait
}

run_trials | tee >(cat >&2) |
    awk '{ key = $1 " " $2; n[key]++; sum[key] += $3; if ($3 > most[key]) most[key] = $3 }
        END { for (key in n) printf "%-26s %3d trials, mean %d s, at most %d s\n", key, n[key], sum[key] / n[key], most[key] }' |
    sort
