"""What a checkout has that a result was not judged with."""

from borneout.client.checkouts import differing
from borneout.display import one_line
from borneout.redaction import redact
from borneout.reporting.report_text import counted_as
from borneout.repository.git import Git


def gained_since(git: Git, run_id: str, base: str, result: str) -> list[str]:
    """Say that HEAD has gained commits since `base`, unless they bring nothing that the `result` lacks."""
    gained = int(git.text("rev-list", "--count", "HEAD", "--not", base, "--", ok=(0, 128)) or 0)
    # A file that HEAD has as the result has it, or as its parent does, was there when the work was judged.
    judged_trees = (base, f"{result}^", result)
    if not (gained and set.intersection(*(differing(git, tree, "HEAD") for tree in judged_trees))):
        return []
    latest = one_line(redact(git.text("log", "-1", "--no-show-signature", "--format=%s", "HEAD", "--")), 60)
    branch = git.text("branch", "--show-current") or git.text("rev-parse", "HEAD")
    return [
        f"Your checkout has gained {counted_as(gained, 'commit')} that this work was not judged with, "
        f'the latest "{latest}". Run your tests, or `borneout recheck {run_id} --onto {branch}`.'
    ]
