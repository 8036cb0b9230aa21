"""Undoing what a change did to one source file, but for the parts that must stay and for its comments.

The two versions are compared node by node. A node that holds nothing that must stay gets its old text. Where this goes
wrong the file no longer loads and its tests fail, so no mistake here can count against a test.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from borneout.languages.grammar import WORD, Import, Source, Token, text
from borneout.languages.projects.splices import Splice, spliced

DEEPEST = 40


@dataclass(frozen=True, eq=False)
class Unit:
    """A node with its marks, which reach from `start` to `core`."""

    node: Node
    marks: tuple[Token, ...]
    name: bytes
    start: int
    core: int
    end: int


def _units(parent: Node, source: Source, after: int = 0) -> Iterator[Unit]:
    """The named children of a node, from the byte `after` on."""
    grammar = source.grammar
    marks: list[Node] = []
    for outer in (child for child in parent.named_children if child.start_byte >= after and not child.is_extra):
        if outer.type in grammar.marks:
            marks.append(outer)
            continue
        start = (marks[0] if marks else outer).start_byte
        core = next((each for each in outer.children if each.type not in grammar.marks and not each.is_extra), outer)
        marks += [each for each in outer.children if each.start_byte < core.start_byte]
        node = outer.child_by_field_name("definition") or outer
        name = next(iter(grammar.names(node)), b"") or grammar.scope(node)
        tokens = tuple(token for mark in marks for token in source.tokens(mark))
        yield Unit(node, tokens, name, start, core.start_byte, outer.end_byte)
        marks = []


def is_function(node: Node, source: Source) -> bool:
    return node.type in source.grammar.functions and node.child_by_field_name("body") is not None


@dataclass
class TakingBack:
    old: Source
    new: Source
    staying: Sequence[int]
    """The sorted places in the new version at which a node starts that must stay."""
    is_missed: Callable[[bytes], bool]
    """Whether a name that the file no longer defines is to come back."""

    def content(self) -> bytes:
        is_rewired = self._is_rewired()
        old, new = (
            [each for each in _units(source.root, source) if is_rewired or not source.grammar.is_wiring(each.node)]
            for source in (self.old, self.new)
        )
        defined = {each.name for each in new}
        old = [each for each in old if is_rewired or not each.name or each.name in defined or self.is_missed(each.name)]
        return spliced(self.new.content, self._among(old, new, self.new.root.end_byte, 0))

    def _is_rewired(self) -> bool:
        """Whether a name that the old code used now comes from somewhere else. Otherwise imports are left alone."""
        before, after = (_imports(source) for source in (self.old, self.new))
        names = {each.name for each in after - before}.intersection(WORD.findall(self.old.content))
        return bool(names) and not names.isdisjoint(self.old.tokens(self.old.root))

    def _among(self, old: list[Unit], new: list[Unit], end: int, depth: int) -> Iterator[Splice]:
        """Take back a list of siblings. `end` is where the old ones go if there is no new one."""
        partners = self._partners(old, new)
        previous = None
        for unit in old:
            if partner := partners.get(unit):
                yield from self._pair(unit, partner, depth)
                previous = partner
            elif self.old.tokens(unit.node):
                lost, gap = self.old.content[unit.start : unit.end], self._gap_before(unit)
                place = previous.end if previous else new[0].start if new else end
                yield place, place, lost + gap if new and not previous else gap + lost
        paired = set(partners.values())
        for unit in new:
            if unit not in paired and not self._stays(unit) and self.new.tokens(unit.node):
                following = unit.node.next_sibling
                yield unit.start, following.end_byte if following and following.type in (",", ";") else unit.end, b""

    def _pair(self, old: Unit, new: Unit, depth: int) -> Iterator[Splice]:
        if old.marks != new.marks:
            yield new.start, new.core, self.old.content[old.start : old.core]
        if not self._stays(new):
            if text(old.node) != text(new.node) and self.old.tokens(old.node) != self.new.tokens(new.node):
                yield new.core, new.end, self.old.content[old.core : old.end]
        elif old.node.type == new.node.type and depth < DEEPEST and not self._is_changed_function(new):
            before, after = list(_units(old.node, self.old, old.core)), list(_units(new.node, self.new, new.core))
            yield from self._among(before, after, new.end, depth + 1)

    def _partners(self, old: list[Unit], new: list[Unit]) -> dict[Unit, Unit]:
        """Pair siblings by their text, their code, their name and lastly, if they have none, their kind."""
        partners: dict[Unit, Unit] = {}
        for key in (lambda unit, _: text(unit.node), _name_and_code, lambda unit, _: unit.name or unit.node.type):
            taken = set(partners.values())
            free: dict[object, deque[Unit]] = defaultdict(deque)
            for unit in (each for each in new if each not in taken):
                free[key(unit, self.new)].append(unit)
            for unit in (each for each in old if each not in partners):
                if alike := free[key(unit, self.old)]:
                    partners[unit] = alike.popleft()
        return partners

    def _stays(self, unit: Unit) -> bool:
        return bisect_left(self.staying, unit.start) < bisect_left(self.staying, unit.end)

    def _is_changed_function(self, unit: Unit) -> bool:
        first = self.staying[bisect_left(self.staying, unit.start)]
        return is_function(unit.node, self.new) and first == unit.node.start_byte

    def _gap_before(self, unit: Unit) -> bytes:
        """What sets an old node apart from its siblings."""
        if any(each and each.type == "," for each in (unit.node.prev_sibling, unit.node.next_sibling)):
            return b", "
        line = self.old.content[self.old.content.rfind(b"\n", 0, unit.start) + 1 : unit.start]
        return b"\n" + line[: len(line) - len(line.lstrip())]


def _imports(source: Source) -> set[Import]:
    wiring = filter(source.grammar.is_wiring, source.root.named_children)
    return {token for node in wiring for token in source.tokens(node) if isinstance(token, Import)}


def _name_and_code(unit: Unit, source: Source) -> object:
    return unit.name, *source.tokens(unit.node, without=lambda node: is_function(node, source))
