"""Jest. `hooks/javascript/jest.cjs` writes its report."""

from collections.abc import Sequence

from borneout.activities.runners.flags import Flags
from borneout.activities.runners.node import JavaScriptReader, tool_start


class Jest(JavaScriptReader):
    name = "jest"
    flags = Flags(
        cosmetic="--verbose --silent --colors --no-colors? --noStackTrace",
        harmless="-i --runInBand --maxWorkers= -w= --ci --forceExit --no-cache",
    )

    def split(self, argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]] | None:
        return tool_start(argv, ("jest", "jest.js"))
