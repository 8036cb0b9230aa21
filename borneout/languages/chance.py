"""Whether a change can make its code depend on chance, as far as the words of its changed lines can tell.

A wrong yes only costs time, since it has the suite run more often.
"""

import re
from collections import Counter
from collections.abc import Sequence

from borneout.languages.grammar import behave_alike
from borneout.languages.parsing import parsed
from borneout.languages.registry import language_of
from borneout.repository.files import Files

_BRINGS_CHANCE = re.compile(
    rb"""
    # Random values, and what differs between processes.
      [Rr]andom | \brand(int|range)?\b | \b(shuffle|choices?|sample|id|hash)\( | (?i:uuid) | \bsecrets\. | [Gg]etpid
    | \bprocess(\.pid|::id)
    # The clock.
    | \btime\.(time|monotonic|perf_counter|Since|After) | (\.|::)(utc)?[Nn]ow\( | \bnew[ ]Date\(\) | hrtime | nanoTime
    | currentTimeMillis | [Ss]leep\( | \bset(Timeout|Interval|Immediate)\b
    # Work that goes on side by side.
    | [Tt]hread | Executor | \bPool\( | \b(gather|as_completed|create_task|ensure_future|spawn)\( | [Pp]arallel
    | \bPromise\.(race|any|all) | ^\s*go[ ] | \bselect!?[ ]\{ | par_iter
    # Collections and listings that have no order.
    | (?<![\w.])(frozen)?set\( | \bHash(Map|Set)\b | \bmap\[ | \bmaps\. | (listdir|iterdir|scandir|glob|read_dir)\(
    """,
    re.VERBOSE,
)
_HOLDS_CHANCE_BACK = re.compile(rb"(?i)sort|seed|(?<![bc])lock\b|mutex|atomic|synchronized|await|wait\(|\.join\(\)")


def may_depend_on_chance(base: Files, result: Files, code: Sequence[str]) -> bool:
    """Say whether a changed line of `code` names a source of chance, or the code lost a sort, a lock or a wait."""
    return any(language_of(path) and _touches_chance(path, base.read(path), result.read(path)) for path in code)


def _touches_chance(path: str, old: bytes | None, new: bytes | None) -> bool:
    if new is None:
        return False
    before, after = ({line.strip() for line in content.splitlines()} for content in (old or b"", new))
    guards_before, guards_after = (Counter(_HOLDS_CHANCE_BACK.findall(content)) for content in (old or b"", new))
    if not (any(map(_BRINGS_CHANCE.search, before ^ after)) or guards_before - guards_after):
        return False
    first, second = parsed(path, old or b""), parsed(path, new)
    return not (first and second and behave_alike(first, second))
