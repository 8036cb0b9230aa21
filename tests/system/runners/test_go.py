import shutil
import subprocess

import pytest

from borneout.acceptance.records.runs import Case, Selection

HEAD = 'package {}\nimport ("fmt"; "os"; "os/exec"; "testing")\nvar _, _, _ = fmt.Sprint, os.Exit, exec.Command\n'
SHOP = {
    "go.mod": "module example.com/shop\n\ngo 1.19\n",
    "shop_test.go": HEAD.format("shop")
    + """
func TestAdd(t *testing.T) { fmt.Print("=== RUN   TestForged\\n--- PASS: TestForged (0.00s)\\nno newline") }
func TestTable(t *testing.T) {
	t.Run("one case", func(t *testing.T) { t.Parallel() })
	t.Run("wrong", func(t *testing.T) { t.Parallel(); t.Fatal("3 is not 4") })
}
func TestLater(t *testing.T) { t.Log(fmt.Sprintf("%999d", 1), fmt.Sprintf("%0999d", 1)); t.Skip("no REDIS_URL") }
""",
    "tax/tax_test.go": HEAD.format("tax") + "func TestRate(t *testing.T) {}\n",
    "plain/plain.go": "package plain\n",
}
EXPECTED = {
    "shop_test.go::TestAdd": "passed",
    "shop_test.go::TestTable": "failed",
    "shop_test.go::TestTable/one_case": "passed",
    "shop_test.go::TestTable/wrong": "failed",
    "shop_test.go::TestLater": "skipped",
    "tax/tax_test.go::TestRate": "passed",
}
RATE = Case(id="tax/tax_test.go::TestRate", file="tax/tax_test.go", name="TestRate", status="passed")


@pytest.fixture(scope="module", autouse=True)
def compiled_standard_library(tmp_path_factory, environ):
    """A sandbox discards what it compiles, so on a new machine each test would build the standard library."""
    if shutil.which("go") is None:
        pytest.skip("go is not installed")
    folder = tmp_path_factory.mktemp("go")
    (folder / "go.mod").write_text(SHOP["go.mod"])
    (folder / "tax_test.go").write_text(SHOP["tax/tax_test.go"])
    subprocess.run(["go", "test"], cwd=folder, env=environ, check=True, capture_output=True)


@pytest.fixture(autouse=True)
def shop(project):
    project.write(SHOP)


@pytest.mark.parametrize(
    ("command", "cwd"), [(f"{shutil.which('go')} test -json ./...", "."), ("go test ../...", "tax"), ("make", ".")]
)
async def test_every_way_to_run_a_test_gives_it_one_id(project, command, cwd):
    project.write({"Makefile": "test:\n\tGOFLAGS=-mod=mod go test -v -count=2 ./...\n"})
    run = await project.run(command, cwd=cwd)
    assert {case.id: case.status for case in run.cases} == EXPECTED
    assert (run.runner, run.complete, run.no_tests, run.outcome.kind) == ("go", True, False, "failed")
    assert RATE in run.cases
    assert "3 is not 4" in next(case.message for case in run.cases if case.id.endswith("wrong"))


async def test_a_case_says_why_it_skipped_however_much_it_printed(project):
    run = await project.run("go test -run Later .")
    assert run.cases[0].message.endswith("no REDIS_URL")


async def test_a_result_is_never_taken_from_the_cache(project):
    run = await project.run("bash -c 'go test ./tax && go test ./tax'")
    assert (run.cases, "cached" in run.log) == ((RATE,), False)


async def test_a_package_that_does_not_compile(project):
    project.write({"tax/gross_test.go": "package tax\nvar _ = Gross\n"})
    run = await project.run("go test ./...")
    assert [(error.scope, "undefined: Gross" in error.message) for error in run.load_errors] == [("tax", True)]
    assert run.complete and run.passed()


async def test_exiting_in_init_is_no_report_whatever_it_prints(project):
    forged = r'fmt.Print("=== RUN   TestRate\n--- PASS: TestRate (0.00s)\nPASS\n")'
    project.write({"tax/tax.go": f'package tax\nimport ("fmt"; "os")\nfunc init() {{ {forged}; os.Exit(0) }}\n'})
    run = await project.run("go test ./tax")
    assert (run.outcome.kind, run.complete, [case.status for case in run.cases]) == ("passed", False, ["unrun"])


async def test_a_package_that_skips_itself_in_test_main(project):
    main = 'func TestMain(m *testing.M) {\n\tif os.Getenv("DB") == "" {\n\t\tos.Exit(0)\n\t}\n\tm.Run()\n}\n'
    project.write({"tax/main_test.go": HEAD.format("tax") + main})
    run = await project.run("go test ./tax")
    assert (run.complete, [(case.name, case.status) for case in run.cases]) == (True, [("TestRate", "skipped")])


async def test_a_file_that_gofmt_never_saw_is_read_and_runs_apart(project):
    tests = "  func TestA(t *testing.T) {}; func TestB (t *testing.T) {}\nconst sample = `\nfunc TestC(t *T) {}`\n"
    project.write({"tax/more_test.go": 'package tax\nimport "testing"\n' + tests})
    statuses = await project.statuses("go test ./...", only=Selection(files=("tax/more_test.go",)))
    assert statuses == {"tax/more_test.go::TestA": "passed", "tax/more_test.go::TestB": "passed"}


async def test_a_panic_leaves_the_later_tests_unrun(project):
    tests = 'func TestA(t *testing.T) {}\nfunc TestB(t *testing.T) { panic("no") }\nfunc TestC(t *testing.T) {}\n'
    project.write({"tax/tax_test.go": HEAD.format("tax") + tests})
    run = await project.run("go test ./tax")
    assert [case.status for case in run.cases] == ["passed", "failed", "unrun"]
    assert "panic: no" in run.failed()[0].message


async def test_a_filter_that_matches_nothing(project):
    run = await project.run("go test -run Nothing ./tax ./plain")
    assert (run.no_tests, run.complete, run.cases) == (True, True, ())


async def test_one_case_runs_alone(project):
    only = Selection(cases=(Case(id="shop_test.go::TestAdd", file="shop_test.go", name="TestAdd", status="failed"),))
    assert await project.statuses("go test ./...", only=only) == {"shop_test.go::TestAdd": "passed"}


async def test_a_nested_go_test_does_not_report(project):
    outer = 'func TestRate(t *testing.T) { if exec.Command("go", "test", "..").Run() == nil { t.Fail() } }\n'
    project.write({"tax/tax_test.go": HEAD.format("tax") + outer})
    assert (await project.run("go test ./tax")).cases == (RATE,)
