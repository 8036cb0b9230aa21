"""What a sandbox sees of the home folder."""

import shutil

from borneout.sandbox.machine import machine
from borneout.sandbox.sandbox import Blank
from tests.support.shop import write


def sandbox_with(files, bwrap, environ, tmp_path):
    write(tmp_path / "home", files)
    return machine(bwrap, tmp_path / "repo", environ | {"HOME": str(tmp_path / "home")}).plus(Blank(tmp_path / "repo"))


async def test_a_copy_of_a_credential_is_masked_too(bwrap, environ, tmp_path):
    copies = dict.fromkeys([".claude.json.backup", ".env.local", ".netrc~", ".ssh-old/id"], "quince")
    copies |= dict.fromkeys([".m2/settings.xml.bak", ".cargo/credentials.toml.old"], "quince")
    sandbox = sandbox_with(copies | {".envoy": "medlar"}, bwrap, environ, tmp_path)
    assert (await sandbox.run(["bash", "-c", "grep -rhs . ~"], limit=30)).output == "medlar\n"


async def test_what_the_user_removes_during_a_run_does_not_stop_it(bwrap, environ, tmp_path):
    files = {"draft.tmp": "", ".local/share/keyrings/key": "", ".local/share/uv/credentials": ""}
    sandbox = sandbox_with(files, bwrap, environ, tmp_path)
    (tmp_path / "home/draft.tmp").unlink()
    shutil.rmtree(tmp_path / "home/.local/share")
    assert (await sandbox.run(["true"], limit=30)).outcome.kind == "passed"
