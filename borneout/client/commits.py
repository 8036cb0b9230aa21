"""Committing a result as the user's own `git commit` would: with their identity, signature and hooks for the message.

Hooks come from the checkout and run there. None is run that could be, or could call, a file of the result's.
`pre-commit` is never run, since its job is to run the project's tools on the files that are committed.
"""

import os
import re
import subprocess
import textwrap
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.report import Report
from borneout.acceptance.rules.replies import value_in
from borneout.client.checkouts import differing
from borneout.display import one_line, printable
from borneout.redaction import redact
from borneout.repository.applying import listed
from borneout.repository.git import ANYONE, Git, zero_ended
from borneout.repository.publishing import RUN_TRAILER

LINE_CHARACTERS = 72
HOOK_SECONDS = 300
_MESSAGE_HOOKS = {"prepare-commit-msg": ("message",), "commit-msg": ()}
"""Each with its arguments after the file's name."""
_AGENTS_COMMIT = re.compile(r"""\bgit commit\b[^;|&]*? -\w*m ?(?:'([^']+)'|"([^"$`]+)")""")
_SKIPS_CI = re.compile(r"\[(skip ci|ci skip|no ci|skip actions|actions skip)]", re.IGNORECASE)
"""GitHub starts no workflow for a commit that says one of these."""


class Commit(NamedTuple):
    id: str
    hooks_left_out: str = ""
    """A sentence that says so, and why."""


def subject_of(text: str) -> str:
    return one_line(text.strip().partition("\n")[0], LINE_CHARACTERS)


def agents_subject(report: Report) -> str | None:
    """Return the subject that the agent proposed, or else that of its own last commit."""
    committed = [found[1] or found[2] for call in report.calls if (found := _AGENTS_COMMIT.search(call))]
    subject = value_in(report.summary, "subject") or next(reversed(committed), None)
    return subject_of(subject) if isinstance(subject, str) and not _SKIPS_CI.search(subject) else None


def message_for(report: Report, subject: str, paragraphs: Sequence[str]) -> str:
    reasons = f" ({', '.join(report.codes)})" if report.codes else ""
    said = [printable(paragraph).strip() for paragraph in paragraphs]
    body = "\n\n".join([*(text for text in said if text not in ("", subject)), f"Verdict: {report.verdict}{reasons}."])
    lines = (textwrap.fill(line, LINE_CHARACTERS, break_long_words=False) for line in body.split("\n"))
    return "\n".join([subject, "", *lines, "", f"{RUN_TRAILER}: {report.run_id}", ""])


def run_of(git: Git, commit: str) -> str | None:
    """Name the run whose result a commit holds. A hook may have put trailers of its own after ours."""
    return git.text("log", "-1", f"--format=%(trailers:key={RUN_TRAILER},valueonly)", commit, "--").strip() or None


def commit_as_user(git: Git, tree: str, parents: Sequence[str], messages: Sequence[str], result: str) -> Commit:
    """Commit `tree` with the first of `messages` that the hooks take. `result` is the run's own commit."""
    hooks = {name: file for name in _MESSAGE_HOOKS if (file := hook_named(git, name))}
    message, left_out = messages[0], ""
    if hooks and (held := results_files_in_checkout(git, result)):
        left_out = (
            f"Your {' and '.join(hooks)} hook was not run: the checkout holds the result's {listed(held)}, "
            "and nothing of the agent's runs outside a sandbox."
        )
    elif hooks:
        message = _taken_by_hooks(git, hooks, messages)
    identity = () if git("var", "GIT_COMMITTER_IDENT", ok=(0, 128)) else ANYONE
    signing = ("-S",) if git.text("config", "--type=bool", "commit.gpgSign", ok=(0, 1)) == "true" else ()
    linked = [word for parent in parents for word in ("-p", parent)]
    return Commit(git.text(*identity, "commit-tree", *signing, tree, *linked, stdin=message.encode()), left_out)


def hook_named(git: Git, name: str) -> Path | None:
    """Find a hook as git does. `Git` itself turns hooks off, and so cannot be asked."""
    argv = ["git", "rev-parse", "--git-path", f"hooks/{name}"]
    found = subprocess.run(argv, cwd=git.cwd, env=git.env, capture_output=True, check=False)
    file = git.cwd / os.fsdecode(found.stdout).removesuffix("\n")
    return file if file.is_file() and os.access(file, os.X_OK) else None


def results_files_in_checkout(git: Git, result: str) -> list[str]:
    """List the files that a result changes, and that the checkout has with that change or with an uncommitted one."""
    present = [path for path in differing(git, f"{result}^", result) if os.path.lexists(git.cwd / path)]
    files = [path for path in present if (git.cwd / path).is_symlink() or (git.cwd / path).is_file()]
    with TemporaryDirectory() as scratch:
        own = git.with_env(GIT_INDEX_FILE=Path(scratch, "index"))
        own("update-index", "--add", "--replace", "-z", "--stdin", stdin=zero_ended(files), ok=(0, 128))
        standing = own.text("write-tree")
    unlike_base, unlike_head, unlike_result = (differing(git, standing, one) for one in (f"{result}^", "HEAD", result))
    return sorted(path for path in unlike_base.intersection(files) if path in unlike_head or path not in unlike_result)


def _taken_by_hooks(git: Git, hooks: dict[str, Path], messages: Sequence[str]) -> str:
    refusals = []
    for message in messages:
        with TemporaryDirectory() as scratch:
            file = Path(scratch, "COMMIT_EDITMSG")
            file.write_text(message, encoding="utf-8")
            refusal = next(filter(None, (_run_hook(git, name, hook, file) for name, hook in hooks.items())), None)
            if refusal is None:
                return git("stripspace", stdin=file.read_bytes()).decode(errors="replace")
        refusals.append(refusal)
    raise Refusal(f"{refusals[0]}\nNo commit was made. Give a message that it takes with --message.")


def _run_hook(git: Git, name: str, hook: Path, file: Path) -> str | None:
    """Return the hook's refusal, if it has one. Through a shell, since git also runs a hook that has no `#!` line."""
    subject = subject_of(file.read_text(errors="replace"))
    argv = ["sh", "-c", '"$0" "$@" 2>&1', str(hook), str(file), *_MESSAGE_HOOKS[name]]
    env = {**os.environ, "GIT_EDITOR": ":"}
    try:
        done = subprocess.run(argv, cwd=git.cwd, env=env, input=b"", capture_output=True, timeout=HOOK_SECONDS)
    except subprocess.TimeoutExpired:
        raise Refusal(f"Your {name} hook did not end within {HOOK_SECONDS} seconds. No commit was made.") from None
    said = redact(done.stdout.decode(errors="replace")).strip()[-1000:]
    return f"Your {name} hook refused the message {subject!r}: {said}" if done.returncode else None
