# Go's part of a check's script.

# No result comes from Go's test cache, also where a script goes round the shim.
hook_variables_of_go() {
    local saved=${XDG_CONFIG_HOME:-$HOME/.config}/go/env
    [[ -z $GOFLAGS && -f $saved ]] && GOFLAGS=$(command -p sed -n 's/^GOFLAGS=//p' "$saved")
    export GOFLAGS="${GOFLAGS:+$GOFLAGS }-count=1"
}
