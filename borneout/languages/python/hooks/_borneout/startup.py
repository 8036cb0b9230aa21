"""Runs as every Python in the sandbox starts, and does nothing more until a test runner is imported."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

HOOKED_MODULES = {"_pytest.config": "pytest_hook", "unittest.main": "unittest_hook"}


def _load(name: str) -> Any:
    return __import__(f"{__package__}.{name}", fromlist=["*"])


def _is_the_program(name: str) -> bool:
    arguments: list[str] = getattr(sys, "argv", None) or [""]
    if {"--version", "-V", "--help", "-h"} & set(arguments):
        return False
    if arguments[0] != "-m":
        return arguments[0].endswith(f"/bin/{name}")
    with open("/proc/self/cmdline", "rb") as file:
        words = file.read().split(b"\0")[:-1]
    return words[-len(arguments)] in (name.encode(), f"-m{name}".encode())


class RunnerFinder:
    """Lets the other finders find a runner's module, and hooks it once it has run."""

    def __init__(self) -> None:
        self.finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name in ("pytest", "unittest") and _is_the_program(name):
            _load("journal").Journal.expect(name)  # the module that is found may be one that shadows the runner
        if name not in HOOKED_MODULES or name in self.finding:
            return None
        self.finding.add(name)  # another finder may delegate in the same way
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, specs), None)
        finally:
            self.finding.discard(name)
        if spec and spec.loader:
            spec.loader = HookingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class HookingLoader:
    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        _load(HOOKED_MODULES[module.__name__]).install(module)


if __package__ == "_borneout":
    sys.meta_path.insert(0, RunnerFinder())
    for _name in HOOKED_MODULES.keys() & sys.modules.keys():
        _load(HOOKED_MODULES[_name]).install(sys.modules[_name])
