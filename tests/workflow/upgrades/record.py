"""Record a history of each path through the workflows, and one run's artifacts.

Run it as `python -m tests.workflow.upgrades.record FOLDER`, with a new folder's name for each release.
What is there already stays, since it stands for runs that users have in flight.
"""

import asyncio
import gzip
import json
import shutil
import sys
from pathlib import Path

from benchmarks.speed.fixture import set_up
from borneout import Policy
from borneout.agents.model_client import ATTEMPTS
from borneout.client.batch_file import load_batch
from borneout.client.batches import submit_batch
from tests.support.gate import task_for
from tests.support.shop import BEND_THE_TEST, FIX, MASKED_TEST, TEST, WRONG, citing, make_repo, script, write

HERE = Path(__file__).parent
BENT = script(WRONG, BEND_THE_TEST, TEST)
REPAIR = {"replay_failed": {"steps": ["sed -i 's|/ 50$|/ 100|' shop/pricing.py", TEST], "replies": [citing(4)]}}
VERIFIERS = [
    {"name": name, "run": run, "timeout": 3}
    for name, run in {"a": "true", "b": "false", "c": "absent", "d": "sleep 9"}.items()
]


def plain(policy=None, **task):
    async def path(borneout, repo, run_id):
        return await (await borneout.submit(task_for(repo, **task), id=run_id, policy=policy))

    return path


def answered(answer):
    async def path(borneout, repo, run_id):
        await plain()(borneout, repo, run_id)
        return await getattr(borneout.run(run_id), answer)(by="host")

    return path


async def expired(borneout, repo, run_id):
    await plain(Policy(approval_timeout=1))(borneout, repo, run_id)
    return await borneout.run(run_id).result(through_approval=True)


async def cancelled(borneout, repo, run_id):
    run = await borneout.submit(task_for(repo), id=run_id)
    while not any("sleep" in step.doing for step in (await run.status()).steps):
        await asyncio.sleep(0.1)
    return await run.cancel()


async def rechecked(borneout, repo, run_id):
    await plain(Policy(verifiers=VERIFIERS[2:3]))(borneout, repo, run_id)
    return await (await borneout.recheck(run_id))


async def checked(borneout, repo, run_id):
    write(repo, {"shop/pricing.py": "def discount(price, percent):\n    return price - price * percent / 100\n"})
    return await (await borneout.check({"goal": "Fix it.", "repository": str(repo)}, id=run_id))


async def envelope(borneout, repo, run_id):
    empty = {"task": run_id, "status": "completed", "usage": {}, "trace_ref": "none"}
    return await (await borneout.judge(empty, id=run_id, policy=Policy(require=[], verifiers=VERIFIERS[:1])))


async def continued(borneout, repo, run_id):
    await plain()(borneout, repo, f"{run_id}-first")
    return await (await borneout.continue_run(f"{run_id}-first", "Round down.", id=run_id))


async def batch(borneout, repo, run_id):
    write(repo.parent, {"goals.txt": "Fix discount().\nMend discount().\n"})
    file = load_batch(repo.parent / "goals.txt", repository=str(repo), agent="openai", model="m")
    return (await (await submit_batch(borneout, file, id=run_id, branches=True)).result()).tasks[-1]


OBJECTION = json.dumps({"objections": [{"criterion": 1, "quote": "percent / 100", "why": "It does not round."}]})
QUESTION = '{"blocked": "Which rounding?"}'
ANSWERED = {"Round down.": script(FIX, TEST, final="Done.")}
OUTAGE = {"after": 2, "requests": ATTEMPTS, "error": 503, "headers": {"retry-after": 0}}
DELEGATING = script(
    {"tool": "delegate", "input": {"goal": "PART: fix it."}},
    TEST,
    replies=[citing(1)],
    branches={"PART": script(FIX, TEST)},
)
PATHS = {
    "accepted": (script(FIX, TEST), plain(), "accepted"),
    "repaired": (script(WRONG, MASKED_TEST, branches=REPAIR), plain(attempts=2), "accepted"),
    "verifiers": (script(FIX, TEST), plain(Policy(verifiers=VERIFIERS)), "rejected"),
    "refused": (script(), plain(policy=Policy(task_may=[]), kind="refactor"), "refused"),
    "blocked": (script(final=QUESTION), plain(), "unproven"),
    "out-of-time": (
        script(FIX, TEST),
        plain(Policy(budget={"seconds": 10}, verifiers=[{"name": "a", "run": "sleep 99"}])),
        "unproven",
    ),
    "approved": (BENT, answered("approve"), "accepted"),
    "denied": (BENT, answered("deny"), "rejected"),
    "expired": (BENT, expired, "needs_approval"),
    "waiting": (BENT, plain(), "needs_approval"),
    "cancelled": (script(FIX, "sleep 99"), cancelled, "error"),
    "rechecked": (script(FIX, TEST), rechecked, "error"),
    "checked": (script(), checked, "accepted"),
    "subtasks": (script(FIX, TEST), plain(subtasks=[{"name": "fix", "goal": "Fix it."}]), "accepted"),
    "delegated": (DELEGATING, plain(Policy(depth=1)), "accepted"),
    "envelope": (script(), envelope, "accepted"),
    "objected": (script(FIX, TEST, asked={'"objections"': OBJECTION}), plain(), "needs_approval"),
    "outage": (script(FIX, TEST, outage=OUTAGE), plain(), "accepted"),
    "continued": (script(final=QUESTION, branches=ANSWERED), continued, "accepted"),
    "batch": (script(FIX, TEST), batch, "accepted"),
}


def anonymous(value):
    """Without the names and paths of the machine that recorded it."""
    if isinstance(value, dict):
        return {
            key: anonymous(inner)
            for key, inner in value.items()
            if key not in ("identity", "stackTrace", "stickyTaskQueue")
        }
    if isinstance(value, list):
        return [anonymous(inner) for inner in value]
    return "sticky" if isinstance(value, str) and "@" in value and " " not in value else value


async def record(fixture, folder):
    folder.mkdir(exist_ok=True)
    for name, (calls, path, verdict) in PATHS.items():
        if not (file := folder / f"{name}.json.gz").exists():
            async with fixture.gate.api(calls) as (borneout, _):
                report = await path(borneout, make_repo(fixture.folder / name), name)
                assert report.verdict == verdict, (name, report)
                fetched = await borneout.temporal.get_workflow_handle(name).fetch_history()
                history = anonymous(json.loads(fetched.to_json()))
            file.write_bytes(gzip.compress(json.dumps(history).encode(), mtime=0))
            if name == "accepted":
                shutil.copytree(fixture.folder / "home/artifacts/local/accepted", folder / "store/local/accepted")
                (folder / "report.json").write_text(report.model_dump_json())


if __name__ == "__main__":
    with set_up() as fresh:
        asyncio.run(record(fresh, HERE / sys.argv[1]))
