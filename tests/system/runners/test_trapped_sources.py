"""Trapped sources still compile, with warnings denied, and each function marks its entry and fails."""

import shutil
import subprocess
import sys

import pytest

from borneout.languages.grammar import TRAP_MARK
from borneout.languages.traps import traps_for
from tests.unit.projects.memory import change

PYTHON = """
import asyncio, sys
def plain(open=1): return 1
def documented():
    "Docs."
def compound():
\t# why
\tglobal sys
\tif sys: return 1
def generator(): yield 1
async def waiting(): ...
class A:
    def __init__(self):
        for _ in (): pass
assert documented.__doc__ == "Docs."
for call in ("plain()", "documented()", "compound()", "next(generator())", "asyncio.run(waiting())", "A()"):
    try: eval(call)
    except BaseException as error: print(error)
"""
JAVASCRIPT = """
const short = x => y => ({ x, y })
function strict() { "use strict"
  return 1 }
function* generator() { yield 1 }
class A extends Object { constructor() { super() } static get b() { return 1 } }
const holder = { method() {} }
for (const call of ["short(1)", "strict()", "generator().next()", "new A()", "A.b", "holder.method()"]) {
  try { eval(call) } catch (error) { console.log(error.message) }
}
"""
GO_MAIN = """package main
import "fmt"
func try(call func()) { defer func() { fmt.Println(recover()) }(); call() }
func main() { for _, call := range []func(){empty, literal, T{}.method, generic[int]} { try(call) } }
"""
GO = """// Package main is tried.
package main // so
type T struct{}
func empty() {}
var literal = func() { os := 1; _ = os }
func (T) method() {
\t// why
\treturn
}
func generic[A any]() {}
"""
RUST_MAIN = """#![deny(warnings, rust_2018_idioms)]
#![forbid(unsafe_code)]
mod a;
fn main() {
    let calls: [fn(); 5] = [a::empty, || _ = a::constant(), || _ = a::opaque(), || a::never(), <() as a::T>::given];
    for call in calls { println!("{}", std::panic::catch_unwind(call).unwrap_err().downcast_ref::<&str>().unwrap()) }
}
"""
RUST = """
pub fn empty() { #![allow(unused_mut)] }
pub const fn constant() -> u8 { 1 }
pub fn opaque() -> impl Iterator<Item = u8> { (1..2).into_iter() }
pub fn never() -> ! { loop {} }
pub trait T { fn given() { *&mut 1 = 2; } }
impl T for () {}
"""
LANGUAGES = {
    "python": ("a.py", PYTHON, {}, f"{sys.executable} -W error a.py", 6),
    "javascript": ("a.js", JAVASCRIPT, {}, "node a.js", 6),
    "typescript": ("a.ts", JAVASCRIPT.replace("x => y", "<T>(x: T) => (y?: T): object"), {}, "bun a.ts", 6),
    "go": ("a.go", GO, {"main.go": GO_MAIN}, "go run a.go main.go", 4),
    "rust": ("a.rs", RUST, {"main.rs": RUST_MAIN}, "rustc --edition 2021 main.rs && ./main", 5),
}


@pytest.mark.parametrize(("path", "source", "base", "command", "functions"), LANGUAGES.values(), ids=LANGUAGES)
def test_every_kind_of_function_fails_on_entry(tmp_path, path, source, base, command, functions):
    if not shutil.which(program := command.split()[0]):
        pytest.skip(f"{program} is not installed")
    before, result, paths = change(base, {path: source})
    trapped = traps_for(before, result, paths, "").edits[path]
    result.edited({path: trapped.replace(TRAP_MARK.encode(), bytes(tmp_path / "mark"))}).write(tmp_path)
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stdout.count("borneout made this changed function fail") == functions, done.stderr
    assert (tmp_path / "mark").exists()
