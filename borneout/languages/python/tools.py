"""The Python tools that commands fetch by name."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

_FETCHES = re.compile(r"(?:python[\d.]* -m |uv )?pip3? install|pipx (?:install|run)|uv tool (?:install|run)|uvx")
_REQUIREMENT = re.compile(r"([A-Za-z][\w-]*)(\[[\w,-]+\])?([=<>~!]=?[\w.*]+,?)*")


def fetched_tools(commands: Iterable[Sequence[str]], programs: Collection[str]) -> dict[str, str]:
    """Return each requirement by its name, where that names one of `programs` or a plugin for one."""
    tools: dict[str, str] = {}
    for name, requirement in (found for argv in commands for found in _requirements(argv)):
        if any(f"{name}-".startswith(f"{program}-") for program in programs):
            tools.setdefault(name, requirement)
    return tools


def _requirements(argv: Sequence[str]) -> Iterator[tuple[str, str]]:
    if fetch := _FETCHES.match(" ".join(argv)):
        words = argv[len(fetch[0].split()) :]
        for word in words if fetch[0].endswith("install") else words[:1]:
            if found := _REQUIREMENT.fullmatch(word):
                yield found[1].lower(), word
