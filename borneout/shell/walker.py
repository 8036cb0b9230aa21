"""Follows a script as bash would, without running it, and reports each program that it would start.

Both outcomes of every command are followed. Where they meet again, an ordinary command is taken to have worked, since
the agent saw it work or the replay will not. Only a question (`test`, `grep`, `which`) leaves both open, and what
then differs between the two paths is unknown.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import assert_never

from borneout.shell import builtins
from borneout.shell.catalog import SHELLS
from borneout.shell.expansion import Expander, Field, assignment
from borneout.shell.parser import parse
from borneout.shell.state import UNKNOWN, ShellState, either
from borneout.shell.syntax import (
    MAX_DEPTH,
    Command,
    Computed,
    For,
    Function,
    Group,
    If,
    Pipeline,
    Question,
    Redirect,
    Script,
    ShellTest,
    Simple,
    Statement,
    Text,
    TooDeep,
    Uncertain,
    Unreadable,
)
from borneout.shell.wrappers import layers, program_name

BUDGET = 4_000_000
"""In characters of expanded text. A command costs `STEP`, so loops and recursion end too."""
STEP = 400

_QUESTIONS = {"test", "[", "grep", "rg", "which", "type", "hash", "command", "ls", "cmp", "diff", "pgrep", "stat"}
_HARMLESS = {"echo", "printf", "export", "unset", "set"}
_PREFIXES = {"command", "builtin", "exec"}


@dataclass(frozen=True)
class Setting:
    """What a command's surroundings give it."""

    stdin: str | None = None
    fed: bool = False
    """Its input is a pipe or a file."""
    file: str | None = None
    """The file, if that is what feeds it."""
    output: str | None = None
    """The file that takes its output."""
    background: bool = False
    tested: bool = False
    """Its failure is looked at, so `set -e` does not apply."""


@dataclass(frozen=True)
class Invocation:
    fields: tuple[Field, ...]
    env: dict[str, str]
    state: ShellState
    setting: Setting
    stands_for: Command | None = None
    """The shell's own test or waiting loop that this `bash -c` would run again."""

    @property
    def argv(self) -> tuple[str, ...]:
        return tuple(field.text for field in self.fields)


@dataclass(frozen=True)
class Exit:
    """The shell after a success, after a failure, and after a failure that is as likely as a success."""

    ok: ShellState | None = None
    failed: ShellState | None = None
    doubt: ShellState | None = None

    @property
    def onward(self) -> ShellState | None:
        state = either(self.ok, self.doubt) or self.failed
        return replace(state, passed=state.passed & self.failed.passed) if state and self.failed else state

    def each(self, change: Callable[[ShellState], ShellState]) -> "Exit":
        return Exit(*(state and change(state) for state in (self.ok, self.failed, self.doubt)))


def _joined(*exits: Exit) -> Exit:
    return Exit(either(*(e.ok for e in exits)), either(*(e.failed for e in exits)), either(*(e.doubt for e in exits)))


