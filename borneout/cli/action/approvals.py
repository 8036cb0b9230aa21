"""Finding a maintainer's approval of the exact commit that was judged.

A review names its commit. A label names none, so it counts only in the job that its own adding started, whose event
does, and in a merge queue only if that job passed. A maintainer is someone who may write to the repository.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote

import httpx

from borneout.acceptance.records.base import Record
from borneout.cli.action.event import GitHubEvent, GitHubLabel, GitHubPullRequest
from borneout.github.approvals import may_approve, standing_of
from borneout.github.records import Review, User

PAGE_SIZE = 100


class GitHubIssueEvent(Record):
    event: str
    created_at: datetime
    actor: User | None = None
    label: GitHubLabel | None = None

    def adds(self, label: GitHubLabel) -> bool:
        return self.event == "labeled" and self.label == label


class MaintainerApproval(NamedTuple):
    by: str
    why: str


def approval_of(event: GitHubEvent, label: str, api: httpx.Client, workflow: str) -> MaintainerApproval | None:
    """Return the approval that stands, if any. `api` has the repository as its base URL.

    `workflow` is the name of the file that this job is in.
    """
    queued = event.merge_group.pull_number if event.merge_group else None
    pull = _pull_request(queued, api) if queued else event.pull_request
    if pull is None:
        return None
    reviews = map(Review.model_validate, _listed(f"pulls/{pull.number}/reviews", api))
    standing = standing_of(reviews, pull.head.sha, pull.user.login, lambda login: _permission_of(login, api))
    if standing.is_opposed:
        return None
    if standing.approver:
        return MaintainerApproval(standing.approver, f"Approving review of {pull.head.sha[:12]}.")
    wanted = GitHubLabel(name=label)
    by = None
    if queued and wanted in pull.labels:
        by = _labeller_of_head(pull, wanted, api, workflow)
    elif event.action == "labeled" and event.label == wanted and event.sender:
        by = event.sender.login if wanted in _pull_request(pull.number, api).labels else None
    if by and may_approve(by, pull.user.login, _permission_of(by, api)):
        return MaintainerApproval(by, f"Label {label} on {pull.head.sha[:12]}.")
    return None


def _labeller_of_head(pull: GitHubPullRequest, label: GitHubLabel, api: httpx.Client, workflow: str) -> str | None:
    """Return who last added the label, if a job that they started since then has passed the head commit."""
    events = map(GitHubIssueEvent.model_validate, _listed(f"issues/{pull.number}/events", api))
    addings = [(one.created_at, one.actor.login) for one in events if one.adds(label) and one.actor]
    if not addings:
        return None
    added, login = max(addings)
    query = {"head_sha": pull.head.sha, "actor": login, "event": "pull_request", "status": "success"}
    runs = api.get(f"actions/workflows/{quote(workflow, safe='')}/runs", params=query).raise_for_status().json()
    return login if any(datetime.fromisoformat(run["created_at"]) >= added for run in runs["workflow_runs"]) else None


def _pull_request(number: int, api: httpx.Client) -> GitHubPullRequest:
    return GitHubPullRequest.model_validate(api.get(f"pulls/{number}").raise_for_status().json())


def _listed(path: str, api: httpx.Client) -> Iterator[object]:
    url: str | None = f"{path}?per_page={PAGE_SIZE}"
    while url:
        response = api.get(url).raise_for_status()
        yield from response.json()
        url = response.links.get("next", {}).get("url")


def _permission_of(login: str, api: httpx.Client) -> str:
    response = api.get(f"collaborators/{quote(login, safe='')}/permission")
    return "none" if response.status_code == httpx.codes.NOT_FOUND else response.raise_for_status().json()["permission"]
