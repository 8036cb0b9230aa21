"""The only form of a command, log, diff or message that may reach a prompt, the history or a report.

Redaction needs no parse, so it is as safe on a broken or huge command as on a good one, and its time is linear.
"""

import re
import shlex
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, MutableSet, Sequence

from borneout.acceptance.records.ledger import Check
from borneout.display import CONTROL_CHARACTER, printable
from borneout.shell.heredocs import lift
from borneout.shell.literals import code_of
from borneout.shell.secrets import SHELL_WORD, Span, is_secret_name, secret_spans, token_spans

MASK = "***"
MIN_SECRET = 6
"""A shorter value would be masked wherever a log happens to hold it."""
MAX_SECRETS = 200
MAX_SHELLS = 3
FEW_SECRETS = 64
"""Up to this many, searching for each in turn is quicker than looking up each place of a text."""

PLAIN_VARIABLES = re.compile(
    r"CI|TZ|LANG|LC_[A-Z]+|TERM|HOME|PATH|TMPDIR|DEBUG|VIRTUAL_ENV|(NO|FORCE)_COLOR|MPLBACKEND|DJANGO_SETTINGS_MODULE"
    r"|PYTHON(PATH|WARNINGS|HASHSEED|UNBUFFERED|DONTWRITEBYTECODE|UTF8)|PYTEST_(ADDOPTS|DISABLE_PLUGIN_AUTOLOAD)"
    r"|NODE_(ENV|OPTIONS|PATH)|(RAILS|RACK|MIX|APP)_ENV|GO(CACHE|FLAGS|OS|ARCH|PATH|MODCACHE|TOOLCHAIN|WORK|MAXPROCS)"
    r"|CGO_ENABLED|RUST(FLAGS|_BACKTRACE|_LOG)|CARGO_TARGET_DIR|JAVA_HOME|UV_CACHE_DIR"
)

_RANDOM_WORD = re.compile(r"(?=\D*+\d)(?=[^A-Za-z]*+[A-Za-z])[^\s()\[\]{}]{8,}+")
_UNPRINTABLE = re.compile(
    r"\x1b\[[0-?]*+[ -/]*+[@-~]|\x1b[\]P_^][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\x1b[ -/]*+[0-~]"
    rf"|{CONTROL_CHARACTER.pattern}"
)
_COLOUR = re.compile(r"\x1b\[[\d;:]*+m(?:\x1b\[K)?|\x1b\(B|\r(?=\n)")
"""Colour codes, and the carriage return that ends a line."""
_ASSIGNED = re.compile(r"""(?:(?<![^\s;&|(`'"{])|(?<=--env=))(?<!\w\()(?<!, )([A-Za-z_]\w*+)\+?=(?!=)""")
_VALUE = re.compile(rf"""\([^()]*+\)|{SHELL_WORD}(?:["'][^\s;&|]++)?|["'][\s\S]*+""")
_TO_QUOTE = {quote: re.compile(rf"(?>\\.|[^{quote}\\\n])*+") for quote in "'\""}
_SHELL_OPTION = re.compile(r"(?:sh[ \t][^\n]{0,20}c|eval)[ \t]+.\Z")
_INNER_SHELL = re.compile(rf"""(\b(?:[a-z]{{0,2}}sh[ \t][^\n'"]{{0,30}}?c|eval)[ \t]++)(?=["'])({SHELL_WORD})""")
_SIMPLY_QUOTED = re.compile(r"""'[^']*+'|"[^"\\]*+\"""")
_QUOTING = re.compile(r"""\$?'([^']*+)'|"((?>[^"\\]|\\.)*+)"|\\(.)""", re.DOTALL)
_ECHOED = re.compile(rf"(?<![\w-])(?:echo|printf|yes)[ \t]++((?>{SHELL_WORD}[ \t]*+)++)(\|(?!\|))?")
_HERE_STRING = re.compile(rf"<<<[ \t]*+({SHELL_WORD})")
_TAKES_PASSWORD = re.compile(r"(?i)passw|\bsudo\b|\blogin\b|token|secret|\bgpg\b")


