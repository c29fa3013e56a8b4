#compdef wqd wqctl wqdump wqperf
# Completes from the program's --help. Other words fall back to file names.

local help word command MATCH MBEGIN MEND
local -a listed entries match mbegin mend

if (( ${words[(i)--]} < CURRENT )); then
    compset -N '--'
    _normal
    return
fi

help=$(${~words[1]} --help 2>/dev/null) || return
listed=(${(f)"$(sed -nE \
    '/[Cc]ommands:$/,/^$/ s/^  ([a-z][a-z-]*( [a-z][a-z-]*)?)( .*)?$/\1 /p' <<<$help)"})
for word in ${words[2,CURRENT-1]}; do
    [[ -n ${(M)listed:#$command$word *} ]] && command+="$word "
done
[[ -n $command ]] && help+=$'\n'$(${~words[1]} ${=command} --help 2>/dev/null)

if [[ $PREFIX == -* ]]; then
    entries=(${(f)"$(sed -nE -e 's/^ +(-., )?(--[a-z0-9-]+)( [^ ]+)?  +(.*)/\2:\4/p' -e t \
        -e 's/^ {2,6}(-., )?(--[a-z0-9-]+).*/\2/p' <<<$help | sort -ut: -k1,1)"})
    _describe option entries
elif [[ $words[CURRENT-1] == --* && $help =~ "$words[CURRENT-1] ([a-z]+([|][a-z]+)+)" ]]; then
    compadd -- ${(s:|:)match[1]}
elif [[ $words[CURRENT-1] == --* && $help =~ "$words[CURRENT-1] [A-Z]" ]]; then
    _files
else
    entries=(${${${(M)listed:#$command?*}#$command}%% *})
    _describe command entries || _files
fi
