# What the shims of Maven and Gradle do: they make every test run, and copy the JUnit files that the command wrote.
. /run/borneout/runners/journal.sh

# Runs the command from $2 on as runner $1. The report's fields end in NUL: the folder, the exit status, the end of the
# output, and then the path and the text of each JUnit file.
report_run() {
    local output file status failed=
    claim "$1"
    output=$(command -p mktemp -p /run/borneout)
    : >"$output.start"
    # To a file, since a process that a test leaves behind would hold a pipe open.
    "${@:2}" >"$output" 2>&1
    status=$?
    command -p cat "$output"
    {
        printf '%s\0%s\0' "$(pwd -P)" "$status"
        command -p tail -c 1000000 "$output" | command -p tr -d '\0'
        while IFS= read -rd '' file; do
            printf '\0%s\0' "$file"
            command -p tr -d '\0' <"$file"
            command -p grep -qE '<testsuite [^>]*(failures|errors)="[1-9]' "$file" && failed=1
        done < <(command -p find "$(<"$BORNEOUT_HOOKS/root")" -name node_modules -prune -o -type f -name 'TEST-*.xml' \
            -newer "$output.start" -print0 | command -p sort -z)
        printf '\0end'
    } >>"$report"
    # Maven was told to go on after a failure. It then also passes over a test process that died.
    [[ $status == 0 ]] && command -p grep -qaF 'The forked VM terminated' "$output" && failed=1
    [[ $status == 0 && $failed ]] && exit 1
    exit "$status"
}

run_maven() {
    local wanted added=(--batch-mode)
    find_real "$1"
    shift
    # Maven's settings are hidden, so it would refuse what was fetched through the mirror that they name.
    [[ $BORNEOUT_OFFLINE ]] && added+=(--offline -Daether.enhancedLocalRepository.trackingFilename=untracked)
    if [[ ! " $* " =~ [\ :](test|integration-test|verify|package|install)\  ]] || below_a_runner; then
        exec "$real" "${added[@]}" "$@"
    fi
    added+=(--fail-at-end -Dmaven.test.failure.ignore=true -Dsurefire.skipAfterFailureCount=0)
    added+=(-Dmaven.build.cache.enabled=false)
    if [[ -f $BORNEOUT_HOOKS/only/maven && " $* " != *" -Dtest="* && " $* " == *" test "* ]]; then
        IFS= read -r wanted <"$BORNEOUT_HOOKS/only/maven"
        added+=("-Dtest=$wanted" -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false)
    fi
    report_run maven "$real" "$@" "${added[@]}"
}

run_gradle() {
    local word words=() added=(--no-daemon --console=plain)
    find_real "$1"
    for word in "${@:2}"; do
        case $word in --fail-fast | --build-cache | --daemon | --console=*) ;; *) words+=("$word") ;; esac
    done
    [[ $BORNEOUT_OFFLINE ]] && added+=(--offline)
    if [[ ! " ${words[*]} " =~ ([\ :](test|check|build)|[a-z]Test)\  ]] || below_a_runner; then
        exec "$real" "${added[@]}" "${words[@]}"
    fi
    report_run gradle "$real" "${added[@]}" --continue --rerun-tasks --no-build-cache "${words[@]}"
}
