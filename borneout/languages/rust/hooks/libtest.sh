#!/bin/bash -p
# Runs one of cargo's test binaries (`binary PATH ARGUMENTS`) or rustdoc (`ARGUMENTS`).
# Results come from libtest's log file, which nothing that a test prints can reach.
. /run/borneout/runners/journal.sh

rustdoc=$BORNEOUT_RUSTDOC
unset BORNEOUT_RUSTDOC RUSTDOC
[[ ${rustdoc:-rustdoc} == rustdoc ]] || export RUSTDOC=$rustdoc

# Runs the command with $log as a pipe into the report. libtest would truncate a file, once for each batch.
logged() {
    command -p mkfifo "$log"
    exec 9<>"$log" 8<"$log"
    command -p cat <&8 9>&- >>"$report" &
    "$@" 8<&- 9>&- >"$log.output" 2>&1
    status=$?
    exec 9>&-
    wait
    command -p grep -avF -e '`--logfile` is deprecated' "$log.output"
    {
        printf '\nexit %s\n' "$status"
        command -p tail -c 1000000 "$log.output"
    } >>"$report"
    exit "$status"
}

# Whether the selection has a line "KIND<tab>..." that the text $2 mentions.
wanted() {
    local kind value
    [[ -f $BORNEOUT_HOOKS/only/cargo ]] || return 0
    while IFS=$'\t' read -r kind value; do
        [[ $kind == "$1" && $2 == *"$value"* ]] && return
    done <"$BORNEOUT_HOOKS/only/cargo"
    return 1
}

run_docs() {
    [[ " $* " == *" --test "* ]] || exec "${rustdoc:-rustdoc}" "$@"
    wanted docs all || exit 0
    claim cargo
    printf 'docs %s\n' "$(pwd -P)" >>"$report"
    logged "${rustdoc:-rustdoc}" "$@" --test-args "--logfile=$log"
}

run_binary() {
    local binary=$1 sources threads=${RUST_TEST_THREADS:-$(command -p nproc)} names words=("${@:2}")
    [[ $rustdoc ]] || exec "$@" # rustdoc is starting a doc test
    sources=$(command -p grep -m1 -o ': .*' "$binary.d")
    wanted source "$sources" || exit 0
    claim cargo
    printf 'binary %s\nsources%s\n' "$(pwd -P)" "$sources" >>"$report"
    command -p grep -qaF RUST_TEST_NOCAPTURE "$binary" || logged "$@" # harness = false

    names=$("$@" --list </dev/null | command -p sed -n 's/: test$//p')
    if [[ -f $BORNEOUT_HOOKS/only/cargo ]] && ! wanted tests all; then
        names=$(command -p sed -n 's/^test\t//p' "$BORNEOUT_HOOKS/only/cargo" | command -p grep -Fxf - <(echo "$names"))
        mapfile -t words <<<"${names:-::}"
        words+=(--exact)
        [[ " $* " == *"-ignored "* ]] && words+=(--include-ignored)
    fi
    [[ " $* " =~ \ --test-threads[=\ ]([0-9]+) ]] && threads=${BASH_REMATCH[1]}
    printf 'threads %s\n' "$threads" >>"$report"
    [[ $names ]] && command -p sed 's/^/listed /' <<<"$names" >>"$report"
    logged "$binary" "--logfile=$log" "${words[@]}"
}

log=/run/borneout/libtest-$$-$RANDOM
if [[ $1 == binary ]]; then run_binary "${@:2}"; else run_docs "$@"; fi
