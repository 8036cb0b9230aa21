"""What is known of a shell at one point of a command. A value that is not known holds `UNKNOWN`."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from borneout.shell.syntax import Script, Unreadable

UNKNOWN = "\0"
"""No real word can hold it, and it survives joining, so anything built from an unknown is unknown."""
MAX_NAMES = 256


@dataclass(frozen=True)
class Variable:
    value: str | None
    """None once unset."""
    exported: bool


@dataclass(frozen=True)
class ShellState:
    root: str
    environ: Mapping[str, str]
    folder: str = "."
    """Absolute, or relative to the root."""
    previous: str = UNKNOWN
    stack: tuple[str, ...] = ()
    variables: Mapping[str, Variable] = field(default_factory=dict)
    """Only what the command changed."""
    functions: Mapping[str, Script] = field(default_factory=dict)
    arguments: tuple[str, ...] = ("bash",)
    options: frozenset[str] = frozenset()
    wrappers: tuple[str, ...] = ()
    """What stood before the `bash -c` that this shell is."""
    obscured: str = ""
    """Why anything at all may have changed."""
    passed: int = 0
    """A bit for each check that must have passed for the shell to get here."""
    failed: int = 0
    """The same for each that must have failed."""

    @property
    def cwd(self) -> str:
        return self.absolute(".")

    def absolute(self, path: str) -> str:
        joined = posixpath.join(self.root, self.folder, path)
        return UNKNOWN if UNKNOWN in joined else posixpath.normpath(joined)

    def located(self, path: str) -> str:
        """Relative to the root when inside it, else absolute."""
        absolute, inside = self.absolute(path), self.root.rstrip("/") + "/"
        return "." if absolute == self.root else absolute.removeprefix(inside)

    def lookup(self, name: str) -> Variable | None:
        if name in self.variables:
            return self.variables[name]
        if name in ("PWD", "OLDPWD"):
            return Variable(self.cwd if name == "PWD" else self.previous, True)
        if name.isdecimal():
            return Variable(dict(enumerate(self.arguments)).get(int(name[:9])), False)
        return Variable(self.environ[name], True) if name in self.environ else None

    def assign(self, name: str, value: str | None, *, exported: bool | None = None) -> ShellState:
        if len(self.variables) >= MAX_NAMES:
            raise Unreadable(f"The command sets more than {MAX_NAMES} variables.")
        if exported is None:
            before = self.lookup(name)
            exported = "allexport" in self.options or bool(before and before.exported)
        return replace(self, variables={**self.variables, name: Variable(value, exported)})

    def define(self, name: str, body: Script) -> ShellState:
        if len(self.functions) >= MAX_NAMES:
            raise Unreadable(f"The command defines more than {MAX_NAMES} functions.")
        return replace(self, functions={**self.functions, name: body})

    def moved(self, path: str) -> ShellState:
        joined = posixpath.join(self.folder, path)
        return replace(self, folder=UNKNOWN if UNKNOWN in joined else posixpath.normpath(joined), previous=self.cwd)

    def child(self) -> ShellState:
        """A new shell, which inherits only the folder and the exported variables."""
        kept = {
            name: variable if variable.exported else Variable(None, False) for name, variable in self.variables.items()
        }
        return replace(self, variables=kept, functions={}, stack=(), options=frozenset(), arguments=("bash",))


def either(*states: ShellState | None) -> ShellState | None:
    """What holds whichever of these is the case. None is a case that cannot arise."""
    merged = None
    for state in states:
        if state is not None and state is not merged:
            merged = state if merged is None else _common(merged, state)
    return merged


def _common(one: ShellState, other: ShellState) -> ShellState:
    variables = dict(one.variables)
    if one.variables is not other.variables:
        for name in one.variables.keys() | other.variables.keys():
            cases = (one.lookup(name), other.lookup(name))
            if cases[0] != cases[1]:
                variables[name] = Variable(UNKNOWN, any(case and case.exported for case in cases))
        variables |= _activation(one, other) | _activation(other, one)
    return replace(
        one,
        folder=one.folder if one.folder == other.folder or one.cwd == other.cwd else UNKNOWN,
        previous=one.previous if one.previous == other.previous else UNKNOWN,
        stack=one.stack if one.stack == other.stack else (UNKNOWN,),
        variables=variables,
        functions={**other.functions, **one.functions},
        arguments=one.arguments if one.arguments == other.arguments else (UNKNOWN,) * 10,
        options=one.options & other.options,
        obscured=one.obscured or other.obscured,
        passed=one.passed & other.passed,
        failed=one.failed & other.failed,
    )


def _activation(active: ShellState, plain: ShellState) -> dict[str, Variable]:
    """`[ -d v ] && . v/bin/activate` counts as done: activating an environment that is absent changes nothing."""
    names = {"VIRTUAL_ENV", "PATH"}
    if names <= active.variables.keys() and not names & plain.variables.keys():
        return {name: active.variables[name] for name in names}
    return {}
