# Python's part of a check's script.

# Give each virtual environment in the named folders the hook that a wrapper's own PYTHONPATH cannot remove.
hook_environments() {
    local folder marker site
    shopt -s nullglob dotglob
    for folder; do
        [[ -f $folder/.venv/pyvenv.cfg ]] && export UV_NO_SYNC=1
        for marker in "$folder"/{*,.tox/*,.nox/*}/pyvenv.cfg; do
            for site in "${marker%/*}"/lib/*/site-packages; do
                printf '%s\n' "$(<"$BORNEOUT_HOOKS/python/site/borneout.pth")" >"$site/borneout.pth"
            done
        done
    done 2>/dev/null
    shopt -u nullglob dotglob
}

# Put the folder $1 first on PATH if it is a virtual environment's.
activate() {
    [[ -f $1/../pyvenv.cfg ]] && VIRTUAL_ENV=$(cd -- "$1/.." && pwd) && export VIRTUAL_ENV PATH=$VIRTUAL_ENV/bin:$PATH
}

hook_variables_of_python() {
    export PYTHONPATH=$BORNEOUT_HOOKS/python${PYTHONPATH:+:$PYTHONPATH}
}
