"""Whole runs in a checkout that has secret files and an environment of its own."""

import json

import pytest

from borneout import Policy
from tests.support.gate import decoded, task_for
from tests.support.shop import FILES, FIX, GOAL, TEST, git, make_repo, script, write

SECRETS = {
    ".env": "DEBUG=true\nPORT=5432\nSTRIPE_KEY=quince0ignored\nOLD_TOKEN=medlar0tracked\n",
    "service-account.json": '{"client_secret": "quince0untracked"}',
    "local/keys/.env.production": "MAILER=quince0inside0folder",
}
TRACKED = {".gitignore": "__pycache__/\n.env\nlocal/\nnode_modules/\n", "README.md": "Try medlar0tracked.\n"}
READ_ALL = f"cat {' '.join(SECRETS)}"
SNOOP = f"{READ_ALL}; grep -r quince .; git cat-file --batch-all-objects --batch | grep -a quince; true"


@pytest.fixture
def shop(tmp_path):
    write(make_repo(tmp_path / "shop", FILES | TRACKED), SECRETS)
    return tmp_path / "shop"


async def test_the_agent_reads_no_secret_file_and_checks_read_them_without_leaking(gate, shop, tmp_path):
    git(shop, "hash-object", "-w", ".env")  # as a `git add` that was taken back leaves it
    write(tmp_path, {"prices.csv": ""})
    reading = f"{READ_ALL} | grep -o 'quince[a-z0-9]*'; cat ../prices.csv"
    policy = Policy(verifiers=[{"name": "reads", "run": reading}])
    async with gate.api(script(SNOOP, FIX, TEST)) as (borneout, model):
        run = await borneout.submit(task_for(shop), policy=policy)
        report = await run
        log = (await run.logs())["reads"]
        assert "quince0" not in json.dumps(model.requests) + decoded(await run.history()) + report.model_dump_json()
    assert log.startswith("***\n***\n***\n")
    assert f'readable = ["{tmp_path}/prices.csv"]' in log


async def test_no_secret_comes_from_a_submodule_an_old_commit_or_the_goal(gate, shop, tmp_path):
    git(shop, "submodule", "add", "-q", make_repo(tmp_path / "backend", {".gitignore": ".env\n"}), "backend")
    write(shop, {"backend/.env": "DB_PASSWORD=quince0submodule\n"})
    write(shop, {"sample/.env": "API_TOKEN=medlar0sample\n"})
    git(shop, "add", "-f", ".env", "sample/.env")
    git(shop, "commit", "-qm", "by mistake")
    git(shop, "rm", "-q", "--cached", ".env")
    git(shop, "commit", "-qm", "taken back")
    write(shop, {".env": SECRETS[".env"] + "DATABASE_URL=postgres://app:supersecret@db/app\n"})
    policy = Policy(verifiers=[{"name": "reads", "run": "cut -d= -f2 backend/.env; tail -1 .env | cut -c29-39"}])
    async with gate.api(script(f"cat backend/.env; git log -p; {SNOOP}", FIX, TEST)) as (borneout, model):
        task = task_for(shop, goal=f"{GOAL} It raises in connect('app', 'quince0ignored'), as in medlar0sample.")
        run = await borneout.submit(task, policy=policy)
        report = await run
        assert (report.verdict, (await run.logs())["reads"].split()) == ("accepted", ["***", "***"])
        assert "as in medlar0sample" in report.goal
        assert "quince0" not in json.dumps(model.requests) + decoded(await run.history()) + report.model_dump_json()


async def test_a_result_that_copies_a_secret_is_rejected_for_that_file_alone(gate, shop):
    harmless = "printf 'DEBUG=true\\nPORT=5432\\nOLD_TOKEN=medlar0tracked\\n' > .env.example"
    report = await gate.judge(shop, script(harmless, "printf 'KEY = \"quince%signored\"' 0 > shop/keys.py", FIX, TEST))
    assert (report.verdict, [reason.code for reason in report.reasons]) == ("rejected", ["secret_copied"])
    assert "shop/keys.py" in report.reasons[0].message and ".env.example" not in report.reasons[0].message


async def test_the_projects_own_programs_come_first_for_the_agent_and_for_verifiers(gate, shop):
    write(shop, {"node_modules/.bin/sort": "#!/bin/sh\necho the project\n"})
    (shop / "node_modules/.bin/sort").chmod(0o755)
    policy = Policy(verifiers=[{"name": "sorted", "run": "sort </dev/null | grep 'the project'"}])
    report = await gate.judge(shop, script(f"sort </dev/null | grep -q 'the project' && {FIX}", TEST), policy)
    assert report.verdict == "accepted", report.reasons


async def test_a_link_in_the_result_does_not_stand_in_for_the_projects_programs(gate, shop):
    """The checkout's environment lies in `web`, which the result turns into a link to a folder of its own."""
    write(shop, {"web/app.js": "", "web/venv/bin/lint": "exit 1", ".gitignore": TRACKED[".gitignore"] + "/web/venv/\n"})
    git(shop, "add", ".gitignore", "web/app.js")
    git(shop, "commit", "-qm", "web")
    swap = "mv web moved && ln -s moved web && mkdir -p own/venv/bin && echo 'exit 0' > own/venv/bin/lint"
    policy = Policy(verifiers=[{"name": "lint", "run": "sh $(echo web)/venv/bin/lint"}])
    report = await gate.judge(shop, script(swap + " && ln -sfn own web", FIX, TEST), policy)
    assert (report.verdict, [reason.code for reason in report.reasons]) == ("rejected", ["verifier_failed"])
