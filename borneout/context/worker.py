"""What a worker has to work with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from borneout.acceptance.policy import Policy
from borneout.agents.credentials import KEY_VARIABLES
from borneout.agents.registry import all_secrets
from borneout.routing import Routing
from borneout.sandbox.machine import machine
from borneout.sandbox.sandbox import Sandbox
from borneout.store import Store


@dataclass(frozen=True, eq=False)
class WorkerContext:
    home: Path
    bwrap: Path
    environ: Mapping[str, str] = field(repr=False)
    store: Store
    policy: Policy
    routing: Routing
    ui_url: str | None = None
    passed: Sequence[str] = ()
    """Further variables that sandboxes get."""
    barred: Sequence[str] = ()
    """The addresses of Temporal and the store, which no sandbox may reach."""
    takes_turns: bool = True
    """A worker that only runs checks needs no model key."""

    @property
    def secrets(self) -> set[str]:
        passed = (self.environ.get(name, "") for name in self.passed)
        return all_secrets(self.environ) | {value for value in passed if len(value) >= 8}

    def machine(self, root: Path, hidden: Sequence[str | Path] = ()) -> Sandbox:
        held_out = (verifier.files for verifier in self.policy.verifiers if verifier.files)
        masked = [self.home, *([self.store.folder] if self.store.folder else []), *map(Path, (*held_out, *hidden))]
        passed = [name for name in self.passed if name not in KEY_VARIABLES]
        return replace(machine(self.bwrap, root, self.environ, hidden=masked, passed=passed), barred=tuple(self.barred))
