import os

import pytest

from borneout.acceptance.records.context import Blemishes
from borneout.repository.blemishes import blemishes
from borneout.repository.origin import Origin
from borneout.repository.repository import Repository
from tests.support.shop import git, make_repo

CONFLICT = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"
CRLF = "a\r\nb\r\nc\r\nd\r\n"
CASES = {
    "conflict markers": ({"a b.yml": "a\n"}, {"a b.yml": CONFLICT}, {"conflict_markers": ["a b.yml"]}),
    "half of a conflict": ({}, {"d/a": "a\n>>>>>>> theirs\n"}, {"conflict_markers": ["d/a"]}),
    "a heading's underline": ({}, {"a.rst": "Changes\n=======\n"}, {}),
    "markers that the file had": ({"a": CONFLICT}, {"a": CONFLICT * 2}, {}),
    "one more fixture with markers": ({"fixtures/a": CONFLICT}, {"fixtures/b": CONFLICT + "b\n"}, {}),
    "markers away from the fixtures": ({"fixtures/a": CONFLICT}, {"b": CONFLICT + "b\n"}, {"conflict_markers": ["b"]}),
    "a moved file with markers": ({"a": CONFLICT}, {"a": None, "d/a": CONFLICT}, {}),
    "CRLF to LF": ({"a": CRLF}, {"a": CRLF.replace("\r", "")}, {"line_endings": ["a"]}),
    "LF to CRLF": ({"a": "a\n"}, {"a": CRLF}, {"line_endings": ["a"]}),
    "a line with the other ending": ({"a": CRLF}, {"a": CRLF + "e\n"}, {"line_endings": ["a"]}),
    "endings that were mixed": ({"a": CRLF + "e\n", "b": CRLF + "f\n"}, {"a": CRLF + "g\n", "b": CRLF}, {}),
    "a new file with CRLF": ({}, {"a.bat": CRLF}, {}),
    "a binary file": ({"a": "\0\n"}, {"a": "\0\n\r\n"}, {}),
    "leftovers": ({}, {"d/a.orig": "", "a~": "", "nohup.out": ""}, {"leftovers": ["a~", "d/a.orig", "nohup.out"]}),
    "a backup under any suffix": ({"a.py": "a\n"}, {"a.py": "b\n", "a.py-e": "a\n"}, {"leftovers": ["a.py-e"]}),
    "a copy that is no backup": ({"a.py": "a\n"}, {"a.py": "b\n", "b.py": "a\n"}, {}),
    "a kind that the base has": ({"a.orig": ""}, {"b.orig": "b", "b.rej": ""}, {"leftovers": ["b.rej"]}),
}


def commit(repo, files):
    for name, text in files.items():
        (repo / name).parent.mkdir(exist_ok=True)
        (repo / name).unlink() if text is None else (repo / name).write_bytes(text.encode())
    git(repo, "add", "-A")
    git(repo, "commit", "--allow-empty", "-m", "more")
    return git(repo, "rev-parse", "HEAD")


@pytest.mark.parametrize(("before", "edits", "expected"), CASES.values(), ids=CASES)
def test_what_no_maintainer_would_merge(tmp_path, before, edits, expected):
    repo = make_repo(tmp_path / "shop", {"README": "shop\n"})
    base, result = commit(repo, before), commit(repo, edits)
    origin = Origin(
        location=str(repo), git_folder=f"{repo}/.git", head=result, branch="main", refs="", author=("a", "b")
    )
    repository = Repository(origin, tmp_path / "home", os.environ)
    repository.copy_tree(git(repo, "rev-parse", f"{base}^{{tree}}"))
    repository.copy_objects([base])
    assert blemishes(repository, base, result) == Blemishes(**expected)
