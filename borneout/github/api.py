"""Asking GitHub about one repository: the one that `gh` takes a checkout to belong to."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

from borneout.acceptance.records.base import NotReady, Refusal
from borneout.redaction import redact

PAGE_SIZE = 100
CALL_SECONDS = 120
SHORTEST_PAUSE = 60
"""GitHub asks for at least this after a secondary rate limit that names no time."""

_RAW = "--allow-escape-sequences"
"""A recent `gh` prints a coloured log only with this, and says so. An older one knows no such option."""
_PLAIN_OUTPUT = {"GH_PROMPT_DISABLED": "1", "NO_COLOR": "1", "CLICOLOR_FORCE": "0", "GH_FORCE_TTY": "", "GH_DEBUG": ""}


class GitHubError(Refusal):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(redact(message))
        self.status = status


class RateLimited(Refusal):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"GitHub's rate limit is reached. Try again in {seconds:.0f} seconds.")
        self.seconds = seconds


class RepositoryName(NamedTuple):
    host: str
    owner: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.owner}/{self.name}"


class Response(NamedTuple):
    headers: dict[str, str]
    """By their names in lower case."""
    text: str


class GitHub:
    def __init__(self, checkout: Path) -> None:
        if not shutil.which("gh"):
            raise NotReady("`gh` is not on PATH. Install GitHub's CLI, and log in with `gh auth login`.")
        self._checkout = checkout
        self._permissions: dict[str, str] = {}

    @cached_property
    def repository(self) -> RepositoryName:
        """The repository that pull requests go to. For a fork's checkout, that is the one that it was forked from."""
        return self.repository_named()

    @cached_property
    def login(self) -> str:
        """The account that `gh` is logged in to."""
        return str(self.query("query { viewer { login } }")["viewer"]["login"])

    def forget_permissions(self) -> None:
        """Someone may have lost theirs since it was asked for."""
        self._permissions = {}

    def repository_named(self, *name: str) -> RepositoryName:
        """Return a repository's present name, which a remote's URL may not have."""
        found = json.loads(self.gh("repo", "view", *name, "--json=url,owner,name"))
        return RepositoryName(urlsplit(found["url"]).netloc, found["owner"]["login"], found["name"])

    def gh(self, *arguments: str, stdin: str = "") -> str:
        done = self._run(arguments, stdin)
        if done.returncode:
            raise GitHubError(f"`gh {' '.join(arguments[:2])}` failed: {done.stderr.strip()[-1000:]}")
        return done.stdout.strip()

    def get(self, path: str) -> Any:
        """`path` is below the repository's own, here and in the other methods."""
        return json.loads(self.text(path))

    def text(self, path: str) -> str:
        return self._request("GET", f"repos/{self.repository.path}/{path}").text

    def send(self, method: str, path: str, **body: object) -> Any:
        return json.loads(self._request(method, f"repos/{self.repository.path}/{path}", body).text)

    def listed(self, path: str, key: str | None = None, **query: str) -> Iterator[Any]:
        """Give the items of every page. With `key`, each page is an object that has them under it."""
        page, has_more = 1, True
        while has_more:
            asked = urlencode({**query, "per_page": PAGE_SIZE, "page": page})
            response = self._request("GET", f"repos/{self.repository.path}/{path}?{asked}")
            yield from json.loads(response.text)[key] if key else json.loads(response.text)
            page, has_more = page + 1, 'rel="next"' in response.headers.get("link", "")

    def query(self, query: str, **variables: object) -> Any:
        """Ask the GraphQL API. The query also gets the repository's `$owner` and `$name`."""
        variables |= {"owner": self.repository.owner, "name": self.repository.name}
        return json.loads(self._request("POST", "graphql", {"query": query, "variables": variables}).text)["data"]

    def permission_of(self, login: str) -> str:
        """Return `admin`, `write`, `read` or `none`. `write` covers the maintain role, and `read` the triage role."""
        known = self._permissions
        if login not in known:
            try:
                known[login] = self.get(f"collaborators/{quote(login, safe='')}/permission")["permission"]
            except GitHubError as error:
                if error.status != 404:  # no user has this name, as with an app
                    raise
                known[login] = "none"
        return known[login]

    def may_write(self, login: str | None) -> bool:
        """An account that was deleted has no login."""
        return login is not None and self.permission_of(login) in ("admin", "write")

    def _request(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Response:
        options = [f"--hostname={self.repository.host}", f"--method={method}", "--include"]
        options += ["--input=-"] if body else []
        done = self._run(("api", *options, "--", path), json.dumps(body) if body else "")
        if done.returncode and method == "GET" and _RAW in done.stderr:
            done = self._run(("api", *options, _RAW, "--", path), "")
        head, _, text = done.stdout.partition("\n\n")
        first_line, *lines = head.split("\n")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        if not done.returncode:
            return Response(headers, text)
        status = int(first_line.split()[1]) if first_line.startswith("HTTP/") else None
        if pause := pause_asked_for(status, headers, done.stderr, time.time()):
            raise RateLimited(pause)
        raise GitHubError(f"GitHub did not answer {method} {path}: {done.stderr.strip()[-1000:]}", status)

    def _run(self, arguments: tuple[str, ...], stdin: str) -> "subprocess.CompletedProcess[str]":
        """The input is a file: from a pipe, `gh` would send whatever part of it came before a worker was killed."""
        try:
            with tempfile.TemporaryFile() as whole:
                whole.write(stdin.encode(errors="replace"))
                whole.seek(0)
                return subprocess.run(
                    ["gh", *arguments],
                    cwd=self._checkout,
                    env={**os.environ, **_PLAIN_OUTPUT},
                    stdin=whole,
                    capture_output=True,
                    encoding="utf-8",
                    errors="replace",
                    timeout=CALL_SECONDS,
                )
        except subprocess.TimeoutExpired:
            raise GitHubError(f"`gh {arguments[0]}` got no answer within {CALL_SECONDS} seconds.") from None


def pause_asked_for(status: int | None, headers: Mapping[str, str], message: str, now: float) -> float | None:
    """Return the seconds to wait if a failed request met a rate limit, in the order that GitHub's docs give."""
    if headers.get("retry-after", "").isdigit():
        return max(1, int(headers["retry-after"]))
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
        return max(1, int(headers["x-ratelimit-reset"]) - now)
    return SHORTEST_PAUSE if status == 429 or "secondary rate limit" in message else None
