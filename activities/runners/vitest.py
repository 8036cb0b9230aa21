"""Vitest. `hooks/javascript/vitest.cjs` writes its report."""

from collections.abc import Sequence

from borneout.activities.runners.flags import Flags
from borneout.activities.runners.node import JavaScriptReader, tool_start


class Vitest(JavaScriptReader):
    name = "vitest"
    flags = Flags(
        cosmetic="--reporter= --silent --color --no-color",
        harmless="--globals --environment= --pool= --maxWorkers= --no-file-parallelism",
        everything=("--run",),
    )

    def split(self, argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]] | None:
        return tool_start(argv, ("vitest", "vitest.mjs"))