class KnownSecrets(MutableSet[str]):
    """A set of secret values that are found in a text in a time that does not grow with their number.

    `known |= more` costs only as much as `more`. One thread may add values while others redact.
    """

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values: set[str] = set()
        self._lengths: dict[str, frozenset[int]] = {}
        """For the first `MIN_SECRET` characters of each value, the lengths of the values that start so."""
        self._short: frozenset[str] = frozenset()
        for value in values:
            self.add(value)

    def add(self, value: str) -> None:
        value = _UNPRINTABLE.sub("", value)
        self._values.add(value)
        if len(value) < MIN_SECRET:
            self._short |= {value}
        else:
            start = value[:MIN_SECRET]
            self._lengths[start] = self._lengths.get(start, frozenset()) | {len(value)}

    def discard(self, value: str) -> None:
        self._values.discard(value)
        self._short -= {value}

    def union(self, values: Iterable[str]) -> "KnownSecrets":
        return KnownSecrets((*self, *values))

    def __or__(self, values: Iterable[str]) -> "KnownSecrets":  # type: ignore[override]
        return self.union(values)

    def __contains__(self, value: object) -> bool:
        return value in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(tuple(self._values))

    def __len__(self) -> int:
        return len(self._values)

    def spans(self, text: str) -> Iterator[Span]:
        yield from _literal_spans(text, self._short)
        for at in range(len(text)):
            for length in self._lengths.get(text[at : at + MIN_SECRET], ()):
                if text[at : at + length] in self._values:
                    yield at, at + length


def redact(text: str, known: Collection[str] = (), *, command: bool = False) -> str:
    """Mask secrets and each literal in `known`, drop colour codes, and spell out control and direction characters.

    Newlines and tabs stay. Where `known` may be large, pass it as `KnownSecrets`.
    A `command` also loses variables' values outside an allow-list, here-documents and what it echoes into a pipe.
    """
    return _redacted(_COLOUR.sub("", text), [known], command=command)


def redact_source(text: str, known: Collection[str] = ()) -> str:
    """Redact a diff or a file for a reader who judges it, and so must see all that is no secret.

    Only the literals in `known` and the shapes of real tokens are masked. `auth: optional` stays as it is.
    """
    text = text.replace("\r\n", "\n")
    return _masked(text, lambda plain: [*token_spans(plain), *_known_spans(plain, [known])], CONTROL_CHARACTER)


def random_words(typed: Iterable[str]) -> set[str]:
    """Of the values that an agent's commands gave to secret names, pick those that `redact_source` may know.

    The others are words or code, which the agent could else hide from a reviewer by typing them so.
    """
    return set(filter(_RANDOM_WORD.fullmatch, typed))


def redact_name(name: str, known: Collection[str] = ()) -> str:
    """Redact the name of a file or a test. Its colour codes, newlines and tabs are spelt out too, and none is lost."""
    return _redacted(name, [known]).replace("\n", r"\u000a").replace("\t", r"\u0009")


def secrets_in(command: str) -> set[str]:
    """The secret values that a command carries, to be passed as `known` when its output is redacted."""
    command = _UNPRINTABLE.sub("", command)
    texts = [command, *(_unquoted(found[2]) for found in _INNER_SHELL.finditer(command))]
    values = dict.fromkeys(value for text in texts for spelt in _carried(text) for value in _forms(spelt))
    return set([value for value in values if len(value) >= MIN_SECRET and not value.startswith("$")][:MAX_SECRETS])


def show_check(check: Check, known: Collection[str] = ()) -> str:
    """One redacted line, such as `cd tests && API_TOKEN=*** pytest -q`."""
    variables = check.variables
    own = {value for name, value in variables.items() if is_secret_name(name) and len(value) >= MIN_SECRET}
    literals = [known, own]
    if "VIRTUAL_ENV" in check.exported:
        variables.pop("PATH", None)
    words = ["cd", _quoted(check.cwd, literals), "&&"] if check.cwd != "." else []
    words += [f"{name}={_quoted(value, literals)}" for name, value in variables.items()]
    words += [check.globs.get(at) or _quoted(word, literals) for at, word in enumerate(check.argv)]
    line = _redacted(" ".join(words), literals, command=True)
    return re.sub(r"[\n\t]", " ", line) + (f" <<< {MASK}" if check.stdin is not None else "")


def outline(program: str, known: Collection[str] = ()) -> str:
    """An inline program without its comments, and with its string literals masked."""
    return redact(code_of(program, f'"{MASK}"'), known)


def _redacted(text: str, known: Sequence[Collection[str]], *, command: bool = False) -> str:
    if command:
        return _redacted_command(text, [*known, secrets_in(text)], MAX_SHELLS)
    return _masked(text, lambda plain: [*secret_spans(plain), *_known_spans(plain, known)])


def _quoted(word: str, known: Sequence[Collection[str]]) -> str:
    """Redacted before it is quoted, since quoting changes how a secret is spelt."""
    return shlex.quote(_redacted(word, known)).replace(f"'{MASK}'", MASK)


def _redacted_command(command: str, known: Sequence[Collection[str]], shells: int) -> str:
    def inner(found: re.Match[str]) -> str:
        """Quotes within quotes hide where a value ends, so such a `bash -c` text is redacted unquoted."""
        if _SIMPLY_QUOTED.fullmatch(found[2]):
            return found[0]
        return found[1] + (shlex.quote(_redacted_command(_unquoted(found[2]), known, shells - 1)) if shells else MASK)

    def spans(plain: str) -> list[Span]:
        return [*secret_spans(plain, command=True), *_private_spans(plain), *_known_spans(plain, known)]

    return _masked(_INNER_SHELL.sub(inner, command), spans)


