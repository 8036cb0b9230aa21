import json

from click.testing import CliRunner

from borneout.cli.explain import explain


def test_a_person_sees_the_checks_and_no_secret():
    result = CliRunner().invoke(explain, ["cd tests && API_TOKEN=hunterseven pytest -q | tail"])
    assert result.exit_code == 0
    assert "test    cd tests && API_TOKEN=*** pytest -q\n" in result.output
    assert "hunterseven" not in result.output


def test_each_line_gets_one_object_and_a_bad_line_an_error():
    result = CliRunner().invoke(explain, ["--json"], input=b'"A=1 pytest | tail"\nnot json\n\xff\n7\n"pytest $X"\n')
    first, *bad, last = map(json.loads, result.output.splitlines())
    assert first == {
        "checks": [{"cwd": ".", "env": {"A": "1"}, "argv": ["pytest"], "kind": "test"}],
        "redacted": "A=*** pytest | tail",
        "masked": True,
        "unreadable": None,
    }
    assert [row["error"][:6] for row in bad] == ["Line 2", "Line 3", "Line 4"]
    assert last["checks"] == [] and last["unreadable"]
    assert result.exit_code == 2


def test_a_missing_command_is_a_usage_error():
    result = CliRunner().invoke(explain, [])
    assert result.exit_code == 2
    assert "Give a command" in result.output
