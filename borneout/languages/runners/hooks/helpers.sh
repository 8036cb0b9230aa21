# Waiting for the programs that a check's call started in the background. `helpers` holds their process ids.

helpers=()

# Let the wait that was just put in the background run, until it ends, a helper fails or a minute has passed.
await_helpers() {
    local waiter=$! deadline=$((SECONDS + 60)) helper
    while ((SECONDS < deadline)); do
        kill -0 "$waiter" || return 0
        for helper in "${helpers[@]}"; do
            kill -0 "$helper" || wait "$helper" || break 2
        done
        command -p sleep 0.05
    done
    kill "$waiter"
} 2>/dev/null
