#!/bin/bash -p
# Has `cargo test` start each test binary and rustdoc through libtest.sh, and reports what did not compile.
. /run/borneout/runners/journal.sh
find_real cargo

words=("$@") at=0
while [[ ${words[at]} == [-+]* ]]; do
    case ${words[at]} in --color | --config | -C | -Z) ((at += 1)) ;; esac
    ((at += 1))
done
if [[ ${words[at]} != test && ${words[at]} != t ]] || below_a_runner; then
    exec "$real" "$@"
fi
((at += 1))

added=(--config "target.'cfg(all())'.runner=['$BORNEOUT_HOOKS/rust/libtest.sh', 'binary']")
# Else one failing target hides the tests of all that follow it.
[[ " $* " == *" --no-fail-fast "* ]] || added+=(--no-fail-fast)
claim cargo
echo command >>"$report"
output=$(command -p mktemp -p /run/borneout)
BORNEOUT_RUSTDOC=${RUSTDOC:-rustdoc} RUSTDOC=$BORNEOUT_HOOKS/rust/libtest.sh \
    copying_errors "$output" "$real" "${words[@]:0:at}" "${added[@]}" "${words[@]:at}"
status=$?
{
    command -p grep -aE -A1 '^error' "$output"
    printf '\nexit %s\n' "$status"
} >>"$report"
exit "$status"
