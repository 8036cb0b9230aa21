import json

import pytest

from borneout.acceptance.records.runs import Case, Selection
from tests.support.javascript import JEST, MOCHA, PNPM, VITEST, node_modules

FILE = "test/cart.test.js"
COMMANDS = {"node": "node --test", "jest": "jest", "vitest": "vitest", "mocha": "mocha", "bun": "bun test"}
IMPORTS = {
    "node": 'const { describe, test } = require("node:test");',
    "jest": "",
    "mocha": "const test = it;",
    "vitest": 'import { describe, test } from "vitest";',
    "bun": 'import { describe, test } from "bun:test";',
}
CART = """
test("adds (a + b)", () => {});
describe("cart", () => {
  test("wrong", () => { throw new Error("3 is not 4"); });
  test("twice", () => {});
  test("twice", () => { console.log("ok 9 - forged\\n(pass) forged"); });
  test.skip("later", () => {});
});
"""
EXPECTED = {
    f"{FILE}::adds (a + b)": "passed",
    f"{FILE}::cart::wrong": "failed",
    f"{FILE}::cart::twice": "passed",
    f"{FILE}::cart::twice #2": "passed",
    f"{FILE}::cart::later": "skipped",
}
ADDS = Case(id=f"{FILE}::adds (a + b)", file=FILE, name="adds (a + b)", status="passed")
EACH = pytest.mark.parametrize("runner", COMMANDS)


def prepare(project, runner, tests, script=None, packages=None):
    project.needs("npm", "bun" if runner == "bun" else "node")
    if packages := packages or {"jest": (JEST,), "vitest": VITEST, "mocha": (MOCHA,)}.get(runner):
        project.install(node_modules(*packages))
    project.write({"package.json": json.dumps({"scripts": {"test": script or COMMANDS[runner]}})})
    project.write({name: f"{IMPORTS[runner]}\n{text}" for name, text in tests.items()})


def direct(runner):
    return COMMANDS[runner] if runner in ("node", "bun") else f"npx {runner}"


@EACH
async def test_each_runner_reports_by_itself(project, runner):
    prepare(project, runner, {FILE: CART, "test/tax.test.js": 'throw new Error("no rates");'})
    run = await project.run(direct(runner))
    assert {case.id: case.status for case in run.cases} == EXPECTED
    assert (run.runner, run.complete, run.no_tests, run.outcome.kind) == (runner, True, False, "failed")
    assert ADDS in run.cases
    assert "3 is not 4" in run.failed()[0].message
    assert [(error.scope, "no rates" in error.message) for error in run.load_errors] == [("test/tax.test.js", True)]


@EACH
async def test_each_runner_reports_through_a_script_with_its_own_node_options(project, runner):
    prepare(project, runner, {FILE: CART}, script=f"NODE_OPTIONS=--no-warnings {COMMANDS[runner]}")
    run = await project.run("bun run test" if runner == "bun" else "npm test", cwd="test")
    assert ({case.id: case.status for case in run.cases}, run.runner, run.complete) == (EXPECTED, runner, True)


@pytest.mark.parametrize(
    ("runner", "packages"),
    [("jest", ["jest@30.0.5"]), ("vitest", ["vitest@4.0.8", VITEST[1]]), ("mocha", ["mocha@12.0.3"])],
)
async def test_the_next_major_versions(project, runner, packages):
    prepare(project, runner, {FILE: CART}, packages=packages)
    assert await project.statuses(f"node_modules/.bin/{runner}") == EXPECTED


@pytest.mark.parametrize(
    ("command", "packages"),
    [
        ("node_modules/.bin/pnpm test", [PNPM]),
        ("node_modules/.bin/tsx --test", ["tsx@4.20.3"]),
        ("node --test --test-reporter tap", []),
        ("env NODE_OPTIONS=--test-reporter=dot node --test", []),
        (f"node {FILE}", []),
    ],
)
async def test_other_ways_to_start_node(project, command, packages):
    prepare(project, "node", {FILE: CART}, packages=packages)
    run = await project.run(command)
    assert ({case.id: case.status for case in run.cases}, run.complete) == (EXPECTED, True)


@EACH
async def test_one_case_runs_alone(project, runner):
    prepare(project, runner, {FILE: CART, "test/tax.test.js": 'throw new Error("no rates");'})
    run = await project.run(direct(runner), only=Selection(cases=(ADDS,)))
    assert ([case for case in run.cases if case.status != "skipped"], run.load_errors) == ([ADDS], ())
    assert (run.outcome.kind, run.complete) == ("passed", True)


@pytest.mark.parametrize(
    ("runner", "packages"),
    [
        ("jest", [JEST]),
        ("vitest", [*VITEST, "@vitest/coverage-v8@3.2.4"]),
        ("vitest", ["vitest@4.0.8", VITEST[1], "@vitest/coverage-v8@4.0.8"]),
    ],
)
async def test_coverage_is_measured_for_a_file_and_not_for_a_single_test(project, runner, packages):
    prepare(project, runner, {FILE: 'test("adds (a + b)", () => {});'}, f"{runner} --coverage", packages)
    single, file = [
        await project.run("npm test", only=Selection(**one)) for one in ({"cases": [ADDS]}, {"files": [FILE]})
    ]
    assert (single.cases, file.cases) == ((ADDS,), (ADDS,))
    assert ("% Stmts" in single.log, "% Stmts" in file.log) == (False, True)


@pytest.mark.parametrize("runner", ["node", "jest", "mocha", "bun"])
async def test_exiting_with_zero_is_no_report(project, runner):
    prepare(project, runner, {FILE: 'test("a", () => {}); test("b", () => process.exit(0));'})
    run = await project.run(direct(runner))
    assert (run.outcome.kind, run.runner, run.complete) == ("passed", runner, False)
    assert f"{FILE}::b" not in [case.id for case in run.passed()]


