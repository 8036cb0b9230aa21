#!/bin/bash -p
# Runs one package's test binary, in the package's folder, with the testing package's own lines marked.
. /run/borneout/runners/journal.sh

binary=$1 words=() marked= filtered= folder=$(pwd -P)
for word in "${@:2}"; do
    case $word in
        -test.v=test2json) marked=1 ;;
        -test.v | -test.v=* | -test.failfast | -test.failfast=*) ;;
        -test.run | -test.run=*) filtered=1 words+=("$word") ;;
        *) words+=("$word") ;;
    esac
done

if [[ -f $BORNEOUT_HOOKS/only/go ]]; then
    pattern=
    while IFS=$'\t' read -r wanted tests; do
        [[ $wanted -ef . ]] && pattern=$tests
    done <"$BORNEOUT_HOOKS/only/go"
    [[ $pattern ]] || exit 0
    [[ $filtered ]] || words=("-test.run=$pattern" "${words[@]}")
fi

verbose=true
command -p grep -qaF test2json "$binary" && verbose=test2json # Go 1.20 and later
claim go
printf 'package %s %s\n' "$verbose" "$folder" >>"$report"
# To a file, since a process that a test leaves behind would hold a pipe open.
"$binary" "-test.v=$verbose" "${words[@]}" >>"$report" 2>&1
status=$?
if [[ $marked ]]; then
    command -p tail -n +2 "$report"
else
    command -p tail -n +2 "$report" | command -p tr -d '\016\017\026'
fi
printf '\nexit %s\n' "$status" >>"$report"
exit "$status"
