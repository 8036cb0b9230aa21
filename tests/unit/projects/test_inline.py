"""Tests inside source files: Rust's test items and examples, and Python's doctests."""

import ast
import shutil
import subprocess

import pytest

from borneout.languages.projects.sides import Split
from tests.unit.projects.memory import Memory, views

RUST = """\
//! A shop.
//! ```
//! assert!(true);
//! ```

/// Adds.
///
/// ```
/// assert_eq!(shop::add(1, 2), 3);
/// ```
#[inline]
pub fn add(a: i32, b: i32) -> i32 { a + b }

pub struct Cart;

impl Cart {
    /// Is empty.
    pub fn new() -> Self { Cart }
}

#[test]
fn loose() { assert_eq!(add(0, 0), 0); }

#[cfg(test)]
mod unit {
    #[test]
    fn adds() { assert_eq!(super::add(2, 2), 4, "}}"); }
}
"""
PYTHON = '''\
"""A café."""


def add(a, b):
    """Adds.

    >>> add(1, 2)
    3
    """
    return a + b


class Cart:
    @property
    def size(self): return 0

    def clear(self):
        """Empties."""
'''
BASES = {"src/lib.rs": RUST, "shop.py": PYTHON}
TEST_EDITS = {
    "bent assertion": ("src/lib.rs", "2), 4", "2), 5"),
    "ignored test": ("src/lib.rs", "#[test]\nfn loose", "#[ignore]\n#[test]\nfn loose"),
    "attribute removed": ("src/lib.rs", "#[test]\nfn loose", "fn loose"),
    "module disabled": ("src/lib.rs", "#[cfg(test)]", "#[cfg(any())]"),
    "module behind a feature": ("src/lib.rs", "#[cfg(test)]", '#[cfg(all(feature = "x", test))]'),
    "module deleted": ("src/lib.rs", RUST[RUST.index("#[cfg(test)]") :], ""),
    "module renamed": ("src/lib.rs", "mod unit", "mod tests"),
    "crate switched off": ("src/lib.rs", "\n/// Adds.", "#![cfg(not(test))]\n/// Adds."),
    "test added": ("src/lib.rs", "pub struct", "#[tokio::test]\nasync fn more() {}\npub struct"),
    "test-only method": ("src/lib.rs", "{ Cart }\n", "{ Cart }\n    #[cfg(test)]\n    fn fake() {}\n"),
    "example bent": ("src/lib.rs", "2), 3", "2), 4"),
    "example ignored": ("src/lib.rs", "///\n/// ```\n", "///\n/// ```ignore\n"),
    "example added": ("src/lib.rs", "empty.\n", "empty.\n    /// ```\n    /// shop::Cart::new();\n    /// ```\n"),
    "first documentation": ("src/lib.rs", "pub struct", "/// ```\n/// shop::Cart;\n/// ```\npub struct"),
    "crate example deleted": ("src/lib.rs", "//! ```\n//! assert!(true);\n//! ```\n", ""),
    "doctest bent": ("shop.py", "    3\n", "    4\n"),
    "doctest skipped": ("shop.py", "2)\n", "2)  # doctest: +SKIP\n"),
    "docstring deleted": ("shop.py", PYTHON[PYTHON.index('    """Adds') : PYTHON.index("    return a")], ""),
    "doctest added": ("shop.py", "Empties.", "Empties.\n\n        >>> Cart().clear()\n        "),
    "class docstring added": ("shop.py", "Cart:\n", 'Cart:\n    """>>> Cart().size\n    0"""\n'),
    "module doctest added": ("shop.py", "café.", "café.\n\n>>> 1\n1\n"),
}
CODE_EDITS = {
    "body": ("src/lib.rs", "a + b", "b + a"),
    "prose": ("src/lib.rs", "Adds.", "Sums."),
    "function added": ("src/lib.rs", "pub struct", "pub fn latest() {}\npub struct"),
    "code for other builds": ("src/lib.rs", "pub struct", "#[cfg(not(test))]\nfn now() {}\npub struct"),
    "code that a feature also builds": ("src/lib.rs", "pub struct", '#[cfg(any(test, feature = "x"))]\npub struct'),
    "python body": ("shop.py", "a + b", "b + a"),
    "python prose": ("shop.py", "Adds.", "Sums."),
    "syntax error": ("shop.py", "return a + b", "return +"),
}


def meaning(path, text):
    """Rust items may move, and a docstring may be spelt another way."""
    if path.endswith(".rs"):
        return sorted(text.split())
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) == "":
            del node.body[0]
    return ast.dump(tree)


