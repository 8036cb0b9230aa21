"""Reading a batch's file: TOML, a Markdown list, or one goal to a line. Every error names its line."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.batch import MAX_BATCH_TASKS, BatchLimits
from borneout.acceptance.records.task import Task
from borneout.acceptance.rules.parsing import MAX_BYTES, Model, parse_toml, validated
from borneout.client.batch_lists import MARKDOWN, goals_in
from borneout.client.files import anchored, read_limited

_TASK_HEADER = re.compile(r"""\s*\[\[\s*["']?tasks["']?\s*]]""")


class ListedTask(NamedTuple):
    line: int
    task: Task
    run_id: str | None = None
    """The id of its run, for a task that is to be done only once, as a ticket is."""


class BatchFile(NamedTuple):
    path: Path
    limits: BatchLimits
    tasks: list[ListedTask]
    passed_over: tuple[int, ...] = ()
    """The lines at which text begins that is no part of the list."""


def load_batch(path: Path, **defaults: object) -> BatchFile:
    """Read the whole file. `defaults` are keys for each task that does not state them."""
    content = _content(path)
    lines = re.split(r"\r\n?|\n", content.decode("utf-8-sig"))
    passed_over: tuple[int, ...] = ()
    if path.suffix.lower() == ".toml":
        keys = parse_toml(content, str(path))
        listed = keys.pop("tasks", [])
        limits = _validated_at(BatchLimits, keys, path, lines, range(1, len(lines) + 1))
        entries = _toml_entries(listed, path, lines)
    else:
        headers = [number for number, line in enumerate(lines, 1) if _TASK_HEADER.match(line)]
        if headers and path.suffix.lower() not in MARKDOWN:
            raise Refusal(f"{path}, line {headers[0]}: this looks like TOML. Give the file a name that ends in .toml.")
        limits, (goals, passed_over) = BatchLimits(), goals_in(path, lines)
        entries = [(line, {"goal": goal}) for line, goal in goals]
    if not entries:
        raise Refusal(f"{path} holds no task. Write one goal to a line or, in a .toml file, `[[tasks]]` tables.")
    if len(entries) > MAX_BATCH_TASKS:
        raise Refusal(f"{path} holds more than {MAX_BATCH_TASKS} tasks. Split it.")
    tasks, first_lines = [], dict[str, int]()
    for (line, keys), (end, _) in zip(entries, [*entries[1:], (len(lines) + 1, {})], strict=True):
        task = anchored(_validated_at(Task, defaults | keys, path, lines, range(line, end)), path.absolute().parent)
        if (same := task.model_dump_json()) in first_lines:
            raise Refusal(f"{path}, line {line}: this task is on line {first_lines[same]} too. Remove one.")
        first_lines[same] = line
        tasks.append(ListedTask(line, task))
    return BatchFile(path, limits, tasks, passed_over)


def _content(path: Path) -> bytes:
    content = read_limited(path)
    if len(content) > MAX_BYTES:
        raise Refusal(f"{path} is larger than {MAX_BYTES // 1024} KiB. Split it.")
    try:
        content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    return content


def _toml_entries(listed: object, path: Path, lines: list[str]) -> list[tuple[int, dict[str, Any]]]:
    """Pair each task with the line where it begins, which TOML's parser does not tell."""
    whole = range(1, len(lines) + 1)
    if not isinstance(listed, list):
        raise Refusal(f"{path}, line {_line_of('tasks', lines, whole)}: write each task under `[[tasks]]`.")
    headers = [number for number in whole if _TASK_HEADER.match(lines[number - 1])]
    entries, line = [], _line_of("tasks", lines, whole)
    for place, entry in enumerate(listed[: MAX_BATCH_TASKS + 1]):
        keys = entry if isinstance(entry, dict) else {"goal": entry}
        if len(headers) == len(listed):
            line = headers[place]
        else:
            goal = str(keys.get("goal", "")).strip().partition("\n")[0]
            line = next((number for number in whole[line - 1 :] if goal in lines[number - 1]), line)
        entries.append((line, keys))
    return entries


def _validated_at(model: type[Model], keys: dict[str, Any], path: Path, lines: list[str], span: range) -> Model:
    try:
        return validated(model, keys, "")
    except Refusal as refusal:
        named = re.search(r"(\w+)(?:\[\d+])*`", str(refusal))
        line = _line_of(named[1], lines, span) if named else span.start
        advice = " A task goes under `[[tasks]]`." if model is BatchLimits and "unknown key" in str(refusal) else ""
        raise Refusal(f"{path}, line {line}{refusal}{advice}") from None


def _line_of(key: str, lines: list[str], span: range) -> int:
    """Find the line that sets a key, or else give the span's first."""
    sets_it = re.compile(rf"(?<![\w-]){key}\s*[=\]]")
    return next((number for number in span if sets_it.search(lines[number - 1])), span.start)
