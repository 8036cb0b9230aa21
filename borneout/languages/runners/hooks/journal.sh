# What the shims share. They run under `bash -p`, which takes no function or start-up file from the environment.

readonly BORNEOUT_HOOKS=/run/borneout/runners

# Sets $real to the program that the shim for $1 stands in front of.
find_real() {
    local named=BORNEOUT_REAL_$1 folder folders
    real=${!named}
    unset "$named"
    [[ $real ]] && return
    IFS=: read -ra folders <<<"$PATH"
    for folder in "${folders[@]}"; do
        real=${folder:-.}/$1
        [[ -f $real && -x $real && ! $real -ef $BORNEOUT_HOOKS/shims/$1.sh ]] && return
    done
    echo "$1: command not found" >&2
    exit 127
}

below_a_runner() {
    local pid=$$ fields
    while ((pid > 0)); do
        [[ -e $BORNEOUT_HOOKS/running/$pid ]] && return
        read -r fields <"/proc/$pid/stat" || break
        fields=${fields##*) ? }
        pid=${fields%% *}
    done
    return 1
}

# Sets $report to a new report of runner $1. No runner below this process gets one.
claim() {
    report=$BORNEOUT_HOOKS/reports/$$-$RANDOM.$1
    : >>"$report"
    : >>"$BORNEOUT_HOOKS/running/$$"
}

# Runs a command and copies its standard error to the file $1.
copying_errors() {
    { "${@:2}" 2>&1 >&3 3>&- | command -p tee -a "$1" >&2; return "${PIPESTATUS[0]}"; } 3>&1
}
