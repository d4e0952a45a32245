# shellcheck shell=bash
# Bash completion for collbench and its _perf names. Every word that it offers comes from --help.

# _collbench_section TITLE: the indented lines under that heading of the help text on stdin.
_collbench_section() {
    sed -n "/^$1.*:\$/,/^\$/s/^  //p"
}

# _collbench_offer WORDS TYPED [KEPT]: offers the WORDS that start with TYPED, each after KEPT.
_collbench_offer() {
    mapfile -t COMPREPLY < <(compgen -P "${3-}" -W "$1" -- "$2")
}

# Readline knows how to quote file names.
_collbench_offer_files() {
    compopt -o default 2>/dev/null
}

_collbench_collectives() {
    "$1" sweep --help 2>/dev/null | _collbench_section Collectives
}

# _collbench_value HELP FLAG: what the flag takes, such as SIZE or out|in|both; nothing for a switch.
_collbench_value() {
    local line row='^((-.), )?(--[^ ]+) ([^ ]+)'
    while IFS= read -r line; do
        if [[ $line =~ $row && $2 && ($2 == "${BASH_REMATCH[2]}" || $2 == "${BASH_REMATCH[3]}") ]]; then
            echo "${BASH_REMATCH[4]}"
        fi
    done < <(_collbench_section Options <<<"$1")
}

# _collbench_operand PROGRAM USAGE TYPED
_collbench_operand() {
    local all=
    case $2 in
    *COLLECTIVE*)
        [[ $2 != *'|all'* || $3 == *,* ]] || all=all
        _collbench_offer "$(_collbench_collectives "$1") $all" "${3##*,}" "${3%"${3##*,}"}"
        ;;
    *FILE* | *BASE*) _collbench_offer_files ;;
    esac
}

_collbench() {
    local program=${1/#\~\//$HOME/} typed=$2 flag=$3 command=() help value
    COMPREPLY=()
    # Bash cuts --backend=mpi into three words.
    [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}

    if [[ ${program##*/} != *_perf* ]]; then
        if ((COMP_CWORD == 1)); then
            help=$("$program" --help 2>/dev/null | _collbench_section Commands | cut -d' ' -f1)
            _collbench_offer "$help --help --version" "$typed"
            return 0
        fi
        command=("${COMP_WORDS[1]}")
    fi
    help=$("$program" "${command[@]}" --help 2>/dev/null)
    value=$(_collbench_value "$help" "$flag")

    if [[ $flag == --collective ]]; then
        _collbench_offer "$(_collbench_collectives "$program")" "$typed"
    elif [[ $value == TEXT || $value == FILE ]]; then
        _collbench_offer_files
    elif [[ $value == [a-z]* ]]; then
        _collbench_offer "${value//|/ }" "$typed"
    elif [[ -z $value && $typed == -* ]]; then
        _collbench_offer "$(sed -En 's/^  (-., )?(--[^ ]+).*/\2/p' <<<"$help")" "$typed"
    elif [[ -z $value ]]; then
        _collbench_operand "$program" "${help%%$'\n'*}" "$typed"
    fi
    return 0
}

complete -F _collbench collbench
