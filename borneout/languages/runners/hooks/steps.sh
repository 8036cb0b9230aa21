# The functions that a check's script is made of. Sourced by bash, in the sandbox, at the repository's root.

readonly BORNEOUT_HOOKS=/run/borneout/runners

# A language's `steps.sh` defines `hook_variables_of_LANGUAGE`.
for steps in "$BORNEOUT_HOOKS"/*/steps.sh; do
    . "$steps"
done
unset steps

# Put the hooks in front of whatever the check's own variables say.
hook_variables() {
    local shim steps
    for shim in "$BORNEOUT_HOOKS"/shims/*.sh; do
        shim=${shim##*/}
        # A shim for a program that is not there would fool `command -v`.
        type -P "${shim%.sh}" >/dev/null && command -p ln -sf "$BORNEOUT_HOOKS/shims/$shim" "$BORNEOUT_HOOKS/bin/${shim%.sh}"
    done
    export PATH=$BORNEOUT_HOOKS/bin:$PATH
    for steps in "$BORNEOUT_HOOKS"/*/steps.sh; do
        steps=${steps%/*}
        "hook_variables_of_${steps##*/}"
    done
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
        command -p head -c "$(($2 + 1))" -- "${stamp#* * }" >"$BORNEOUT_HOOKS/reports/$((count += 1)).junit"
    done < <(stamps "${@:3}" | command -p sort -u -k3)
}
