"""Pieces of work on the shop for several agents, and the means to watch them."""

import asyncio
import json
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.support.shop import FIX, script

ROOT = Path(__file__).parents[3]
PRICING = "python -m unittest tests.test_pricing"
HANG = {"text": "Still thinking.", "delay": 600}


def adding(name, body, expression, value):
    """The calls that add `shop/NAME.py` and a test of it, and run that test."""
    test = (
        f"import unittest\nfrom shop.{name} import {name}\n\nclass Test(unittest.TestCase):\n"
        f"    def test_{name}(self):\n        self.assertEqual({expression}, {value})\n"
    )
    files = f"printf %s {shlex.quote(body)} > shop/{name}.py; printf %s {shlex.quote(test)} > tests/test_{name}.py"
    return files, f"python -m unittest tests.test_{name}"


DISCOUNT = script(FIX, PRICING)
TAX = script(*adding("tax", "def tax(price):\n    return price // 10\n", "tax(180)", 18))
BILL = script(
    *adding(
        "bill",
        "from shop.pricing import discount\nfrom shop.tax import tax\n\n"
        "def bill(price):\n    return discount(price, 10) + tax(discount(price, 10))\n",
        "bill(200)",
        198,
    )
)


def delegating(**arguments):
    return {"tool": "delegate", "input": arguments}


def said_to(model):
    """All that the model was sent, with JSON's escapes taken out."""
    return json.dumps([request["body"] for request in model.requests]).replace("\\", "")


async def until(condition):
    while not condition():
        await asyncio.sleep(0.05)


def hanging(model, marker):
    """Whether the agent that was given `marker` has made one call, and asked for its next step."""
    asked = [request for request in model.requests if marker in json.dumps(request["body"]["messages"][:2])]
    return len(asked) >= 2


def faults(name, document):
    schema = json.loads((ROOT / "docs" / "schemas" / f"{name}.json").read_text())
    return [error.message for error in Draft202012Validator(schema).iter_errors(document)]


def program_of(agent):
    package, within = {"claude": ("claude_agent_sdk", "_bundled/claude"), "codex": ("codex_cli_bin", "bin/codex")}[
        agent
    ]
    if (spec := find_spec(package)) is None:
        pytest.skip(f"{package} is not installed")
    return str(Path(spec.submodule_search_locations[0], within))
