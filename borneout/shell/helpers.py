"""The programs that a call leaves running in the background for its tests, and how it waits for them.

A helper is started again in the replay, so nothing that visibly edits the repository counts as one.
"""

import re

from borneout.acceptance.records.ledger import Helper
from borneout.shell import catalog
from borneout.shell.kinds import Launch, classify, edits
from borneout.shell.programs import asserts, rewrites
from borneout.shell.state import UNKNOWN
from borneout.shell.syntax import Command, Pipeline, Statement
from borneout.shell.walker import Invocation, Listing
from borneout.shell.wrappers import layers, program_name

MAX_HELPERS = 16

_SERVES = re.compile(r"serve|mock|fake|stub|daemon")
_WAITS = re.compile(r"sleep |(\S*/)?wait[-_](on|for)\b|curl .*--retry")
_DETACHES = ("--daemon", "--daemonize", "--fork")


class RunningHelpers:
    """The helpers at one point of a call. It is told of the call's invocations in their order."""

    def __init__(self) -> None:
        self.helpers: tuple[Helper, ...] = ()
        self._waiting: set[tuple[str, ...]] = set()
        """The commands inside the loop that was last kept, which runs them itself."""

    def takes(self, call: Invocation, launch: Launch) -> bool:
        """Note an invocation, and say whether it is a helper, or a part of the wait for one, and so is no check."""
        command = layers(call.argv)[1]
        if call.stands_for:
            self._note_loop(call, call.stands_for)
            return True
        if call.argv in self._waiting:
            return True
        if command[0] in ("kill", "pkill", "killall", "wait") and "-0" not in command:
            self.helpers = ()
        elif _starts_helper(call, launch):
            return self._keep(call, waits=False)
        elif self.helpers and not call.setting.background and _WAITS.match(" ".join(command)):
            return self._keep(call, waits=True)
        return False

    def _note_loop(self, call: Invocation, loop: Command) -> None:
        if not self.helpers or call.setting.background:
            return
        walker = Listing()
        walker.follow((Statement((Pipeline((loop,)),)),), call.state)
        commands = [each for each in walker.calls if not each.stands_for]
        if not walker.written and all(map(_only_asks, commands)) and self._keep(call, waits=True):
            self._waiting = {each.argv for each in commands}

    def _keep(self, call: Invocation, *, waits: bool) -> bool:
        state, output = call.state, call.setting.output
        exported = {name: each.value for name, each in state.variables.items() if each.exported}
        helper = Helper(
            argv=(*state.wrappers, *call.argv),
            cwd=state.located("."),
            # A wait may name a variable such as `$pid`, and must then do without it.
            variables={name: value for name, value in (exported | call.env).items() if value and UNKNOWN not in value},
            stdin=call.setting.stdin,
            log=output if output and UNKNOWN not in output and catalog.LOG_FILE.search(output) else None,
            waits=waits,
        )
        is_known = UNKNOWN not in "".join((*helper.argv, helper.cwd, helper.stdin or ""))
        is_kept = is_known and not helper.cwd.startswith("/") and len(self.helpers) < MAX_HELPERS
        self.helpers += (helper,) if is_kept else ()
        return is_kept


def _starts_helper(call: Invocation, launch: Launch) -> bool:
    command = layers(call.argv)[1]
    name = program_name(command[0])
    is_detached = call.setting.background or any(word in _DETACHES for word in command)
    if not is_detached or call.setting.fed or edits(call.argv) or name in catalog.UTILITIES | catalog.NOT_REPEATED:
        return False
    if launch.program is not None:
        return not asserts(launch.program) and not rewrites(launch.program)
    return launch.kind is None or (
        launch.kind == "script" and bool(_SERVES.search(launch.script or launch.module or ""))
    )


def _only_asks(call: Invocation) -> bool:
    """Whether a command in a loop can be a probe. A loop that retries the tests is no wait."""
    launch = classify(call.argv, call.setting.stdin)
    is_probe = launch.kind is None or (launch.program is not None and not rewrites(launch.program))
    return is_probe and not edits(call.argv) and program_name(call.argv[0]) not in catalog.NOT_REPEATED - {"kill"}