def _carried(command: str) -> Iterator[str]:
    spans = [*secret_spans(command, command=True)]
    spans += [span for span in _fed_spans(command) if _TAKES_PASSWORD.search(command, span[1], span[1] + 120)]
    values = [command[start:end] for start, end in spans]
    yield from values
    # In `T=value; API_TOKEN=$T`, the secret is T's.
    if names := {name for value in values for name in re.findall(r"\$\{?(\w+)", value)}:
        yield from (command[start:end] for name, (start, end) in _assignments(command) if name in names)


def _unquoted(word: str) -> str:
    def plain(found: re.Match[str]) -> str:
        single, double, escaped = found.groups("")
        return single + re.sub(r'\\([$`"\\])', r"\1", double) + escaped

    return _QUOTING.sub(plain, word)


def _forms(spelt: str) -> Iterator[str]:
    """A value as the program receives it, and the password alone out of `user:password`."""
    value = _unquoted(spelt)
    yield value.strip()
    if re.fullmatch(r"[\w.@-]++:[^/].*", value):
        yield value.partition(":")[2]


def _private_spans(command: str) -> Iterator[Span]:
    yield from (document.span for document in lift(command).documents)
    yield from _inner_documents(command)
    yield from _fed_spans(command)
    yield from (span for _, span in _assignments(command))


def _assignments(command: str) -> Iterator[tuple[str, Span]]:
    done = 0
    for found in _ASSIGNED.finditer(command):
        if found.start() < done or PLAIN_VARIABLES.fullmatch(found[1]):
            continue
        before = command[max(0, found.start() - 40) : found.start()]
        # In `env "A=two words"` the value runs to the quote. In `bash -c "A=1 pytest"` it does not.
        whole = before[-1:] in _TO_QUOTE and not _SHELL_OPTION.search(before)
        if value := (_TO_QUOTE[before[-1]] if whole else _VALUE).match(command, found.end()):
            done = value.end()
            yield found[1], value.span()


def _inner_documents(command: str) -> Iterator[Span]:
    """A here-document inside `bash -c '…'` is only quoted text to the outer shell."""
    done = 0
    for found in re.finditer(r"""(?<!<)<<-?[ \t]*+[\\'"]*+([A-Za-z_]\w*+)[^\n]*+\n""", command):
        if found.start() >= done:
            end = re.compile(rf"""\n\t*+{found[1]}(?![^\n'"])""").search(command, found.end() - 1)
            done = end.start() if end else len(command)
            yield found.end(), done


def _fed_spans(command: str) -> Iterator[Span]:
    for found in _ECHOED.finditer(command):
        if found[2]:
            yield found.start(1), found.start(1) + len(found[1].rstrip())
    yield from (found.span(1) for found in _HERE_STRING.finditer(command))


def _known_spans(text: str, known: Sequence[Collection[str]]) -> Iterator[Span]:
    for values in known:
        if isinstance(values, KnownSecrets) and len(values) > FEW_SECRETS:
            yield from values.spans(text)
        else:
            yield from _literal_spans(text, values)


def _literal_spans(text: str, literals: Collection[str]) -> Iterator[Span]:
    for literal in {_UNPRINTABLE.sub("", literal) for literal in literals} - {""}:
        at = text.find(literal)
        while at >= 0:
            yield at, at + len(literal)
            at = text.find(literal, at + len(literal))


def _masked(text: str, secrets_of: Callable[[str], Iterable[Span]], unprintable: re.Pattern[str] = _UNPRINTABLE) -> str:
    """Mask the secrets, and spell out the control characters that lie outside them.

    The secrets are looked for without those characters, since one in the middle of a secret would hide it.
    """
    plain = unprintable.sub("", text)
    places: list[int] = []
    controls: list[str] = []
    removed = 0
    for found in unprintable.finditer(text):
        places.append(found.start() - removed)
        # A title or a link inside an escape sequence was not searched for secrets.
        controls.append(printable(found[0][:2] + MASK if found[0][1:2] in ("]", "P", "_", "^") else found[0]))
        removed += len(found[0])

    def spelt(start: int, end: int) -> str:
        pieces = []
        for index in range(bisect_left(places, start), bisect_right(places, end)):
            pieces += [plain[start : places[index]], controls[index]]
            start = places[index]
        return "".join(pieces) + plain[start:end]

    pieces: list[str] = []
    at = 0
    for start, end in sorted(secrets_of(plain)):
        if start >= end:
            continue
        if start > at or not pieces:
            pieces += [spelt(at, start), MASK]
        at = max(at, end)
    return "".join(pieces) + spelt(at, len(plain))
