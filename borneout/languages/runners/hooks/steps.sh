# The functions that a check's script is made of. Sourced by bash, in the sandbox, at the repository's root.

readonly BORNEOUT_KIT=/run/borneout/runners

# Give each virtual environment in the named folders the hook that a wrapper's own PYTHONPATH cannot remove.
hook_environments() {
    local folder marker site
    shopt -s nullglob dotglob
    for folder; do
        [[ -f $folder/.venv/pyvenv.cfg ]] && export UV_NO_SYNC=1
        for marker in "$folder"/{*,.tox/*,.nox/*}/pyvenv.cfg; do
            for site in "${marker%/*}"/lib/*/site-packages; do
                printf '%s\n' "$(<"$BORNEOUT_KIT/site/borneout.pth")" >"$site/borneout.pth"
            done
        done
    done 2>/dev/null
    shopt -u nullglob dotglob
}

# Put the folder $1 first on PATH if it is a virtual environment's.
activate() {
    [[ -f $1/../pyvenv.cfg ]] && VIRTUAL_ENV=$(cd -- "$1/.." && pwd) && export VIRTUAL_ENV PATH=$VIRTUAL_ENV/bin:$PATH
}

# Put the hooks in front of whatever the check's own variables say.
hook_variables() {
    local shim saved=${XDG_CONFIG_HOME:-$HOME/.config}/go/env
    for shim in "$BORNEOUT_KIT"/shims/*.sh; do
        shim=${shim##*/}
        # A shim for a program that is not there would fool `command -v`.
        type -P "${shim%.sh}" >/dev/null && command -p ln -sf "$BORNEOUT_KIT/shims/$shim" "$BORNEOUT_KIT/bin/${shim%.sh}"
    done
    [[ -z $GOFLAGS && -f $saved ]] && GOFLAGS=$(command -p sed -n 's/^GOFLAGS=//p' "$saved")
    export PATH=$BORNEOUT_KIT/bin:$PATH PYTHONPATH=$BORNEOUT_KIT/python${PYTHONPATH:+:$PYTHONPATH} GOFLAGS="${GOFLAGS:+$GOFLAGS }-count=1"
    export NODE_OPTIONS="--require=$BORNEOUT_KIT/javascript/preload.cjs${NODE_OPTIONS:+ $NODE_OPTIONS}"
}

# One line for each regular file that matches the patterns, which differs once the file has been written.
stamps() (
    shopt -s nullglob globstar dotglob
    IFS=
    for pattern; do
        for path in $pattern; do
            [[ -f $path && ! -L $path ]] && printf '%s\0' "$path"
        done
    done | command -p xargs -0r stat -c '%i %.9Z %n' --
)

# Copy out the JUnit files that are not among the stamps $1, each cut just past $2 bytes.
keep_junit() {
    local count=0 stamp
    while IFS= read -r stamp; do
        [[ $'\n'$1$'\n' == *$'\n'"$stamp"$'\n'* ]] && continue
        command -p head -c "$(($2 + 1))" -- "${stamp#* * }" >"$BORNEOUT_KIT/reports/$((count += 1)).junit"
    done < <(stamps "${@:3}" | command -p sort -u -k3)
}