class Walker:
    """`visit` is told of each invocation, and answers with a bit that stands for it if it is a check, else 0."""

    def __init__(self, visit: Callable[[Invocation], int], parse: Callable[[str], Script] = parse) -> None:
        self.visit = visit
        self._parse = parse
        self.written: list[str] = []
        """The files of the repository that a redirection writes."""
        self.fallible = False
        """Something other than a check can decide that the command fails."""
        self._left: dict[str, list[Exit]] = {"exit": [], "return": [], "break": [], "continue": []}
        self._budget = BUDGET
        self._depth = 0

    def run(self, command: str, state: ShellState) -> Exit:
        """Raises `Unreadable`."""
        return self.follow(self._parse(command), state)

    def follow(self, script: Script, state: ShellState) -> Exit:
        """Raises `Unreadable`."""
        return self._subshell(script, state, state, Setting())

    def _spend(self, cost: int) -> None:
        self._budget -= cost
        if self._budget < 0:
            raise Unreadable("The command expands to too much to follow.")

    def _catching(self, jump: str, walk: Callable[[], Exit]) -> Exit:
        outer, self._left[jump] = self._left[jump], []
        ending = _joined(walk(), *self._left[jump])
        self._left[jump] = outer
        return ending

    def _subshell(self, script: Script, inner: ShellState, outer: ShellState, setting: Setting) -> Exit:
        ending = self._catching("exit", lambda: self._script(script, inner, setting))
        return ending.each(lambda state: replace(outer, passed=state.passed, failed=state.failed))

    def _script(self, script: Script, state: ShellState | None, setting: Setting) -> Exit:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise TooDeep
        ending = Exit(state)
        for statement in script:
            if (state := ending.onward) is None:
                break
            if statement.background:
                self._subshell((Statement(statement.pipelines),), state, state, replace(setting, background=True))
                ending = Exit(state)
            else:
                ending = self._list(statement.pipelines, state, setting)
        self._depth -= 1
        return ending

    def _list(self, pipelines: Sequence[Pipeline], state: ShellState, setting: Setting) -> Exit:
        ending = Exit(state)
        for index, pipeline in enumerate(pipelines, 1):
            if pipeline.after == "||":
                start, skipped = ending.failed, Exit(ending.ok)
            else:
                start, skipped = ending.ok, replace(ending, ok=None)
            if start is None:
                continue
            tested = setting.tested or pipeline.negated or index < len(pipelines)
            ran = self._pipeline(pipeline, start, replace(setting, tested=tested))
            if "errexit" in start.options and not tested:
                self._left["exit"].append(Exit(failed=ran.failed))
                ran = Exit(ran.ok)
            ending = _joined(ran, skipped)
        return ending

    def _pipeline(self, pipeline: Pipeline, state: ShellState, setting: Setting) -> Exit:
        if len(pipeline.commands) == 1:
            ending = self._command(pipeline.commands[0], state, setting)
        else:
            passed = 0
            for command in pipeline.commands:
                ending = self._subshell((Statement((Pipeline((command,)),)),), state, state, setting)
                in_this_stage = ending.ok.passed if ending.ok else state.passed
                passed = passed | in_this_stage if "pipefail" in state.options else in_this_stage
                document = self._copied(command, state, setting)
                setting = replace(setting, stdin=document, fed=document is None, file=None)
            ending = Exit(replace(state, passed=passed), state, ending.doubt)
        if not pipeline.negated:
            return ending
        self.fallible = True
        return Exit(ending.failed, ending.ok, ending.ok)

    def _copied(self, command: Command, state: ShellState, setting: Setting) -> str | None:
        """What `cat <<EOF` hands to the next stage."""
        match command:
            case Command(Simple(((Text("cat"),),)), (Redirect("<<", body),)):
                return self._expander(state, setting, []).text(body)
        return None

    def _expander(self, state: ShellState, setting: Setting, assigned: list[str]) -> Expander:
        def compute(part: Computed) -> str:
            assigned.extend(part.assigns)
            if known := _known_output(part.script, state):
                return known
            if part.script:
                self._subshell(part.script, state, state, replace(setting, stdin=None))
                self.fallible = True
            return UNKNOWN

        return Expander(state, compute, self._spend)

    def _command(self, command: Command, state: ShellState, setting: Setting) -> Exit:
        self._spend(STEP + 4 * len(state.variables))
        assigned: list[str] = []
        expander = self._expander(state, setting, assigned)
        setting = self._redirected(command, expander, setting)
        if _is_waiting_loop(command):
            self.visit(_as_invocation(command, command.text, state, setting))
        match body := command.body:
            case Simple():
                ending = self._simple(body, state, setting, assigned)
            case Question(parts):
                expander.text(parts)
                self.fallible = True
                ending = Exit(state, state, state)
            case Group(script, subshell):
                return (
                    self._subshell(script, state, state, setting) if subshell else self._script(script, state, setting)
                )
            case If():
                return self._if(body, state, setting)
            case For(name, values, script):
                fields = [field for word in values for field in expander.fields(word)]
                return self._catching("break", lambda: self._for(name, fields, script, state, setting))
            case Uncertain():
                return self._uncertain(body, state, setting)
            case Function(name, script):
                return Exit(state.define(name, script))
            case ShellTest():
                return self._shell_test(body, _as_invocation(command, body.text, state, setting))
            case _:
                assert_never(body)
        for name in set(assigned):
            ending = ending.each(partial(ShellState.assign, name=name, value=UNKNOWN))
        return ending

    def _shell_test(self, test: ShellTest, call: Invocation) -> Exit:
        """It is reported as one invocation. What it does to the shell still holds for the commands after it."""
        bit = self.visit(call)
        visit, self.visit = self.visit, lambda _: 0
        state = self._script(test.body, call.state, call.setting).onward or call.state
        self.visit = visit
        return Exit(replace(state, passed=state.passed | bit), replace(state, failed=state.failed | bit))

    def _redirected(self, command: Command, expander: Expander, setting: Setting) -> Setting:
        for redirect in command.redirects:
            target = expander.text(redirect.target)
            if redirect.operator.startswith("<"):
                if redirect.descriptor in ("", "0"):
                    here = redirect.operator == "<<"
                    file = None if here or target == "/dev/null" else target
                    setting = replace(setting, stdin=target if here else None, fed=file is not None, file=file)
                self.fallible |= redirect.operator != "<<" and target != "/dev/null"
            elif not target.startswith("/dev/") and not (redirect.operator == ">&" and target.isdecimal()):
                self.fallible = True
                setting = replace(setting, output=target)
                if not (path := expander.state.located(target)).startswith("/"):
                    self.written.append(path)
        return setting

    def _if(self, node: If, start: ShellState, setting: Setting) -> Exit:
        endings = []
        state: ShellState | None = start
        for condition, body in node.branches:
            asked = self._script(condition, state, replace(setting, tested=True))
            endings.append(self._script(body, asked.ok, setting))
            state = asked.failed
        return _branched(*endings, self._script(node.otherwise, state, setting))

    def _for(self, name: str, fields: Sequence[Field], body: Script, start: ShellState, setting: Setting) -> Exit:
        if any(field.glob or UNKNOWN in field.text for field in fields):
            return self._uncertain(Uncertain((body,), repeats=True), start.assign(name, UNKNOWN), setting)
        ending = Exit(start)
        for field in fields:
            if state := ending.onward:
                ending = self._turn(body, state.assign(name, field.text), setting)
        return ending

    def _turn(self, body: Script, state: ShellState | None, setting: Setting) -> Exit:
        return self._catching("continue", lambda: self._script(body, state, setting))

    def _uncertain(self, node: Uncertain, state: ShellState, setting: Setting) -> Exit:
        if not node.repeats:
            return _branched(Exit(state), *(self._script(arm, state, setting) for arm in node.arms))

        def turn(start: ShellState | None) -> Exit:
            return _branched(Exit(state), self._catching("break", lambda: self._turn(node.arms[0], start, setting)))

        # A silent first turn finds what the loop changes, which is then unknown in every turn.
        visit, self.visit = self.visit, lambda _: 0
        changed = turn(state).onward
        self.visit = visit
        return turn(changed)

    def _simple(self, node: Simple, state: ShellState, setting: Setting, assigned: list[str]) -> Exit:
        env: dict[str, str] = {}
        inner = state
        count = 0
        for word in node.words:
            if not (pair := assignment(word)):
                break
            env[pair[0]] = self._expander(inner, setting, assigned).value(*pair)
            inner = inner.assign(pair[0], env[pair[0]])
            count += 1
        expander = self._expander(state, setting, assigned)
        fields: list[Field] = []
        for word in node.words[count:]:
            if fields and fields[0].text in builtins.DECLARATIONS and (pair := assignment(word)):
                fields.append(Field(f"{pair[0]}={expander.value(*pair)}"))
            else:
                fields += expander.fields(word)
        if not fields:
            return Exit(inner, inner if any(UNKNOWN in value for value in env.values()) else None)
        if "noglob" in state.options:
            fields = [Field(field.text) for field in fields]
        return self._dispatch(Invocation(tuple(fields), env, state, setting))

    def _dispatch(self, call: Invocation) -> Exit:
        state, argv = call.state, call.argv
        if argv[0] in state.functions:
            return self._function(call)
        if argv[0] in _PREFIXES and argv[1:] and not argv[1].startswith("-"):
            ending = self._started(replace(call, fields=call.fields[1:]))
            return self._jump("exit", ending) if argv[0] == "exec" else ending
        return self._started(call)

    def _started(self, call: Invocation) -> Exit:
        state = call.state
        match call.argv:
            case ("true" | ":", *_):
                return Exit(state)
            case ("break" | "continue" as jump, *_):
                return self._jump(jump, Exit(state))
            case ("exit" | "return" as jump, *status):
                self.fallible = True
                fails = bool(status) and status[0].isdecimal() and status[0].strip("0") != ""
                return self._jump(jump, Exit(None if fails else state, None if status == ["0"] else state))
            case ("false", *_):
                self.fallible = True
                return Exit(failed=state)
            case ("eval", *words):
                script = self._parsed(" ".join(words))
                if script is None:
                    return Exit(*[builtins.obscured(state, "computed text was evaluated")] * 2)
                return self._script(script, _exporting(state, call.env), call.setting)
        return self._shell(call) or self._program(call)

    def _program(self, call: Invocation) -> Exit:
        name, state = call.argv[0], call.state
        if bit := self.visit(call):
            return Exit(replace(state, passed=state.passed | bit), replace(state, failed=state.failed | bit))
        plain = [
            UNKNOWN if field.glob and name in ("cd", "pushd", "source", ".") else field.text for field in call.fields
        ]
        state = builtins.after(plain, state) or state
        self.fallible |= name not in _HARMLESS and not (name == "cd" and state.cwd == state.root)
        return Exit(state, state, state if name in _QUESTIONS else None)

    def _jump(self, jump: str, ending: Exit) -> Exit:
        self._left[jump].append(ending)
        return Exit()

    def _parsed(self, text: str) -> Script | None:
        self._spend(STEP + 10 * len(text))
        return None if UNKNOWN in text else self._parse(text)

    def _function(self, call: Invocation) -> Exit:
        outer = call.state
        body = outer.functions[call.argv[0]]
        inner = replace(_exporting(outer, call.env), arguments=call.argv)
        ending = self._catching("return", lambda: self._script(body, inner, call.setting))

        def restored(state: ShellState) -> ShellState:
            kept = {name: variable for name, variable in state.variables.items() if name not in call.env}
            kept |= {name: variable for name, variable in outer.variables.items() if name in call.env}
            return replace(state, arguments=outer.arguments, variables=kept)

        return ending.each(restored)

    def _shell(self, call: Invocation) -> Exit | None:
        """Descend into `bash -c TEXT` or `bash <<EOF`, behind any wrappers."""
        wrappers, argv = layers(call.argv)
        if not argv or program_name(argv[0]) not in SHELLS:
            return None
        inner = _exporting(call.state, call.env).child()
        for wrapper in wrappers:
            inner = _wrapped(inner, wrapper)
        inner, letters, rest = builtins.set_options(argv[1:], inner)
        setting = replace(call.setting, tested=False)
        if "c" in letters and rest:
            text, inner = rest[0], replace(inner, arguments=tuple(rest[1:]) or inner.arguments)
        elif setting.stdin is not None and (not rest or "s" in letters):
            text, setting, inner = (
                setting.stdin,
                replace(setting, stdin=None),
                replace(inner, arguments=("bash", *rest)),
            )
        else:
            return None
        if "noexec" in inner.options:
            return None
        script = self._parsed(text)
        if script is None:
            return self._program(replace(call, fields=(Field(UNKNOWN),)))
        return self._subshell(script, inner, call.state, setting)


