"""What a project's own tasks run: package scripts, make targets, just recipes, tox environments and shell scripts."""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from borneout.languages.javascript.packages import manager, package_in
from borneout.languages.make import makefiles
from borneout.languages.make.ecosystem import JUSTFILES, MAKEFILES, make_blocks
from borneout.languages.projects.documents import INI, TOML, at, load, string, strings, table
from borneout.languages.projects.trees import Tree, join, per_tree
from borneout.profile.commands import Call
from borneout.shell.kinds import classify
from borneout.shell.wrappers import layers, program_name

PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")

_JUST_RECIPE = re.compile(r"^@?([\w-]+)[^:\n]*:(?!=)(.*)\n((?:[ \t]+.*\n?|\n)*)", re.MULTILINE)
_TOX_SUBSTITUTION = re.compile(r"\{(\w+)(?::([^{}]*))?\}")


def script_of(tree: Tree, call: Call) -> str | None:
    """Return the shell text that a call of one of the project's tasks or shell scripts comes to."""
    argv = layers(call.argv)[1]
    if program_name(argv[0]) == "python" and argv[1:2] == ("-m",) and argv[2:]:
        argv = argv[2:]
    name, operands = program_name(argv[0]), argv[1:]
    if name in PACKAGE_MANAGERS:
        return _package_script(tree, call.folder, name, operands)
    if name in ("make", "gmake"):
        return _make_targets(tree, call.folder, operands)
    if name == "just":
        return _just_recipe(tree, call.folder, operands)
    if name == "tox":
        return _tox_environments(tree, call.folder, operands)
    text = tree.text(path) if (path := file_run_by(tree, call)) else ""
    return text if (path or "").endswith((".sh", ".bash")) or re.match(r"#!.*\b(ba|da)?sh\b", text) else None


def file_run_by(tree: Tree, call: Call) -> str | None:
    paths = (join(call.folder, file) for file in classify(call.argv).files)
    return next(filter(tree.has, paths), None)


def tasks_in(tree: Tree, folder: str) -> Iterator[tuple[str, str, str]]:
    """Give the name, the command and the file of each task that a folder defines."""
    for name in table(package_in(tree, folder), "scripts"):
        yield name, shlex.join([manager(tree, folder), "run", name]), join(folder, "package.json")
    for path in tree.find(folder, MAKEFILES)[:1]:
        for name in (target for block in make_blocks(tree, folder) for target in block.targets):
            yield name, shlex.join(["make", name]), path
    for path in tree.find(folder, JUSTFILES)[:1]:
        yield from ((name, f"just {name}", path) for name in _just_recipes(tree, folder))
    for name in filter(None, _tox_commands(tree, folder)):
        source = min(tree.find(folder, ("tox.*",)), default=join(folder, "pyproject.toml"))
        yield name, shlex.join(["tox", "-e", name]), source


def _package_script(tree: Tree, folder: str, program: str, operands: Sequence[str]) -> str | None:
    """A call with options of the manager's own may run in other packages, so it is not followed."""
    words = [word for word in operands if word not in ("--if-present", "--silent", "-s", "--")]
    says_run = words[:1] in (["run"], ["run-script"])
    name, *arguments = words[says_run:] or [""]
    scripts = table(package_in(tree, folder), "scripts")
    is_builtin = not says_run and (program == "bun" or (program == "npm" and name != "test"))
    has_options = program == "npm" and arguments and "--" not in operands
    if is_builtin or has_options or not string(scripts, name):
        return None
    main = f"{string(scripts, name)} {shlex.join(arguments)}"
    return "\n".join([string(scripts, f"pre{name}"), main, string(scripts, f"post{name}")])


