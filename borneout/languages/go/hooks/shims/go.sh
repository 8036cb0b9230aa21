#!/bin/bash -p
# Has `go test` start each package's tests through package.sh, and reports the packages that did not build.
. /run/borneout/runners/journal.sh
find_real go

words=("$@") at=0
case $1 in -C | --C) at=2 ;; -C=* | --C=*) at=1 ;; esac
if [[ ${words[at]} != test ]] || below_a_runner; then
    exec "$real" "$@"
fi
((at += 1))
case ${words[at]} in -C | --C) ((at += 2)) ;; -C=* | --C=*) ((at += 1)) ;; esac

claim go
echo command >>"$report"
output=$(command -p mktemp -p /run/borneout)
copying_errors "$output" "$real" "${words[@]:0:at}" -count=1 "-exec=$BORNEOUT_HOOKS/go/package.sh" "${words[@]:at}" |
    command -p tee -a "$output"
status=${PIPESTATUS[0]}
{
    command -p grep -aE '\[(build|setup) failed\]|^# |\.go:[0-9]+:[0-9]+: |^(package|go:|no Go files) ' "$output"
    printf '\nexit %s\n' "$status"
} >>"$report"
exit "$status"
