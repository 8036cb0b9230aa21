"""Which changes have their suite repeated."""

import pytest

from borneout.languages.chance import may_depend_on_chance
from tests.unit.projects.memory import change

CASES = {
    "a random value": ("a.py", "x = 1\n", "x = random.choice([1, 2])\n", True),
    "a set in place of a list": ("a.py", "x = list(y)\n", "x = list(set(y))\n", True),
    "a lost sort": ("a.py", "x = sorted(y)\n", "x = list(y)\n", True),
    "a lost lock": ("a.py", "with lock:\n    n += 1\n", "n += 1\n", True),
    "a lost await": ("a.js", "async function f() { await g() }", "async function f() { g() }", True),
    "the clock": ("a.ts", "let a = 1", "let a = Date.now()", True),
    "a goroutine": ("a.go", "package a\nfunc f() {\n\tg()\n}\n", "package a\nfunc f() {\n\tgo g()\n}\n", True),
    "a hash map": ("src/a.rs", "type A = BTreeMap<u8, u8>;", "type A = HashMap<u8, u8>;", True),
    "a language with no parser": ("A.java", "int a = 1;", "int a = new Random().nextInt();", True),
    "plain arithmetic": ("a.py", "x = y / 10\n", "x = y / 100\n", False),
    "chance on a line that stays": ("a.py", "a = random.random()\nb = 1\n", "a = random.random()\nb = 2\n", False),
    "a word that ends in lock": ("a.py", "x = block\n", "x = clock\n", False),
    "a new sort": ("a.py", "x = list(y)\n", "x = sorted(y)\n", False),
    "a method named set": ("a.js", "a.put(1)", "a.set(1)", False),
    "a comment": ("a.py", "x = 1\n", "x = 1  # not random\n", False),
    "prose": ("README.md", "", "It is random.", False),
}


@pytest.mark.parametrize(("path", "old", "new", "expected"), CASES.values(), ids=CASES)
def test_whether_a_change_may_depend_on_chance(path, old, new, expected):
    assert may_depend_on_chance(*change({path: old}, {path: new})) == expected