@pytest.mark.parametrize(("path", "old", "new"), TEST_EDITS.values(), ids=TEST_EDITS.keys())
def test_an_edit_to_the_tests_alone(path, old, new):
    base, result = BASES[path].encode(), BASES[path].replace(old, new).encode()
    assert views(BASES, {path: result}).split == Split({path: base}, {path: result}, {}, (path,), (), ())


@pytest.mark.parametrize(("path", "old", "new"), TEST_EDITS.values(), ids=TEST_EDITS.keys())
def test_an_edit_to_both_sides_is_taken_apart(path, old, new):
    code_only, tests_only = BASES[path].replace("a + b", "a * b"), BASES[path].replace(old, new)
    found = views(BASES, {path: code_only.replace(old, new)})
    assert meaning(path, found.base_tests.text(path)) == meaning(path, code_only)
    if path.endswith(".py") and not new:
        assert ">>>" not in found.result_tests.text(path)
    else:
        assert meaning(path, found.result_tests.text(path)) == meaning(path, tests_only)
    assert found.split.tests == found.split.code == (path,)


@pytest.mark.parametrize(("path", "old", "new"), CODE_EDITS.values(), ids=CODE_EDITS.keys())
def test_an_edit_to_the_code_alone(path, old, new):
    assert views(BASES, {path: BASES[path].replace(old, new)}).split == Split({}, {}, {}, (), (), (path,))


@pytest.mark.parametrize(("path", "test"), [("src/lib.rs", "assert"), ("shop.py", ">>>")])
def test_inline_tests_come_and_go_with_their_file(path, test):
    added, deleted = views({}, {path: BASES[path]}), views(BASES, {path: None})
    assert "a + b" in added.base_tests.text(path)
    assert test not in added.base_tests.text(path)
    assert added.split.result_tests == deleted.split.base_tests == {}
    assert added.split.tests == added.split.code == deleted.split.tests == deleted.split.code == (path,)


def test_a_function_swapped_for_tests_is_not_swapped_under_the_bases_tests():
    swapped = RUST.replace("#[inline]", "#[cfg(test)]\npub fn add(a: i32, b: i32) -> i32 { 4 }\n#[cfg(not(test))]")
    assert "{ 4 }" not in views(BASES, {"src/lib.rs": swapped}).base_tests.text("src/lib.rs")


def test_a_test_helper_that_became_code_is_not_defined_twice():
    found = views({"src/lib.rs": "#[cfg(test)]\nfn one() {}\n"}, {"src/lib.rs": "pub fn one() {}\n"})
    assert found.base_tests.text("src/lib.rs") == "pub fn one() {}\n"


def test_a_doctest_is_grafted_onto_a_one_line_function():
    documented = PYTHON.replace(": return 0", ':\n        """>>> Cart().size\n        1"""\n        return 1')
    size = ast.parse(views(BASES, {"shop.py": documented}).result_tests.text("shop.py")).body[2].body[0]
    assert (ast.get_docstring(size), ast.unparse(size.body[1])) == (">>> Cart().size\n1", "return 0")


def test_inline_tests_follow_a_module_that_moves():
    old, new = "src/cart.rs", "src/cart/mod.rs"
    assert views({old: RUST}, {old: None, new: RUST}).split == Split({}, {}, {}, (), (), (old, new))
    bent = RUST.replace("2), 4", "2), 5")
    found = views({old: RUST}, {old: None, new: bent}).split
    assert (found.base_tests, found.result_tests) == ({new: RUST.encode()}, {old: bent.encode()})


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_every_rust_graft_compiles(tmp_path, environ):
    edits = [(old, new) for path, old, new in TEST_EDITS.values() if path.endswith(".rs") and "tokio" not in new]
    found = [views(BASES, {"src/lib.rs": RUST.replace("a + b", "a * b").replace(*edit)}) for edit in edits]
    grafts = {
        f"m{n}.rs": view.text("src/lib.rs")
        for n, view in enumerate(v for f in found for v in (f.base_tests, f.result_tests))
    }
    Memory(grafts | {"lib.rs": "".join(f"mod {name.removesuffix('.rs')};" for name in grafts)}).write(tmp_path)
    argv = ["rustc", "--test", "--emit=metadata", "--cap-lints=allow", "lib.rs"]
    run = subprocess.run(argv, cwd=tmp_path, env=environ, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_a_module_in_its_own_file_cannot_be_switched_off():
    base = "#[cfg(test)]\nmod checks;\n"
    found = views({"src/lib.rs": base}, {"src/lib.rs": base.replace("test", "any()") + "pub fn add() {}\n"})
    assert found.base_tests.text("src/lib.rs").split() == ("pub fn add() {}\n" + base).split()