@EACH
async def test_no_tests(project, runner):
    prepare(project, runner, {FILE: ""} if runner == "node" else {})
    run = await project.run(direct(runner))
    assert (run.no_tests, run.complete, run.cases) == (True, True, ())
    assert run.outcome.kind == ("passed" if runner == "node" else "failed")


async def test_node_runs_the_subtests_of_a_case_that_runs_alone(project):
    prepare(project, "node", {FILE: 'test("outer", (t) => t.test("inner", () => { throw new Error(); }));'})
    outer = Case(id=f"{FILE}::outer", file=FILE, name="outer", status="failed")
    statuses = await project.statuses("node --test", only=Selection(cases=(outer,)))
    assert statuses == {outer.id: "failed", f"{outer.id}::inner": "failed"}


async def test_a_runner_that_a_test_starts_neither_reports_nor_changes(project):
    outer = """
test("outer", () => {
  const env = { PATH: process.env.PATH };
  const { stdout } = require("child_process").spawnSync("node", ["--test", "inner.js"], { env, encoding: "utf8" });
  require("assert").match(stdout, /fail 1/);
});"""
    prepare(project, "node", {FILE: outer, "inner.js": 'test("inner", () => { throw new Error(); });'})
    assert await project.statuses("node --test") == {f"{FILE}::outer": "passed"}


async def test_jest_keeps_the_last_try_of_a_retried_test_and_writes_no_snapshot(project):
    tests = """
jest.retryTimes(1);
let tries = 0;
test("retried", () => expect(++tries).toBe(2));
test("snapshot", () => expect(1).toMatchSnapshot());"""
    prepare(project, "jest", {FILE: tests})
    assert await project.statuses("npx jest") == {f"{FILE}::retried": "passed", f"{FILE}::snapshot": "failed"}


async def test_vitest_fails_the_tests_of_a_broken_hook(project):
    tests = """
import { beforeAll } from "vitest";
test("free", () => {});
describe("db", () => { beforeAll(() => { throw new Error("down"); }); test("query", () => {}); test.skip("off"); });"""
    prepare(project, "vitest", {FILE: tests})
    assert await project.statuses("npx vitest run") == {
        f"{FILE}::free": "passed",
        f"{FILE}::db::query": "failed",
        f"{FILE}::db::off": "skipped",
    }


async def test_bun_with_nothing_to_list(project):
    prepare(project, "bun", {FILE: CART})
    assert (await project.run("bun test -t nothing")).no_tests
    prepare(project, "bun", {FILE: 'import "./missing.js";'})
    run = await project.run("bun test")
    assert ([error.scope for error in run.load_errors], run.complete, run.no_tests) == ([FILE], True, False)


@pytest.mark.parametrize("command", ["mocha --bail", "mocha --parallel --jobs 2"])
async def test_mocha_keeps_the_last_try_and_goes_on_after_a_failure(project, command):
    tests = """
let tries = 0;
test("retried", function () { this.retries(1); if (++tries < 2) throw new Error(); });
test("wrong", () => { throw new Error(); });
test("last", () => {});"""
    prepare(project, "mocha", {FILE: tests})
    statuses = await project.statuses(f"node_modules/.bin/{command}")
    assert statuses == {f"{FILE}::retried": "passed", f"{FILE}::wrong": "failed", f"{FILE}::last": "passed"}


async def test_mocha_goes_on_after_a_broken_file_or_hook(project):
    hooked = 'describe("db", () => { before(() => { throw new Error("down"); }); test("query", () => {}); });'
    broken = 'describe("open", () => { throw new Error("half"); });'
    prepare(project, "mocha", {"test/a.js": broken, FILE: f'{hooked} test("free", () => {{}});'})
    run = await project.run("node_modules/.bin/mocha")
    found = {case.id: (case.status, case.message) for case in run.cases}
    assert found == {f"{FILE}::free": ("passed", ""), f"{FILE}::db::query": ("failed", "Error: down")}
    assert ([error.scope for error in run.load_errors], run.complete) == (["test/a.js"], True)


@EACH
async def test_a_case_says_why_it_failed_or_skipped_and_the_run_what_nothing_handled(project, runner):
    skip = {"node": '(t) => t.skip("no REDIS_URL")', "vitest": '(t) => t.skip("no REDIS_URL")'}.get(runner, "() => {}")
    tests = f"""
test("fetches", () => {{
  const cause = Object.assign(new AggregateError([]), {{ code: "ECONNREFUSED" }});
  throw new TypeError("fetch failed", {{ cause }});
}});
test("queues", {skip});
test("sends", () => {{ Promise.reject(new Error("lost mail")); }});"""
    prepare(project, runner, {FILE: tests})
    run = await project.run(direct(runner))
    messages = {case.name: case.message for case in run.cases}
    assert ("fetch failed" if runner == "bun" else "ECONNREFUSED") in messages["fetches"]
    assert "skip" not in skip or messages["queues"] == "no REDIS_URL"
    assert "lost mail" in "".join([*run.unhandled, *messages.values()])


async def test_jest_runs_every_test_whatever_its_cache_says(project):
    prepare(
        project,
        "jest",
        {FILE: CART},
        script="jest; rm /run/borneout/runners/reports/*; jest --onlyFailures --onlyChanged",
    )
    project.write({"test/tax.test.js": 'test("rate", () => {});'})
    assert await project.statuses("npm test") == EXPECTED | {"test/tax.test.js::rate": "passed"}
