"""`borneout check`, as a hook needs it: against the session's base, and leaving no workflow behind."""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.report import Report
from borneout.cli.hook.installer import STOP_SECONDS
from borneout.cli.hook.sessions import Session
from borneout.cli.session import connected
from borneout.client.files import load_policy
from borneout.client.handle import Run
from borneout.client.supervisor import Borneout

LIMIT = timedelta(seconds=STOP_SECONDS - 120)
"""The server ends the run before the CLI ends the hook, and also when the hook was killed."""
NO_APPROVAL = {"approval_timeout": 0.001}
"""The work is in the person's checkout already, so there is nothing to wait for."""


def check(session: Session, transcript: Path | None, policy_file: Path | None, kind: str | None) -> Report:
    policy = load_policy(policy_file) if policy_file else None
    task: dict[str, object] = {"policy": NO_APPROVAL, **({"kind": kind} if kind else {})}
    task |= {"repository": str(session.root), "revision": session.base}

    async def started(borneout: Borneout) -> Run:
        if transcript:
            with suppress(Refusal):  # a session file that cannot be read leaves the suite as the evidence
                return await borneout.check(task, transcript=transcript, live=True, policy=policy, within=LIMIT)
        return await borneout.check(task, policy=policy, within=LIMIT)

    async def judged(borneout: Borneout) -> Report:
        return await (await started(borneout)).result(through_approval=True)

    return connected(judged, str(session.root))
