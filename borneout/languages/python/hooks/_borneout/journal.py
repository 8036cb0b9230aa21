"""Writes the events that `runners/events.py` reads."""

from __future__ import annotations

import os
from _json import encode_basestring_ascii

HOOKS = "/run/borneout/runners"


def _lines(path: str) -> list[str]:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read().split("\n")[:-1]
    except OSError:
        return []


ROOT = "".join(_lines(f"{HOOKS}/root")) or "/"


def relative(path: object) -> str:
    return os.path.relpath(str(path), ROOT)


def first_cause(error: BaseException) -> BaseException:
    for _ in range(20):
        error = error.__cause__ or error.__context__ or error
    return error


def explain(error: BaseException) -> str:
    """Return the error as one text, with the error at the start of its chain."""
    first = first_cause(error)
    try:
        text = f"{type(error).__name__}: {error}"
        return text if first is error else with_cause(text, f"{type(first).__name__}: {first}")
    except Exception:
        return "The exception cannot be printed."


def with_cause(message: str, cause: str) -> str:
    return f"{message[:280]}\nCaused by {cause[:200]}"


def report_unhandled(message: str) -> None:
    """The report is a file of its own, since a thread may outlive the runner's."""
    descriptor = os.open(f"{HOOKS}/reports/{os.getpid()}.unhandled", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.write(descriptor, f'{{"event":"unhandled","message":{encode_basestring_ascii(message[:500])}}}\n'.encode())
    os.close(descriptor)


def _below_a_runner() -> bool:
    pid = str(os.getpid())
    while pid != "0":
        if os.path.exists(f"{HOOKS}/running/{pid}"):
            return True
        pid = next((line.split()[1] for line in _lines(f"/proc/{pid}/status") if line.startswith("PPid:")), "0")
    return False


class Journal:
    """One runner invocation's report. While it is open, no runner in this process or below it gets another."""

    waiting: dict[str, Journal] = {}
    """Reports that were opened before their runner had started."""

    @classmethod
    def expect(cls, runner: str) -> None:
        """Open the report early, so that whatever keeps the runner from starting leaves it unfinished."""
        journal = cls.claim(runner)
        if journal:
            cls.waiting[runner] = journal

    @classmethod
    def claim(cls, runner: str) -> Journal | None:
        if runner in cls.waiting:
            return cls.waiting.pop(runner)
        return None if not os.path.isdir(f"{HOOKS}/running") or _below_a_runner() else cls(runner)

    def __init__(self, runner: str) -> None:
        self.pid = os.getpid()
        self.path = f"{HOOKS}/reports/{self.pid}-{os.urandom(4).hex()}.{runner}"
        self.file = open(self.path, "ab", buffering=0)  # noqa: SIM115
        os.mkdir(f"{HOOKS}/running/{self.pid}")

    def write(self, **fields: str) -> None:
        if os.getpid() == self.pid and not self.file.closed:  # a test's forked child may run on past its test
            pairs = (f'"{name}":{encode_basestring_ascii(value)}' for name, value in fields.items())
            self.file.write(("{" + ",".join(pairs) + "}\n").encode())

    def case(self, key: str, name: str, status: str, message: str = "", assertion: bool = False) -> None:
        test = {"id": key, "file": key.partition("::")[0], "name": name}
        self.write(event="case", **test, status=status, message=message[:500], assertion=str(assertion))

    def load_error(self, scope: str, message: str) -> None:
        self.write(event="load_error", file=scope, message=message[-500:])

    def end(self, *, no_tests: bool) -> None:
        self.write(event="no_tests" if no_tests else "end")

    def close(self, *, discard: bool = False) -> None:
        if os.getpid() == self.pid and not self.file.closed:
            self.file.close()
            os.rmdir(f"{HOOKS}/running/{self.pid}")
            if discard:
                os.unlink(self.path)


class Only:
    """The files and the cases to run: one a line, a case as its id. Without parameters, an id stands for them all."""

    def __init__(self, runner: str) -> None:
        self.wanted = set(_lines(f"{HOOKS}/only/{runner}"))
        self.files = {line.partition("::")[0] for line in self.wanted}
        self.names_single_tests = bool(self.wanted) and self.wanted.isdisjoint(self.files)

    def __bool__(self) -> bool:
        return bool(self.wanted)

    def has(self, key: str) -> bool:
        file, _, rest = key.partition("::")
        return not self.wanted.isdisjoint((key, file, f"{file}::{rest.partition('[')[0]}"))

    def reaches(self, path: str) -> bool:
        return path == "." or path in self.files or any(file.startswith(f"{path}/") for file in self.files)
