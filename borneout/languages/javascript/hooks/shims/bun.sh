#!/bin/bash -p
# Has `bun test` write JUnit XML. Files that did not load are not in it, so its messages follow in the report.
. /run/borneout/runners/journal.sh
find_real bun

words=("$@") at=0
while [[ ${words[at]} == -* ]]; do
    case ${words[at]} in --cwd | --preload | -r) ((at += 1)) ;; esac
    ((at += 1))
done
if [[ ${words[at]} != test ]] || below_a_runner; then
    exec "$real" "$@"
fi

# bun joins filters with "or", so only a command that has none can be narrowed.
if [[ -f $BORNEOUT_HOOKS/only/bun && $# == 1 ]]; then
    while IFS= read -r line; do
        [[ $line == --* || $line == "$(pwd -P)"/* ]] && narrowed+=("$line")
    done <"$BORNEOUT_HOOKS/only/bun"
    # A file that is named runs even if bunfig.toml leaves it out.
    [[ ${narrowed[0]} == /* && ! -f bunfig.toml ]] && words+=("${narrowed[@]}")
fi

folder=$(pwd -P)
[[ " $* " =~ \ --cwd[=\ ]([^ ]+) ]] && folder=$(cd -- "${BASH_REMATCH[1]}" && pwd -P)
claim bun
xml=$(command -p mktemp -p /run/borneout)
copying_errors "$xml.output" "$real" "${words[@]}" --reporter=junit "--reporter-outfile=$xml"
status=$?
{
    printf '%s\0%s\0' "$folder" "$status"
    command -p tr -d '\0' <"$xml"
    printf '\0'
    command -p tail -c 4000000 "$xml.output"
} >>"$report"
exit "$status"