def _make_targets(tree: Tree, folder: str, operands: Sequence[str]) -> str | None:
    blocks = make_blocks(tree, folder)
    rules = [block for block in blocks if block.targets]
    known = {target for rule in rules for target in rule.targets}
    targets = [word for word in operands if not re.fullmatch(r"-[sk]|-j\d*", word)]
    if not targets or not known.issuperset(targets):
        return None
    if len(targets) > 1:
        return "\n".join(shlex.join(["make", target]) for target in targets)
    own = [rule for rule in rules if targets[0] in rule.targets]
    lines = [shlex.join(["make", needed]) for rule in own for needed in rule.prerequisites if needed in known]
    for line in (line for rule in own for line in rule.recipe):
        line = makefiles.expand(blocks, re.sub(r"\$[({]MAKE[)}]", "make", line)).replace("$$", "$")
        if not line.lstrip("@+").startswith("-"):  # make passes over the failure of such a line
            lines.append(f"({line.lstrip('@+')})" if re.search(r"\b(cd|export)\s", line) else line.lstrip("@+"))
    return "\n".join(lines)


@per_tree
def _just_recipes(tree: Tree, folder: str) -> dict[str, str]:
    text = "".join(map(tree.text, tree.find(folder, JUSTFILES)[:1])).replace("\r\n", "\n")
    recipes = {}
    for name, needed, body in _JUST_RECIPE.findall(f"{text}\n"):
        lines = [f"just {other}" for other in re.findall(r"[\w-]+", needed.partition("#")[0])]
        lines += [re.sub(r"\{\{.*?\}\}", "", line).strip().lstrip("@") for line in body.splitlines()]
        recipes[name] = "\n".join(line for line in lines if not line.startswith("-"))
    return recipes


def _just_recipe(tree: Tree, folder: str, operands: Sequence[str]) -> str | None:
    return _just_recipes(tree, folder).get(operands[0]) if operands else None


def _tox_environments(tree: Tree, folder: str, operands: Sequence[str]) -> str | None:
    """An environment with no commands of its own, such as `py312`, has the common ones."""
    commands = _tox_commands(tree, folder)
    named = re.findall(r"(?:^| )-e ?([\w.,-]+)", " ".join(operands))
    names = [name for names in named for name in names.split(",")] or [""]
    return "\n".join(dict.fromkeys(commands.get(name) or commands.get("", "") for name in names)) or None


@per_tree
def _tox_commands(tree: Tree, folder: str) -> dict[str, str]:
    """Return the commands of each environment by its name. The common ones are under the empty name."""
    found = {}
    for section, keys in (load(tree, join(folder, "tox.ini"), INI) or {}).items():
        if section.partition(":")[0] == "testenv":
            lines = re.sub(r"\\\n", " ", string(keys, "commands")).splitlines()
            # A line that starts with a dash may fail, and one that starts with factors is for other environments.
            kept = (line for line in lines if not re.match(r"-|[\w!,{}.-]+:\s", line))
            found[section.partition(":")[2]] = "\n".join(map(_without_substitutions, kept))
    pyproject = table(load(tree, join(folder, "pyproject.toml"), TOML), "tool", "tox")
    config = load(tree, join(folder, "tox.toml"), TOML) or pyproject
    for name, keys in {"": at(config, "env_run_base"), **table(config, "env")}.items():
        if isinstance(commands := at(keys, "commands"), list):
            lines = [_tox_line(command) for command in commands if isinstance(command, list)]
            found[name] = "\n".join(map(_without_substitutions, lines))
    return found


def _tox_line(command: list[Any]) -> str:
    words = ([word] if isinstance(word, str) else strings(word, "default") for word in command)
    return " ".join(word if "{" in word else shlex.quote(word) for group in words for word in group)


def _without_substitutions(line: str) -> str:
    """Fill in what holds outside tox too, and drop each word that needs an environment of tox's own."""

    def value(found: re.Match[str]) -> str:
        known = {"posargs": found[2] or "", "envpython": "python", "toxinidir": ".", "toxroot": "."}
        return known.get(found[1].replace("_", ""), found[0])

    return " ".join(word for word in _TOX_SUBSTITUTION.sub(value, line).split() if "{" not in word)
