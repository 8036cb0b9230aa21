# JavaScript's part of a check's script.

hook_variables_of_javascript() {
    export NODE_OPTIONS="--require=$BORNEOUT_HOOKS/javascript/preload.cjs${NODE_OPTIONS:+ $NODE_OPTIONS}"
}
