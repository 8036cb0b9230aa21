"""The instructions and skills that a project keeps for its agents. Every agent gets those written for any of them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from borneout.agents.base_files import BaseFiles

SKILL_FOLDERS = (".claude/skills", ".agents/skills", ".codex/skills")
RULES_FOLDER = ".claude/rules"
FILE_CHARACTERS = 48 * 1024
TOTAL_CHARACTERS = 128 * 1024
IMPORT_DEPTH = 5
LISTED = 200
"""At most so many skills, rules and folders with instructions are taken."""

_CODE = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s\\#])+)")
_HEADER = re.compile(r"---\r?\n(.*?)\n---", re.DOTALL)


@dataclass(frozen=True)
class Skill:
    name: str
    folder: str
    description: str


@dataclass(frozen=True)
class ScopedRule:
    """Instructions that hold for some files only."""

    path: str
    header: str
    """YAML whose `paths` names those files."""
    text: str


@dataclass(frozen=True)
class Instructions:
    text: str = ""
    """These hold everywhere. Their imports are included."""
    scoped: tuple[ScopedRule, ...] = ()
    skills: tuple[Skill, ...] = ()
    left_out: tuple[str, ...] = ()

    def with_index(self, skills: tuple[Skill, ...]) -> str:
        """Return the text for an agent that must open scoped rules and `skills` by itself."""
        rules = [f"- {rule.path} ({' '.join(rule.header.split())})" for rule in self.scoped]
        listed = [f"- {skill.folder}/SKILL.md: {skill.description}" for skill in skills]
        sections = {
            "Before you work on the paths that one of these files covers, read it and the files that it names:": rules,
            "The repository has these skills. When one fits the task, read its file and follow it:": listed,
        }
        index = ["\n".join([title, *lines]) for title, lines in sections.items() if lines]
        return "\n\n".join([self.text, *index]).strip()


def instructions_in(base: BaseFiles) -> Instructions:
    left_out: list[str] = []
    everywhere = _instruction_files(base, "")
    scoped = []
    for path in [f"{RULES_FOLDER}/{name}" for name in base.under(RULES_FOLDER) if name.endswith(".md")][:LISTED]:
        if paths := _header_field(base.text(path) or "", "paths"):
            scoped.append(ScopedRule(path, f"paths:{paths}", _Reader(base, left_out).read([path])))
        else:
            everywhere.append(path)
    holders = {posixpath.dirname(path) for path in base.paths if path.endswith(_NESTED)} - {".claude"}
    folders = sorted({folder.removesuffix("/.claude") for folder in holders})
    left_out += sorted({found[0] for path in base.paths if (found := _NESTED_SETUP.match(path))})[:LISTED]
    for folder in folders[:LISTED]:
        files = [path for path in _instruction_files(base, folder) if path in base.paths]
        pattern = folder.replace("'", "''")
        scoped.append(ScopedRule(" and ".join(files), f"paths: ['{pattern}/**']", _Reader(base, left_out).read(files)))
    skills = tuple({skill.name: skill for skill in _skills(base)}.values())
    if max(len(folders), len(skills), len(base.under(RULES_FOLDER))) > LISTED:
        left_out.append(f"the skills, rules or folders' instructions after the first {LISTED}")
    text = _Reader(base, left_out).read(everywhere)
    return Instructions(text, tuple(scoped), skills[:LISTED], tuple(dict.fromkeys(left_out)))


_NESTED = ("/AGENTS.md", "/AGENTS.override.md", "/CLAUDE.md", "/GEMINI.md")
_NESTED_SETUP = re.compile(r".+/\.(claude/rules|(claude|agents|codex)/skills)(?=/)")


def _instruction_files(base: BaseFiles, folder: str) -> list[str]:
    names = ("AGENTS.override", "AGENTS", "CLAUDE", ".claude/CLAUDE", "GEMINI")
    override, agents, *others = (posixpath.join(folder, f"{name}.md") for name in names)
    return [override if override in base.paths else agents, *others]


@dataclass
class _Reader:
    """Joins files and their imports into one text, in which no file comes twice."""

    base: BaseFiles
    left_out: list[str]
    _seen: set[str] = field(default_factory=set)
    _room: int = TOTAL_CHARACTERS

    def read(self, paths: list[str]) -> str:
        return "\n\n".join(section for path in paths for section in self._sections(path, depth=0))

    def _sections(self, path: str, depth: int) -> Iterator[str]:
        text = self.base.text(path)
        if not text or text in self._seen:
            return
        self._seen.add(text)
        kept = text[: min(FILE_CHARACTERS, self._room)]
        self._room -= len(kept)
        if len(kept) < len(text):
            self.left_out.append(f"{path} after its first {len(kept):,} characters")
        if kept:
            yield f"Instructions from the repository, in {path}:\n\n{kept.strip()}"
        for name in _IMPORT.findall(_CODE.sub("", kept)):
            name = name.replace("\\ ", " ").rstrip(".,;:)")
            imported = posixpath.normpath(posixpath.join(posixpath.dirname(self.base.resolved(path)), name))
            if depth < IMPORT_DEPTH and self.base.text(imported) is not None:
                yield from self._sections(imported, depth + 1)
            elif name.startswith(("~/", "./", "../", "/")) or name.endswith(".md"):  # else it may be a person's name
                self.left_out.append(f"the import @{name} in {path}")


def _skills(base: BaseFiles) -> Iterator[Skill]:
    for parent in SKILL_FOLDERS:
        for name in sorted({path.partition("/")[0] for path in base.under(parent)})[: LISTED + 1]:
            if (text := base.text(f"{parent}/{name}/SKILL.md")) is not None:
                description = " ".join(_header_field(text, "description").split()).lstrip(">|- ")
                yield Skill(name, f"{parent}/{name}", description[:1024] or name)


def _header_field(text: str, name: str) -> str:
    """Return a field of the YAML header that begins a Markdown file, as it is written."""
    header = _HEADER.match(text)
    found = header and re.search(rf"^{name}:(.*(?:\n[ \t-].*)*)", header[1], re.MULTILINE)
    return found[1] if found else ""