class Listing(Walker):
    """A walker that only lists the invocations, and takes none for a check."""

    def __init__(self) -> None:
        super().__init__(self._note)
        self.calls: list[Invocation] = []

    def _note(self, call: Invocation) -> int:
        self.calls.append(call)
        return 0


def _is_waiting_loop(command: Command) -> bool:
    return isinstance(command.body, For | Uncertain) and bool(re.search(r"\bsleep\b", command.text))


def _as_invocation(command: Command, text: str, state: ShellState, setting: Setting) -> Invocation:
    """A `bash -c` that would run `text` as this shell does, with the variables that it reads."""
    variables = ((name, state.variables.get(name)) for name in re.findall(r"\$\{?(\w+)", text))
    env = {name: each.value for name, each in variables if each and each.value is not None and not each.exported}
    options = [word for option in ("errexit", "pipefail") if option in state.options for word in ("-o", option)]
    return Invocation(tuple(map(Field, ("bash", *options, "-c", text))), env, state, setting, stands_for=command)


def _branched(*endings: Exit) -> Exit:
    """One of these ran, and nothing tells which."""
    joined = _joined(*endings)
    return replace(joined, doubt=either(joined.doubt, *(ending.failed for ending in endings if not ending.ok)))


def _exporting(state: ShellState, env: dict[str, str]) -> ShellState:
    for name, value in env.items():
        state = state.assign(name, value, exported=True)
    return state


def _wrapped(state: ShellState, wrapper: Sequence[str]) -> ShellState:
    """A plain `env` becomes variables, which the inner command may override. Any other wrapper stays before it."""
    if program_name(wrapper[0]) == "env" and not any(word.startswith("-") for word in wrapper):
        return _exporting(state, {name: value for name, _, value in (word.partition("=") for word in wrapper[1:])})
    return replace(state, wrappers=(*state.wrappers, *wrapper))


def _known_output(script: Script, state: ShellState) -> str | None:
    match script:
        case (Statement((Pipeline((Command(Simple(words)),)),)),):
            match [part.text if isinstance(part, Text) else UNKNOWN for word in words for part in word]:
                case ["pwd"] | ["pwd", "-P" | "-L"]:
                    return state.cwd
                case ["git", "rev-parse", "--show-toplevel"] if not state.located(".").startswith(("/", UNKNOWN)):
                    return state.root
    return None
