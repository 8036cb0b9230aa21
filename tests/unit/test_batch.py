"""A batch's file, and how its budget is shared."""

import pytest
from click.testing import CliRunner

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.batch import BatchLimits, BatchReport, TaskOutcome, next_share
from borneout.acceptance.records.policy import Budget
from borneout.acceptance.records.usage import Usage
from borneout.cli import batch as command
from borneout.client.batch_file import load_batch
from borneout.client.batches import with_limits
from borneout.reporting.batch_page import batch_markdown, standing_of


def loaded(tmp_path, name, content, **defaults):
    (tmp_path / name).write_bytes(content.encode("latin-1") if "\xe9" in content else content.encode())
    return load_batch(tmp_path / name, **defaults)


WRAPPED = "- [ ] Delete the export, but only\n      the CSV part.\n  - keep migrations/\n"
AS_ONE = "Delete the export, but only\n    the CSV part.\n- keep migrations/"
LISTS = {
    "as an editor saves it": (
        "t.txt",
        "\ufeff# Tonight\r\n\r\n- one\r\n* [ ] two\r- [x] done\n3. three\n#12: four\n-5 is shown as 5\n",
        {3: "one", 4: "two", 6: "three", 7: "#12: four", 8: "-5 is shown as 5"},
    ),
    "wrapped, with a sub-point": ("t.md", f"# Tonight\n\n{WRAPPED}\n---\n\n1. b\n", {3: AS_ONE, 9: "b"}),
    "the same in a plain file": ("t.txt", f"{WRAPPED}---\nb\n  but not c\n", {1: AS_ONE, 5: "b\nbut not c"}),
    "wrapped with no indent": ("t.md", "- Delete it, but\nnot the PDF.\n", {1: "Delete it, but\nnot the PDF."}),
    "under a ticked item": ("t.md", "- [x] done\n  - [ ] drop it\n\n  and this\n- a\n", {5: "a"}),
    "under a ticked line": ("t.txt", "- [X] done\n\t- drop it\na\n", {3: "a"}),
    "a ticked sub-point": ("t.md", "- [ ] a\n  - [x] drop it\n    - and this\n  - [ ] b\n", {1: "a\n- [ ] b"}),
    "a title whose points are all ticked": ("t.md", "- Backend\n  - [x] a\n- b\n", {3: "b"}),
    "code in an item": ("t.md", "- Make\n  ```\n  - [x] y\n  ```\n", {1: "Make\n```\n- [x] y\n```"}),
    "code, comments and quotes": ("t.md", "```\n- a\n```\n<!--\n- b\n-->\n> - c\n\n- d\n", {9: "d"}),
    "front matter": ("t.md", "---\ntags:\n- a\n---\nNext\n====\n- b\n-\n- [ ]\n", {7: "b"}),
    "a link is no box": ("t.md", "- [x](/y) is broken\n", {1: "[x](/y) is broken"}),
    "paragraphs alone": ("t.md", "# Tonight\na\n\nb\n", {2: "a", 4: "b"}),
    "all indented alike": ("t.txt", "# Tonight\n  a\n  b\n", {2: "a", 3: "b"}),
}


@pytest.mark.parametrize(("name", "text", "goals"), LISTS.values(), ids=LISTS.keys())
def test_an_item_is_one_task_and_nothing_ticked_runs(tmp_path, name, text, goals):
    assert {listed.line: listed.task.goal for listed in loaded(tmp_path, name, text).tasks} == goals


def test_prose_beside_a_markdown_list_is_no_task_and_is_pointed_out(tmp_path):
    file = loaded(tmp_path, "t.md", "For tonight:\n\n- a\n\nNever drop the table.\n")
    assert ([listed.task.goal for listed in file.tasks], file.passed_over) == (["a"], (1, 5))


def test_a_task_wins_over_the_options_and_the_options_over_the_files_limits(tmp_path):
    text = 'at_once = 2\nbudget = {cost = 5, tokens = 9}\n[[tasks]]\ngoal = "a"\n[[tasks]]\ngoal = "b"\nmodel = "own"\n'
    file = loaded(tmp_path, "tasks.toml", text + 'repository = "other"\n', model="given", repository="/here")
    expected = [("given", "/here"), ("own", str(tmp_path.resolve() / "other"))]
    assert [(task.model, task.repository) for _, task, _ in file.tasks] == expected
    limits = with_limits(file, BatchLimits(budget=Budget(cost=7))).limits
    assert (limits.at_once, limits.budget.cost, limits.budget.tokens) == (2, 7, 9)


