# shellcheck shell=bash
# Completes wqd, wqctl, wqdump and wqperf from their --help. Other words fall back to file names.

# The commands that a help text lists, one a line: "queues", "user add".
_wqd_commands() {
    sed -nE '/[Cc]ommands:$/,/^$/ s/^  ([a-z][a-z-]*( [a-z][a-z-]*)?)( .*)?$/\1/p' <<<"$1"
}

_wqd() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 help commands command='' word candidates
    help=$("$program" --help 2>/dev/null) || return
    commands=$(_wqd_commands "$help")
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word != -- ]] || return 0
        [[ $'\n'$commands$'\n' != *$'\n'"$command$word"[$' \n']* ]] || command+="$word "
    done
    # shellcheck disable=SC2086 # A command may be two words.
    [[ -z $command ]] || help+=$'\n'$("$program" $command --help 2>/dev/null)

    if [[ $current == -* ]]; then
        candidates=$(grep -oE -- '--[a-z][a-z0-9-]*' <<<"$help")
    elif [[ $previous == --* && $help =~ "$previous "([a-z]+(\|[a-z]+)+) ]]; then
        candidates=${BASH_REMATCH[1]//|/ }
    elif [[ $previous != --* || ! $help =~ "$previous "[A-Z] ]]; then
        candidates=$(sed -nE "s/^$command([a-z-]+).*/\1/p" <<<"$commands")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$candidates" -- "$current" | sort -u)
}

complete -o default -F _wqd wqd wqctl wqdump wqperf
