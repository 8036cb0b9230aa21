"""Work that an agent left outside its folder: on another branch, in a stash or in a worktree.

Only git in the agent's own sandbox may read its `.git`. What comes out is a pack, which is taken as a stranger's.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from borneout.repository.capture import NEVER_KEPT
from borneout.repository.repository import Repository
from borneout.sandbox.mounts import Bind
from borneout.sandbox.sandbox import Sandbox
from borneout.system.folders import PRIVATE, open_plain
from borneout.system.threads import in_thread

MAX_PLACES = 20
SECONDS = 120
EXCHANGE = PRIVATE / "left"

SCRIPT = r"""
out=$0 base=$1
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.excludesFile="$out/never" "$@"; }

# A worktree's folder ends with the turn, so a branch takes what no branch has of it.
git worktree list --porcelain | sed -n 's/^worktree //p' | tail -n +2 | while IFS= read -r folder; do (
    cd "$folder" && git add -A && tree=$(git write-tree) && commit=$(git rev-parse HEAD) || exit
    if [ "$tree" != "$(git rev-parse 'HEAD^{tree}')" ]; then
        commit=$(git commit-tree --no-gpg-sign -p HEAD -m "What was not committed in $folder" "$tree")
    elif git symbolic-ref -q HEAD; then
        exit
    fi
    git branch "worktree-$(basename "$(git rev-parse --git-dir)")-$(git rev-parse --short "$commit")" "$commit"
) done

git rev-list --ignore-missing --branches ^HEAD --stdin < "$out/given" > "$out/new"
{
    git for-each-ref --format='%(objectname) %(tree) %(refname:lstrip=2)' refs/heads | grep -Ff "$out/new"
    git stash list --format='%H %gd' | while read -r commit name; do (
        export GIT_INDEX_FILE="$out/index"
        git read-tree "$commit" $(git rev-parse -q --verify "$commit^3") && echo "$commit $(git write-tree) $name"
    ) done
} | cut -d ' ' -f 2- | head -n "$2" > "$out/places"
{ cut -d ' ' -f 1 "$out/places"; echo "^$base"; } | git pack-objects -q --revs --stdout > "$out/pack"
"""


async def left_work(
    sandbox: Sandbox, repository: Repository, base_tree: str, given: Collection[str], folder: Path
) -> dict[str, str]:
    """Return the tree of each stash, and of each branch that neither `HEAD` nor the `given` commits have, by name.

    No process of the agent's may run any more. `folder` is empty.
    """
    (folder / "given").write_text("".join(f"^{commit}\n" for commit in given))
    (folder / "never").write_text("\n".join(NEVER_KEPT))
    sandbox = replace(sandbox.plus(Bind(folder, EXCHANGE, writable=True)), network="none")
    await sandbox.run(["sh", "-c", SCRIPT, str(EXCHANGE), base_tree, str(MAX_PLACES)], limit=SECONDS)
    return await in_thread(_taken_in, repository, folder)


def _taken_in(repository: Repository, folder: Path) -> dict[str, str]:
    with open_plain(folder / "places") as file:
        places = re.findall(r"(?m)^([0-9a-f]{40,64}) (\S{1,200})$", file.read(2**16).decode(errors="replace"))
    if places:
        with open_plain(folder / "pack") as pack:
            repository.unpack(pack, "--strict")
    return {name: tree for tree, name in places[:MAX_PLACES]}
