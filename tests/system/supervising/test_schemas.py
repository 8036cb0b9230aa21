import json
import tomllib

import pytest
from jsonschema import Draft202012Validator

from borneout import Policy, Task
from borneout.cli.schema import NAMES, published
from tests.system.supervising.parts import ROOT, faults

TASK = {
    "goal": "Fix it.",
    "criteria": ["In words.", {"text": "Half of 50 is 25.", "verify": "pytest held", "files": "held-out"}],
    "may_change_tests": ["tests/test_cart.py"],
    "policy": {"budget": {"tokens": 1000}},
    "subtasks": [{"name": "a", "goal": "One."}, {"name": "b", "goal": "Two.", "after": ["a"]}],
}


@pytest.mark.parametrize("name", NAMES)
def test_the_published_schema_is_current(name):
    Draft202012Validator.check_schema(json.loads(published(name)))
    file = ROOT / "docs" / "schemas" / f"{name}.json"
    assert file.read_text() == published(name), f"Run `borneout schema {name} > docs/schemas/{name}.json`."


def test_the_schemas_take_what_borneout_takes():
    policy = tomllib.loads((ROOT / "deploy" / "policy.toml").read_text())
    assert faults("policy", policy) == faults("policy", Policy(**policy).fully_stated().model_dump(mode="json")) == []
    assert faults("task", TASK) == faults("task", Task(**TASK).model_dump(mode="json")) == []


@pytest.mark.parametrize("wrong", [{"gaol": "x"}, {"kind": "fix"}, {"criteria": [3]}, {"policy": {"depth": 9}}])
def test_the_task_schema_refuses_what_borneout_refuses(wrong):
    assert faults("task", TASK | wrong)
    with pytest.raises(ValueError, match="validation error"):
        Task(**TASK | wrong)
