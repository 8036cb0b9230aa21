"""Filling a table: making each run that the rules want, for as long as they want it. Nothing is judged here."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from borneout.acceptance.judging import next_runs
from borneout.acceptance.records.outcomes import Errored
from borneout.acceptance.records.policy import Kind
from borneout.acceptance.records.reasons import CannotJudge
from borneout.acceptance.records.runs import Case, CheckRun
from borneout.acceptance.records.table import CitedCall, Row, Table, Way
from borneout.checks.commands import Commands
from borneout.checks.facts import change_facts, with_rows
from borneout.checks.result_under_test import ResultUnderTest
from borneout.checks.scheduler import Job, Scheduler
from borneout.checks.suites import suites_of
from borneout.context.model_choice import has_real_calls
from borneout.languages.projects.sources import source_of
from borneout.languages.projects.trees import decode
from borneout.languages.traps import NoTraps, traps_for
from borneout.repository.repository import Entry
from borneout.system.threads import in_thread


async def filled_table(
    tested: ResultUnderTest, calls: Mapping[int, Sequence[Kind]], *, needs_suites: bool = True, first_look: bool = False
) -> Table:
    """Return the table of these calls, each cited for some kinds of criteria, with every run that judging it takes."""
    context, commands = tested.context, Commands(tested)
    suites = await suites_of(tested) if needs_suites else []
    sealed = context.sealed
    change = await context.once(("facts", tested.change.result), lambda: in_thread(change_facts, tested.change))

    def empty() -> Table:
        own = tuple({one.command: one for one in reversed([*map(commands.suite, suites)])}.values())[::-1]
        cited = tuple(CitedCall(number=n, checks=commands.cited(n), kinds=tuple(kinds)) for n, kinds in calls.items())
        return Table(
            change=change,
            commands=commands.facts,
            suites=own,
            calls=cited,
            needs_suites=needs_suites,
            passes_are_claimed=has_real_calls(sealed),
            can_run_as_caller=context.views.callers_machine is not None,
        )

    table = await in_thread(empty)
    maker = _RowMaker(tested, await Scheduler.of(context), commands)
    running: dict[tuple[Way, float | None], asyncio.Task[Row]] = {}
    try:
        while wants := await in_thread(next_runs, table, sealed.terms, first_look=first_look):
            # A run that is wanted anew with a time limit goes on, and the limit counts from now.
            running |= {want: asyncio.create_task(maker.row(*want)) for want in wants.items() if want not in running}
            await _cancel([running.pop(want) for want in list(running) if want[0] not in wants])
            await asyncio.wait(running.values(), return_when=asyncio.FIRST_COMPLETED)
            rows = {want[0]: running.pop(want).result() for want, task in list(running.items()) if task.done()}
            table = await in_thread(with_rows, table, rows.values(), tested.change)
    finally:
        await _cancel(list(running.values()))
    return table


async def _cancel(tasks: Sequence[asyncio.Task[Row]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@dataclass(frozen=True)
class _RowMaker:
    tested: ResultUnderTest
    scheduler: Scheduler
    commands: Commands

    async def row(self, way: Way, patience: float | None) -> Row:
        change, is_suite = self.tested.change, self.commands.facts[way.command].is_suite
        job = replace(self.commands.jobs[way.command], is_light=not is_suite).varied(way.only, way.how, way.number)
        match way.tree:
            case "base_tests":
                job = replace(job, tree=change.with_base_tests)
            case "base":
                job = replace(job, tree=change.base, extras=self.tested.base_extras, old_code=True)
            case "without_change":
                tree = await in_thread(change.before, job.check)
                job = replace(job, tree=tree, extras=await self.tested.extras_for(tree), old_code=True)
            case "trapped":
                return await self._trapped(way, job, patience)
        may_be_kept = is_suite and way.tree == "base" and not (way.only or job.tag)
        if may_be_kept and way.how == "plain" and (kept := await self.scheduler.from_earlier_task(job)):
            return Row(way=way, run=kept, from_earlier_task=True)
        run = await self.scheduler.run(job, patience)
        if may_be_kept:
            await self.scheduler.keep_for_later_tasks(job, run)
        return Row(way=way, run=run)

    async def _trapped(self, way: Way, job: Job, patience: float | None) -> Row:
        making = partial(in_thread, self._trapped_tree, job, way.only.cases if way.only else ())
        made = await self.tested.context.once(("trapped", job.key), making)
        if isinstance(made, NoTraps):
            why = made.why
        else:
            tree, functions = made
            try:
                run = await self.scheduler.run(
                    replace(job, tree=tree, extras=await self.tested.extras_for(tree)), patience
                )
                return Row(way=way, run=run, trapped=functions)
            except CannotJudge as obstacle:
                why = f"with the changed functions made to fail, this went wrong: {obstacle}".rstrip(".")
        return Row(way=way, run=CheckRun(outcome=Errored(cause="it was not run")), not_made=why)

    def _trapped_tree(self, job: Job, cases: Sequence[Case]) -> tuple[str, tuple[str, ...]] | NoTraps:
        """Return the tree, and the names of its trapped functions."""
        repository, result, check = self.tested.context.repository, self.tested.change.result_files, job.check
        before = repository.files(self.tested.change.before(check))
        paths = result.differing_from(before)
        for files in (before, result):
            files.preload(paths)
        whole_files = {check.script or "", *(case.file for case in cases)}.difference(paths)
        texts = {*check.argv, check.program or "", *(decode(result.read(path)) for path in whole_files if path)}
        texts |= {source_of(case, result) or "" for case in cases if case.file in paths}
        traps = traps_for(before, result, paths, "\n".join(texts))
        if isinstance(traps, NoTraps):
            return traps
        entries = {
            path: before.entries.get(path)
            if content is None or content == before.read(path)
            else Entry(result.entries[path].mode, repository.blob(content))
            for path, content in traps.edits.items()
        }
        return repository.edited(self.tested.change.result, entries), traps.functions
