"""A Makefile as its rules and variables, and the graft of one's test rules onto another's build rules."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

_LINE = re.compile(r"(?:[^\n\\]|\\.|\\\Z)*(?:\n|\Z)", re.DOTALL)
_VARIABLE = re.compile(r" *(?:(?:export|override)\s+)*([\w.-]+)\s*(?::{1,3}|[?+!])?=(.*)", re.DOTALL)
_RULE = re.compile(r"((?:[^\t#:=$]|\$[({][^)}]*[)}])+)::?(?!=)([^;#]*)(?:;(.*))?", re.DOTALL)
_REFERENCE = re.compile(r"\$[({]([\w.-]+)")
_COMPILES = re.compile(
    r"\$[({](CC|CXX|LD|AR|FC|LINK\.\w+|COMPILE\.\w+)[)}]|(?<![\w.-])(cc|gcc|g\+\+|c\+\+|clang|clang\+\+|javac|rustc) "
)
_CHECKS = re.compile(r"(?<![a-z])(tests?|check|verify|lint|ci|spec|cov|coverage)(?![a-z])|test", re.IGNORECASE)
_STEERS_MAKE = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".RECIPEPREFIX", "MAKE", "PATH")
_IMPLICIT = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "LDLIBS", "VPATH")


@dataclass
class Block:
    """A rule, an assignment or a directive, with the blank lines and comments that follow it."""

    text: str
    targets: tuple[str, ...] = ()
    prerequisites: tuple[str, ...] = ()
    recipe: tuple[str, ...] = ()
    variable: str = ""
    value: str = ""

    @property
    def lines(self) -> list[str]:
        return [line for line in self.text.splitlines() if line.strip() and not line.startswith("#")]


def parse(text: str) -> list[Block]:
    blocks = [Block("")]
    for raw in _LINE.findall(text):
        line = re.sub(r"\\\r?\n\s*", " ", raw).rstrip()
        if not line or line.lstrip().startswith("#") or line.startswith("\t"):
            blocks[-1].text += raw
            if line.startswith("\t") and not line.lstrip().startswith("#"):
                blocks[-1].recipe += (line.strip(),)
        elif variable := _VARIABLE.match(line):
            blocks.append(Block(raw, variable=variable[1], value=variable[2].strip()))
        elif rule := _RULE.match(line):
            recipe = (rule[3].strip(),) if rule[3] else ()
            blocks.append(Block(raw, tuple(rule[1].split()), tuple(rule[2].split()), recipe))
        else:
            blocks.append(Block(raw))
    return blocks


def reached(blocks: list[Block], targets: Iterable[str]) -> list[Block]:
    """Return the rules that making the targets goes through."""
    by_target: dict[str, list[Block]] = {}
    for block in blocks:
        for target in block.targets:
            by_target.setdefault(target, []).append(block)
    queue, rules = list(targets), []
    for target in queue:
        for rule in by_target.pop(target, ()):
            rules.append(rule)
            queue += rule.prerequisites
            queue += [word for line in rule.recipe if re.search(r"\bmake\b|MAKE", line) for word in line.split()]
    return rules


def check_targets(blocks: list[Block]) -> list[str]:
    return [target for block in blocks for target in block.targets if _CHECKS.search(target)]


def expand(blocks: list[Block], text: str) -> str:
    """Fill in the variables that are set once, to plain text."""
    counts = Counter(block.variable for block in blocks)
    values = {block.variable: block.value for block in blocks if counts[block.variable] == 1 and "$" not in block.value}
    return re.sub(r"\$[({]([\w.-]+)[)}]", lambda found: values.get(found[1], found[0]), text)


def compiles(text: str) -> bool:
    return any(
        _COMPILES.search(" ".join(block.recipe))
        or block.variable in _IMPLICIT
        or any(word.endswith((".o", ".c", ".cc", ".cpp")) for word in block.prerequisites)
        for block in parse(text)
    )


def _is_build_rule(block: Block) -> bool:
    names = " ".join(block.targets)
    if not names or _CHECKS.search(names) or re.fullmatch(r"\.[A-Z_]+|%", names):
        return False
    makes_a_file = re.search(r"[.%$/]", " ".join(block.targets + block.prerequisites))
    return bool(makes_a_file or _COMPILES.search(" ".join(block.recipe))) or names in ("all", "build", "clean")


def _build_variables(blocks: list[Block]) -> set[str]:
    texts = [block.text for block in blocks if _is_build_rule(block)]
    names = set(_IMPLICIT)
    texts += [block.value for block in blocks if block.variable in names]
    for text in texts:
        for name in set(_REFERENCE.findall(text)) - names:
            names.add(name)
            texts += [block.value for block in blocks if block.variable == name]
    return {name for name in names if name not in _STEERS_MAKE and "TEST" not in name.upper()}


Key = tuple[str, int]


def _keyed(text: str) -> dict[Key, Block]:
    seen: Counter[str] = Counter()
    keyed = {}
    for block in parse(text):
        name = f"{block.variable}=" if block.variable else " ".join(block.targets) or "".join(block.lines[:1])
        seen[name] += 1
        keyed[name, seen[name]] = block
    return keyed


def graft(code: str, tests: str) -> str | None:
    """Return the two makefiles' rules as one, or None where their directives differ.

    That is because a conditional or an include may belong to either side.
    """
    ours, theirs = _keyed(code), _keyed(tests)
    variables = _build_variables([*ours.values(), *theirs.values()])
    directives = [
        [block.lines for block in side.values() if not (block.targets or block.variable)] for side in (ours, theirs)
    ]
    if directives[0] != directives[1]:
        return None
    builds = {
        key
        for side in (ours, theirs)
        for key, block in side.items()
        if _is_build_rule(block) or block.variable in variables or not (block.targets or block.variable)
    }

    def part(side: dict[Key, Block], build: bool) -> dict[Key, list[str]]:
        return {key: block.lines for key, block in side.items() if (key in builds) == build}

    if part(ours, build=False) == part(theirs, build=False):
        return code
    if part(ours, build=True) == part(theirs, build=True):
        return tests
    merged = {key: [block.text] if key in builds else [] for key, block in ours.items()}
    anchor = next(iter(ours))
    for key, block in theirs.items():
        anchor = key if key in ours else anchor
        if key not in builds:
            merged[anchor].append(block.text)
    return "".join(text if text.endswith("\n") else f"{text}\n" for texts in merged.values() for text in texts if text)
