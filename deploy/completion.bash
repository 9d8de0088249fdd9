# shellcheck shell=bash
# Bash completion for rondo. It reads the program's own --help, so it knows what the program knows.

_rondo_commands() {
    sed -nE '/^Commands:/,/^$/s/^ +([a-z-]+) .*/\1/p' <<<"$1"
}

_rondo() {
    local command=("${1/#\~/$HOME}") current=$2 previous=$3 help word words
    help=$("${command[@]}" --help 2>/dev/null)
    # Only commands' names are passed on: the rest of the line could make rondo act.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word ]] && _rondo_commands "$help" | grep -qxF -e "$word"; then
            command+=("$word")
            help=$("${command[@]}" --help 2>/dev/null)
        fi
    done

    # What the option before the cursor takes: FILE, text|json, or nothing.
    local takes
    takes=$(previous=$previous awk '$1 == ENVIRON["previous"] && /^ +--[a-z-]+ [^ ]/ { print $2 }' \
        <<<"$help")
    if [[ $takes == *\|* ]]; then
        words=${takes//|/ }
    elif [[ $takes == ZONE ]]; then
        words=$(awk '$1 == "Z" { print $2 } $1 == "L" { print $3 }' /usr/share/zoneinfo/tzdata.zi)
    elif [[ $takes ]]; then
        words=
    elif [[ $current == -* ]]; then
        words=$(sed -nE 's/^ +(--[a-z-]+) .*/\1/p' <<<"$help")
    else
        words=$(_rondo_commands "$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _rondo rondo