BAD_FILES = {
    "misspelt key": ("t.toml", '[[tasks]]\ngoal="a"\n[[tasks]]\ngoal="b"\nkinde="x"\n', "line 5: unknown key `kinde`"),
    "no goal": ("t.toml", '[[tasks]]\ngoal="a"\n\n[[tasks]]\nkind="change"\n', "line 4: `goal` is missing"),
    "nested key": ("t.toml", '[[tasks]]\ngoal="a"\n[tasks.policy]\ndepth=9\n', "line 4: `policy.depth`"),
    "inline task": ("t.toml", 'tasks = [\n  "a",\n  {goal="b", attempts=0},\n]\n', "line 3: `attempts`"),
    "bad limit": ("t.toml", '\nat_once = 0\ntasks = ["a"]\n', "line 2: `at_once`"),
    "a task file": ("t.toml", 'goal = "a"\n', r"line 1: unknown key `goal`.*\[\[tasks\]\]"),
    "one table": ("t.toml", '\n[tasks]\ngoal = "a"\n', r"line 2: write each task under"),
    "broken TOML": ("t.toml", '[[tasks]]\ngoal = "a\n', "line 2"),
    "TOML by another name": ("t.txt", '[[tasks]]\ngoal = "a"\n', "line 1: this looks like TOML"),
    "one task or two": ("t.md", "# Tonight\na\nb\n", "line 2: these lines may be one task or several"),
    "nested too deep": ("t.md", "a\n\n" + "- " * 200 + "b\n- c\n", "line 3: .* nested"),
    "twice": ("t.txt", "a\nb\n- a\n", "line 3: this task is on line 1 too"),
    "not UTF-8": ("t.txt", "a\ncaf\xe9\n", "line 2: this is not UTF-8"),
    "binary": ("t.txt", "a\nb\0c\n", "line 2: `goal` has a control character"),
    "empty": ("t.txt", "# nothing\n", "holds no task"),
    "too many": ("t.txt", "\n".join(f"task {n}" for n in range(201)), "more than 200 tasks"),
    "too large": ("t.txt", "x" * 300_000, "larger than 256 KiB"),
}


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES.values(), ids=BAD_FILES.keys())
def test_an_error_names_its_line(tmp_path, name, content, message):
    with pytest.raises(Refusal, match=message):
        loaded(tmp_path, name, content)


SHARES = {
    "the first of many": (0, [], 10, 4),
    "the third": (0, [4, 4], 8, 4),
    "no place is free": (0, [1, 1, 1], 5, None),
    "the only task gets all": (0, [], 1, 12),
    "what an ended task left is passed on": (1, [4, 4], 7, 3),
    "a scrap waits for the others to end": (3.9, [4, 4], 7, None),
    "a scrap is used when it is all that is left": (11.5, [], 1, 0.5),
    "used up": (12, [], 3, None),
}


@pytest.mark.parametrize(("spent", "running", "queued", "cost"), SHARES.values(), ids=SHARES.keys())
def test_twelve_dollars_are_shared_by_three_at_once(spent, running, queued, cost):
    limits = BatchLimits(budget=Budget(cost=12))
    share = next_share(limits, Usage(cost_usd=spent), [Budget(cost=given) for given in running], queued)
    assert (share and share.cost) == cost


def test_with_no_budget_only_the_places_count():
    assert next_share(BatchLimits(at_once=2), Usage(cost_usd=1e6), [Budget()], 5) == Budget()


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [(["accepted"] * 2, 0), (["accepted", "needs_approval"], 5), (["needs_approval", "rejected", "unproven"], 1)],
)
def test_a_batch_exits_as_its_worst_task_does(verdicts, status):
    tasks = tuple(TaskOutcome(run_id="r", line=1, goal="g", verdict=verdict) for verdict in verdicts)
    assert BatchReport(batch_id="b", tasks=tasks).exit_status == status


def test_a_page_with_no_room_for_every_task_keeps_those_that_wait_and_counts_the_rest():
    verdicts = ["accepted"] * 199 + ["needs_approval"]
    tasks = [TaskOutcome(run_id=f"r{n}", line=n, goal="a|b" * 60, verdict=one) for n, one in enumerate(verdicts)]
    page = batch_markdown(BatchReport(batch_id="b", tasks=tasks), "/namespaces/default", 5000, None)
    assert len(page) < 5300 and "| waits for approval\u2003 | [r199](/namespaces/default/workflows/r199) |" in page
    assert f"{200 - page.count('/workflows/')} more did not fit" in page


def test_an_expired_approval_waits_for_nobody():
    task = TaskOutcome(run_id="r", line=1, goal="g", verdict="needs_approval", codes=("approval_expired",))
    assert (task.group, standing_of(task)) == ("not_accepted", "approval expired")


@pytest.mark.parametrize("arguments", [[], ["--every", "1h"], ["a.txt", "--label", "a"], ["a.txt", "--every", "0s"]])
def test_a_batch_that_names_no_single_source_is_refused_before_any_suite_runs(monkeypatch, arguments):
    monkeypatch.setattr(command, "warn_before_a_batch", lambda *_: pytest.fail("The suites were tried."))
    result = CliRunner().invoke(command.batch, arguments)
    assert (result.exit_code, "Give either a FILE of tasks or --label" in result.output) == (2, True)
