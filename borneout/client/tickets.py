"""GitHub issues as tasks. A ticket's run is named after it, so that it is taken once."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.batch import MAX_BATCH_TASKS, BatchLimits
from borneout.acceptance.records.policy import Policy
from borneout.acceptance.records.task import Task
from borneout.acceptance.rules.parsing import validated
from borneout.client.batch_file import BatchFile, ListedTask
from borneout.client.handle import Run
from borneout.client.supervisor import Borneout
from borneout.client.tasks import latest_run
from borneout.context.task_notes import TaskNotes, Ticket
from borneout.github.api import GitHub, GitHubError, RateLimited
from borneout.github.tickets import issue_as_goal, labelled_issues
from borneout.repository.origin import checkout_root
from borneout.system.threads import in_thread


class Tickets(NamedTuple):
    batch: BatchFile
    """Each task's line is its issue's number."""
    passed_over: list[str]
    """Why each other issue with the label was not taken."""


def run_id_of(github: GitHub, number: int) -> str:
    """The digest keeps two repositories' issues of one number apart."""
    repository = f"{github.repository.host}/{github.repository.path}".lower()
    return f"issue-{number}-{hashlib.sha256(repository.encode()).hexdigest()[:6]}"


async def is_taken(borneout: Borneout, run_id: str) -> bool:
    """A run that was refused has paid for nothing, and gives its ticket back."""
    with suppress(Refusal):  # there is no such run
        report = await borneout.run(run_id).report()
        return report is None or report.verdict != "refused"
    return False


async def start_issue(
    borneout: Borneout, number: int, task: Task, *, id: str | None = None, policy: Policy | None = None
) -> Run:
    """Start `task` with an issue's text as its goal. With no `id`, an issue that was taken gives its latest run."""
    github = GitHub(checkout_root(Path(task.repository or "."), os.environ))
    run_id = id or await in_thread(run_id_of, github, number)
    if id is None and await is_taken(borneout, run_id):
        return await latest_run(borneout, run_id)
    issue = await in_thread(issue_as_goal, github, number)
    with_goal = validated(Task, task.model_dump() | {"goal": issue.goal}, f"Issue {number}")
    run = await borneout.submit(with_goal, id=run_id, policy=policy)
    await TaskNotes(borneout.store, run_id).put(Ticket(number=number, url=issue.url))
    return run


async def labelled_tasks(
    borneout: Borneout, checkout: Path, label: str, keys: Mapping[str, object], *, only_new: bool = False
) -> Tickets:
    """Make a task of each open issue to which someone with write access gave the label. `keys` are for every task."""
    github, tasks, passed_over = GitHub(checkout), list[ListedTask](), []
    for number in await in_thread(labelled_issues, github, label):
        run_id = run_id_of(github, number)
        if only_new and await is_taken(borneout, run_id):
            continue
        if len(tasks) == MAX_BATCH_TASKS:
            passed_over.append(f"A batch holds {MAX_BATCH_TASKS} tasks, so those from issue {number} on are left.")
            break
        try:
            issue = await in_thread(issue_as_goal, github, number, label)
            task = validated(Task, {**keys, "goal": issue.goal, "repository": str(checkout)}, f"Issue {number}")
        except (GitHubError, RateLimited):
            raise
        except Refusal as refusal:
            passed_over.append(str(refusal))
            continue
        await TaskNotes(borneout.store, run_id).put(Ticket(number=number, url=issue.url))
        tasks.append(ListedTask(number, task, run_id))
    return Tickets(BatchFile(checkout / f"issues labelled {label}", BatchLimits(), tasks), passed_over)
