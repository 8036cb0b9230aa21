"""Text to syntax, by tree-sitter-bash.

Its tokens and compound commands are trusted; its grouping of lists, pipelines and redirections is not (it reads
`a && b 2>&1 | c` as `(a && b) | c`). Those are flattened, and bash's precedence is applied again.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from borneout.shell.heredocs import DOCUMENT, STRING, Document, lift
from borneout.shell.quoting import ansi_c, document_word, double_quoted, unquoted
from borneout.shell.syntax import (
    MAX_BYTES,
    MAX_DEPTH,
    Body,
    Command,
    Computed,
    For,
    Function,
    Group,
    If,
    Parameter,
    Pipeline,
    Question,
    Redirect,
    Script,
    Simple,
    Statement,
    Text,
    TooDeep,
    Uncertain,
    Unreadable,
    Word,
)

INVALID = "The command is not valid shell, or uses syntax that the parser does not know."
MAX_REPAIRS = 8
MAX_PIPES = 500
"""tree-sitter-bash takes quadratic time over a pipeline's stages."""

_SIMPLE = {"command", "declaration_command", "unset_command", "variable_assignments"}
_FLAT = {"list", "pipeline", "redirected_statement", "negated_command", "do_group", "else_clause", *_SIMPLE}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_QUOTES_AND_EXPANSIONS = _SUBSTITUTIONS | {
    *("raw_string", "ansi_c_string", "string", "simple_expansion", "expansion", "arithmetic_expansion", "array")
}
_COMPOUND = {"subshell", "compound_statement", "function_definition", "test_command"} | {
    f"{keyword}_statement" for keyword in ("if", "for", "c_style_for", "while", "case")
}
_OPERATORS = {";", "&", "&&", "||", "|", "|&", "!"}
_TIME = re.compile(rb"time[ \t]+(?:-p[ \t]+)?(?=[^\s;&|)-])")
_KEYWORDS = {"do", "done", "else", ";;", ";&", ";;&"}
_PARAMETER = re.compile(r"\$(\w+|[@*])|\$\{(\w+|[@*])(?:(:?[-+]|%%?|##?)(.*))?\}", re.DOTALL | re.ASCII)
_ASSIGNED = re.compile(r"\b([A-Za-z_]\w*+)\s*+(?:[-+*/%:]?=(?!=)|\+\+|--)|(?:\+\+|--)([A-Za-z_]\w*)")


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def parse(command: str) -> Script:
    """Raises `Unreadable`."""
    if len(command) > MAX_BYTES or len(command.encode(errors="replace")) > MAX_BYTES:
        raise Unreadable(f"The command is longer than {MAX_BYTES // 1024} KiB.")
    if re.search(f"[\0\ud800-\udfff{DOCUMENT}{STRING}]", command):
        raise Unreadable("The command holds characters that are not text.")
    lifted = lift(command)
    if lifted.depth > MAX_DEPTH:
        raise TooDeep
    if len(re.findall(r"(?<![|\\])\|(?!\|)", lifted.text)) > MAX_PIPES:
        raise Unreadable(f"The command holds more than {MAX_PIPES} pipes.")
    source, root = _repaired(lifted.text.encode() + b"\n")
    try:
        return _Builder(source, lifted.documents).script(root.children)
    except (LookupError, ValueError) as error:
        # The grammar accepts some invalid text with a node that lacks one of its parts.
        raise Unreadable(INVALID) from error


def _tree(source: bytes) -> Node:
    """Recovering from errors can reread the text once per token, so the parser gets a limited number of reads."""
    reads = 1000 + len(source) // 4

    def read(offset: int, _: object) -> bytes:
        nonlocal reads
        reads -= 1
        return source[offset : offset + 256] if reads > 0 else b""

    root = Parser(_bash()).parse(read).root_node
    if reads <= 0:
        raise Unreadable(INVALID)
    return root


def _repaired(source: bytes) -> tuple[bytes, Node]:
    for _ in range(MAX_REPAIRS):
        root = _tree(source)
        repairs = sorted(set(_repairs(root, source)))
        if not repairs:
            if root.has_error:
                break
            return source, root
        pieces, at = [], 0
        for start, end, text in repairs:
            pieces += [source[at:start], text]
            at = end
        source = b"".join(pieces) + source[at:]
    raise Unreadable(INVALID)


