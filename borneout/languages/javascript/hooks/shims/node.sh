#!/bin/bash -p
# Puts back the preload that a wrapper's own NODE_OPTIONS removed, and gives node:test one more reporter.
. /run/borneout/runners/journal.sh
find_real node

preload=--require=$BORNEOUT_HOOKS/javascript/preload.cjs
[[ $NODE_OPTIONS == *"$preload"* ]] || export NODE_OPTIONS="$preload${NODE_OPTIONS:+ $NODE_OPTIONS}"

testing= reporters=0 destinations=0 filtered= value=
read -ra inherited <<<"$NODE_OPTIONS"
for word in "${inherited[@]}" "$@"; do
    [[ $value ]] && value= && continue
    case $word in
        --test) testing=1 ;;
        --test-reporter | --test-reporter=*) ((reporters += 1)) ;;
        --test-reporter-destination*) ((destinations += 1)) ;;
        --test-name-pattern*) filtered=1 ;;
        -e | -p | --eval | --print | -c | --check) break ;;
    esac
    case $word in
        -r | --require | --import | --loader | --experimental-loader | -C | --conditions | --env-file | \
            --test-reporter | --test-reporter-destination | --test-name-pattern | --test-skip-pattern | \
            --test-concurrency | --test-timeout | --test-shard) value=1 ;;
        -*) ;;
        *)
            # A test file runs by itself too.
            [[ ! $testing && -f $word ]] && command -p grep -qE "(from|require\(|import\() ?['\"]node:test['\"]" -- "$word" &&
                testing=1
            break
            ;;
    esac
done
if [[ ! $testing ]] || below_a_runner; then
    exec "$real" "$@"
fi

# Each reporter needs a destination, and they are paired in order.
added=()
((reporters == 0)) && added+=(--test-reporter=spec)
((destinations == 0)) && added+=(--test-reporter-destination=stdout)
if [[ $NODE_OPTIONS == *--test-reporter* ]]; then
    added+=("--test-reporter=$BORNEOUT_HOOKS/javascript/node.cjs" --test-reporter-destination=stdout)
else
    added=("--test-reporter=$BORNEOUT_HOOKS/javascript/node.cjs" --test-reporter-destination=stdout "${added[@]}")
fi
# Before Node 20, a test that matches the pattern still loses its subtests to it.
if [[ -f $BORNEOUT_HOOKS/only/node && ! $filtered && $("$real" --version) != v1[0-9].* ]]; then
    IFS= read -r pattern <"$BORNEOUT_HOOKS/only/node"
    [[ $pattern ]] && added+=("--test-name-pattern=$pattern")
fi
claim node
BORNEOUT_REPORT=$report exec "$real" "${added[@]}" "$@"
