"""Taking a program out of the reviewer's sandbox, and running it on the result and on the base."""

import asyncio
import re
import shlex
from dataclasses import replace
from posixpath import basename, dirname
from typing import Literal

from borneout.acceptance.records.base import Record, Ref
from borneout.acceptance.records.ledger import Check
from borneout.acceptance.records.outcomes import Passed
from borneout.acceptance.records.reviews import Finding
from borneout.acceptance.records.runs import CheckRun
from borneout.acceptance.rules.reviews import on_base, reproduces
from borneout.checks.result_under_test import ResultUnderTest
from borneout.checks.scheduler import Job, run_once
from borneout.context.run import RunContext
from borneout.languages.registry import language_of
from borneout.repository.repository import Entry
from borneout.sandbox.agent_workspace import AgentWorkspace
from borneout.system.threads import in_thread

MAX_FILES, MAX_BYTES = 50, 2**20
COMMAND_BYTES = 100_000
"""Linux takes at most 128 KiB in one argument."""
TMP_CHARACTERS = 20_000
SHOWN_CHARACTERS = 8000
BASE_LOG_LINES = 6
MAX_SECONDS = 600


class Program(Record):
    command: str
    files: dict[str, str] = {}
    """By path, the content as Latin-1, which gives any bytes back."""


async def program_in(tested: ResultUnderTest, workspace: AgentWorkspace, command: str) -> Program | None:
    """Return a command with the files that the reviewer added, or None if it could only fail for want of its script.

    The reviewer's edits to the result are dropped, so it cannot break the code itself.
    """
    sandbox = replace(workspace.sandbox, network="none", services=(), ports=())
    runs_a_script = re.fullmatch(r"(?:\w+=\S* )*[\w./-]+ ([\w./-]+\.\w+)(?: [\w ./=-]*)?", command)
    script = runs_a_script[1] if runs_a_script and language_of(runs_a_script[1]) else None
    if script and (await sandbox.run(["test", "-e", script], limit=60)).outcome != Passed():
        return None
    writes = []
    for path in list(dict.fromkeys(re.findall(r"(?<![\w./-])/tmp/[\w./-]+", command)))[:MAX_FILES]:
        is_of_the_repository = path.startswith(f"{tested.context.root}/")
        read = await sandbox.run(["sh", "-c", 'test -f "$0" && cat "$0"', path], limit=60)
        may_be_a_script = read.outcome == Passed() and len(read.output) < TMP_CHARACTERS and "\0" not in read.output
        if may_be_a_script and not is_of_the_repository and command.count(path) == 1:
            writes.append(f"mkdir -p {dirname(path)}; printf %s {shlex.quote(read.output)} > {path}; chmod +x {path}")
    whole = "\n".join([*writes, command])
    if len(whole.encode()) > COMMAND_BYTES:
        return None
    return Program(command=whole, files=await in_thread(_new_files, tested, workspace, command))


def with_files(context: RunContext, tree: str, program: Program) -> str:
    """Return `tree` with the program's files. They win over its own, or the agent could put others in their place."""
    blob = context.repository.blob
    entries = {path: Entry("100755", blob(text.encode("latin-1"))) for path, text in program.files.items()}
    return context.repository.edited(tree, entries)


async def finding_of(tested: ResultUnderTest, program: Program) -> Finding | None:
    """Return what a new program shows, if it fails on the result twice in a row."""
    if not reproduces(await _run(tested, program, "first")):
        return None
    again, before = await asyncio.gather(_run(tested, program, "second"), _run(tested, program, "base"))
    return await _finding(tested.context, program, again, before) if reproduces(again) else None


async def still_found(tested: ResultUnderTest, stored: Ref) -> Finding | None:
    """Run a program that failed on an earlier attempt. Only a pass meets it: one that no longer loads does not."""
    program = await tested.context.store.load(stored, Program)
    run = await _run(tested, program, "first")
    if run.outcome == Passed():
        return None
    return await _finding(tested.context, program, run, await _run(tested, program, "base"))


def _new_files(tested: ResultUnderTest, workspace: AgentWorkspace, command: str) -> dict[str, str]:
    """Those that the command names come first, ahead of whatever the reviewer's trials left behind."""
    files = tested.context.repository.files(workspace.capture())
    added = sorted(
        set(files.paths) - set(tested.change.result_files.paths), key=lambda path: (basename(path) not in command, path)
    )
    contents = {path: files.read(path) or b"" for path in added[:MAX_FILES]}
    return {path: content.decode("latin-1") for path, content in contents.items() if len(content) <= MAX_BYTES}


async def _finding(context: RunContext, program: Program, run: CheckRun, before: CheckRun) -> Finding:
    texts = [f"$ {program.command}"]
    texts += (f"{path}:\n{text.encode('latin-1').decode(errors='replace')}" for path, text in program.files.items())
    return Finding(
        program=context.shown_source("\n\n".join(text.rstrip() for text in texts), SHOWN_CHARACTERS),
        detail=await context.detail(run.log, run.failed()),
        on_base=on_base(before),
        base_log="\n".join((await context.detail(before.log)).log.splitlines()[-BASE_LOG_LINES:]),
        stored=await context.store.save(context.sealed.owner, program),
    )


async def _run(tested: ResultUnderTest, program: Program, which: Literal["first", "second", "base"]) -> CheckRun:
    """The first and the second run are on the result."""
    context, check = tested.context, Check(kind="test", argv=("bash", "-c", program.command))
    is_on_base = which == "base"
    job = Job(
        check,
        await in_thread(with_files, context, tested.change.base if is_on_base else tested.change.result, program),
        tested.base_extras if is_on_base else tested.extras,
        tested.builds(check, ()),
        limit=min(MAX_SECONDS, context.policy.check_timeout),
        tag=f"review {which}",
        old_code=True,  # a program that passes a sandbox's limit shows nothing, and is no fault of the run's
    )
    return await run_once(context, job)