def _repairs(root: Node, source: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The grammar can swallow the next line as arguments, takes `time` for a program, and any `==` for an operator."""
    for node in _descendants(root):
        if node.type in _SIMPLE or node.type in ("file_redirect", "redirected_statement"):
            for left, right in pairwise(node.children):
                if b"\n" in source[left.end_byte : right.start_byte + 1]:
                    yield left.end_byte, left.end_byte, b";"
        if node.type in ("command", "ERROR"):
            for child in node.children:
                if child.type in ("==", "=~"):
                    yield child.start_byte, child.end_byte, f"'{child.type}'".encode()
        if node.type == "command" and (timed := _TIME.match(source, node.start_byte)):
            yield timed.start(), timed.end(), b""


def _descendants(root: Node, *, stop_at: Iterable[str] = ()) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if node.type not in stop_at:
            pending += reversed(node.children)


def _flattened(nodes: Sequence[Node]) -> Iterator[Node]:
    pending = list(reversed(nodes))
    while pending:
        node = pending.pop()
        if node.type in _FLAT:
            pending += reversed(node.children)
        elif node.type != "comment" and node.type not in _KEYWORDS:
            yield node


class _Builder:
    def __init__(self, source: bytes, documents: Sequence[Document]) -> None:
        self.source = source
        self.documents = documents
        self.depth = 0

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode()

    def script(self, nodes: Sequence[Node]) -> Script:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise TooDeep
        statements: list[Statement] = []
        pipelines: list[Pipeline] = []
        commands: list[Command] = []
        after, negated = "", False
        for tokens, operator in self._split(nodes):
            if tokens:
                commands.append(self._command(tokens))
            if operator == "!":
                negated = not negated
            elif commands and operator not in ("|", "|&"):
                pipelines.append(Pipeline(tuple(commands), negated, after))
                commands, after, negated = [], operator, False
                if operator in (";", "&"):
                    statements.append(Statement(tuple(pipelines), background=operator == "&"))
                    pipelines, after = [], ""
        self.depth -= 1
        return tuple(statements)

    def _split(self, nodes: Sequence[Node]) -> Iterator[tuple[list[Node], str]]:
        """Each command's tokens, with the operator that ends it. A newline is `;`."""
        tokens: list[Node] = []
        for node in _flattened(nodes):
            if tokens and b"\n" in self.source[tokens[-1].end_byte : node.start_byte + 1]:
                yield tokens, ";"
                tokens = []
            if tokens and self.source[tokens[-1].end_byte : node.start_byte].strip(b" \t"):
                raise Unreadable(INVALID)  # the grammar skipped some text
            if node.type in _OPERATORS:
                yield tokens, node.type
                tokens = []
            else:
                tokens.append(node)
        yield tokens, ";"

    def _command(self, tokens: Sequence[Node]) -> Command:
        words: list[Node] = []
        redirects = []
        for token in tokens:
            if token.type == "file_redirect":
                # Arguments after a redirection are parsed as more of its targets.
                targets = self._adjacent(token.children_by_field_name("destination"))
                closes = any(child.type in (">&-", "<&-") for child in token.children)
                if targets and not closes:
                    redirects.append(self._redirect(token, self._word(targets.pop(0))))
                words += [node for target in targets for node in target]
            else:
                words.append(token)
        if any(node.type in _COMPOUND for node in words):
            if len(words) > 1:
                raise Unreadable(INVALID)
            return Command(self._compound(words[0]), tuple(redirects), self._spelling(tokens))
        return Command(Simple(self._words(words)), tuple(redirects), self._spelling(tokens))

    def _spelling(self, tokens: Sequence[Node]) -> str:
        """The text of a command, with each here-document that expands nothing as a here-string."""

        def here_string(found: re.Match[str]) -> str:
            document = self.documents[int(found[1])]
            is_literal = document.body and (document.quoted or not re.search(r"[$`\\]", document.body))
            return "<<" + shlex.quote(document.body[:-1]) if is_literal else DOCUMENT

        text = self.source[tokens[0].start_byte : tokens[-1].end_byte].decode().replace(STRING, "<<")
        text = re.sub(rf"{DOCUMENT}(\d+)", here_string, text)
        return "" if DOCUMENT in text else text

    def _redirect(self, node: Node, target: Word) -> Redirect:
        operator = next(child.type for child in node.children if not child.is_named)
        number = node.child_by_field_name("descriptor")
        descriptor = self.text(number) if number else ""
        if number and not (descriptor.isdecimal() and self.source[number.start_byte - 1] != ord("$")):
            raise Unreadable(INVALID)  # the grammar took the end of a word for a descriptor
        match target:
            case (Text(text, False),) if text.startswith(DOCUMENT):
                document = self.documents[int(text[1:])]
                body = (Text(document.body, True),) if document.quoted else document_word(document.body)
                return Redirect("<<", body, descriptor)
            case (Text(text, False), *rest) if text.startswith(STRING):
                return Redirect("<<", (Text(text[1:], False), *rest, Text("\n", True)), descriptor)
        return Redirect(operator, target, descriptor)

    def _compound(self, node: Node) -> Body:
        children = node.children
        body = node.children_by_field_name("body")
        match node.type:
            case "subshell" | "compound_statement" if children[0].type != "((":
                return Group(self.script(children[1:-1]), subshell=node.type == "subshell")
            case "function_definition":
                return Function(self.text(node.children_by_field_name("name")[0]), self.script(body))
            case "if_statement":
                return self._if(node)
            case "for_statement":
                listed = any(child.type == "in" for child in children)
                values = self._words(node.children_by_field_name("value")) if listed else ((Parameter("@", True),),)
                values = values if children[0].type == "for" else ((Computed(),),)
                return For(self.text(node.children_by_field_name("variable")[0]), values, self.script(body))
            case "c_style_for_statement":
                header = self.source[node.start_byte : body[0].start_byte].decode()
                counts = Statement((Pipeline((Command(Question((Computed(assigns=_assigned(header)),))),)),))
                return Uncertain(((counts, *self.script(body)),), repeats=True)
            case "while_statement":
                condition = self.script(node.children_by_field_name("condition"))
                return Uncertain((condition + self.script(body),), repeats=True)
            case "case_statement":
                items = [item.children for item in children if item.type == "case_item"]
                return Uncertain(tuple(self.script(_after(")", item)) for item in items), repeats=False)
        return Question(self._computed(node))

    def _if(self, node: Node) -> If:
        own = [child for child in node.children[:-1] if child.type not in ("elif_clause", "else_clause")]
        branches = []
        for clause in (own, *(child.children for child in node.children if child.type == "elif_clause")):
            body = _after("then", clause)
            branches.append((self.script(clause[1 : -len(body) - 1]), self.script(body)))
        return If(tuple(branches), self.script([child for child in node.children if child.type == "else_clause"]))

    def _adjacent(self, nodes: Sequence[Node]) -> list[list[Node]]:
        """Tokens that touch are one word, though the grammar may split them."""
        groups: list[list[Node]] = []
        for node in nodes:
            if groups and groups[-1][-1].end_byte == node.start_byte:
                groups[-1].append(node)
            else:
                groups.append([node])
        return groups

    def _words(self, nodes: Sequence[Node]) -> tuple[Word, ...]:
        return tuple(self._word(group) for group in self._adjacent(nodes))

    def _word(self, nodes: Sequence[Node]) -> Word:
        return self._spliced(nodes, nodes[0].start_byte, nodes[-1].end_byte, quoted=False)

    def _spliced(self, nodes: Sequence[Node], start: int, end: int, *, quoted: bool) -> Word:
        """Quotes and expansions come from the tree, and the plain text between them from the source."""
        plain = double_quoted if quoted else unquoted
        parts: Word = (Text("", True),) if quoted else ()
        pieces = [parts]
        for node in _quotes_and_expansions(nodes):
            # Within quotes the grammar gives an expansion the blanks before it.
            raw = self.source[node.start_byte : node.end_byte]
            pieces.append(plain(self.source[start : node.end_byte - len(raw.lstrip())].decode()))
            pieces.append(self._part(node, raw.lstrip().decode(), quoted))
            start = node.end_byte
        pieces.append(plain(self.source[start:end].decode()))
        return tuple(part for piece in pieces for part in piece)

    def _part(self, node: Node, text: str, quoted: bool) -> Word:
        match node.type:
            case "raw_string":
                return (Text(text[1:-1], True),)
            case "ansi_c_string":
                return ansi_c(text[2:-1])
            case "string":
                return self._spliced(
                    node.children, node.end_byte - len(text.encode()) + 1, node.end_byte - 1, quoted=True
                )
            case "command_substitution" if text.startswith("`") and "\\" in text:
                return (Computed(quoted),)  # backticks unescape their text once more than the grammar knows
            case "command_substitution":
                return (Computed(quoted, self.script(node.children[1:-1])),)
            case "simple_expansion" | "expansion" if found := _PARAMETER.fullmatch(text):
                operand = found[4] or ""
                if not re.search(r"""['"\\`]|\$[({]""", operand):
                    return (Parameter(found[1] or found[2], quoted, found[3] or "", document_word(operand)),)
        return self._computed(node)

    def _computed(self, node: Node) -> Word:
        inner = [found for found in _descendants(node, stop_at=_SUBSTITUTIONS) if found.type in _SUBSTITUTIONS]
        assigns = () if node.type in ("test_command", "array", *_SUBSTITUTIONS) else _assigned(self.text(node))
        return (Computed(assigns=assigns), *(Computed(script=self.script(found.children[1:-1])) for found in inner))


def _quotes_and_expansions(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        for found in _descendants(node, stop_at=_QUOTES_AND_EXPANSIONS):
            if found.type in _QUOTES_AND_EXPANSIONS:
                yield found


def _assigned(arithmetic: str) -> tuple[str, ...]:
    return tuple(before or after for before, after in _ASSIGNED.findall(arithmetic))


def _after(keyword: str, nodes: Sequence[Node]) -> Sequence[Node]:
    return nodes[[node.type for node in nodes].index(keyword) + 1 :]
