"""The part of a changed `conftest.py` that a verifier may keep: what can only affect the tests that ask for it.

The base's statements always stay. Of the new ones, plain fixtures, helpers, constants and imports are added.
"""

import ast
from collections.abc import Callable, Collection

from borneout.languages.projects.conventions import words
from borneout.languages.projects.trees import TreeDiff, above, join, matches, name_of
from borneout.languages.python.syntax import parse

HOOKS = words("""
    pytest_* pytestmark collect_ignore* load_tests setup setup_* teardown teardown_* setUp* tearDown* __getattr__
    __path__ __test__
""")
PROVIDED_FIXTURES = words("""
    cache capfd capfdbinary caplog capsys capsysbinary capteesys doctest_namespace monkeypatch pytestconfig pytester
    record_property record_testsuite_property record_xml_attribute recwarn request subtests testdir tmp_path
    tmp_path_factory tmpdir tmpdir_factory event_loop event_loop_policy anyio_backend mocker worker_id
""")
PLAIN_DECORATORS = words("""
    contextmanager asynccontextmanager cache lru_cache cached_property dataclass property staticmethod classmethod
    setter abstractmethod
""")
PURE_CALLS = words("""
    Path PurePath resolve absolute joinpath with_name dirname abspath realpath join compile Decimal Fraction date
    datetime timedelta dict list tuple set frozenset range str int float field param getenv getLogger TypeVar
    namedtuple object UUID
""")
Function = ast.FunctionDef | ast.AsyncFunctionDef


def for_verifiers(path: str, change: TreeDiff) -> bytes | None:
    base, result = change.versions(path)
    old, new = parse(base), parse(result)
    if result is None or old is None or new is None:
        return base
    taken = {name for statement in old.tree.body for name in _bound(statement)}
    outer = (parse(change.base.read(join(folder, "conftest.py"))) for folder in above(path))
    fixtures = {name for module in outer if module for node in module.tree.body for name in _offered(node)}
    reserved = taken | fixtures | set(PROVIDED_FIXTURES)
    known = {old.text(statement) for statement in old.tree.body}
    imported = {name for statement in old.tree.body for name in _imports(statement)}
    added = [statement for statement in new.tree.body if new.text(statement) not in known]
    # What a test package defines is a helper like any other. Only what it runs on import could hook the runner.
    if name_of(path) == "__init__.py" and all(_is_plain(each, lambda _: True) for each in added):
        return result
    kept = [
        statement
        for statement in added
        if _is_plain(statement, lambda name: name not in reserved)
        and _binds_afresh(statement, taken, imported)
        and _imports_plain_modules(statement, path, change, reserved, {path})
    ]
    # A longer `from x import a, b` stands in for the base's `from x import a`.
    still_imported = {name for statement in new.tree.body for name in _imports(statement)}
    lasting = [old.text(statement) for statement in old.tree.body if not _imports(statement)]
    remaining = [new.text(each) for each in new.tree.body if new.text(each) in known and not _imports(each)]
    if kept == added and lasting == remaining and imported <= still_imported:
        return result
    if not kept:
        return b"" if base is None and name_of(path) == "__init__.py" else base
    futures = [each for each in kept if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
    head = [] if ast.get_docstring(old.tree) else [new.text(each) for each in futures]
    return b"\n\n".join([*head, base or b"", *(new.text(each) for each in kept if each not in futures)]) + b"\n"


def _last_name(node: ast.expr) -> str:
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _imports(statement: ast.stmt) -> set[tuple[str, str]]:
    """Return each name that it binds, with what it is bound to."""
    match statement:
        case ast.Import(names=names):
            tops = ((alias, alias.name.partition(".")[0]) for alias in names)
            return {(alias.asname, alias.name) if alias.asname else (top, top) for alias, top in tops}
        case ast.ImportFrom(module=module, names=names, level=level):
            return {(alias.asname or alias.name, f"{'.' * level}{module}:{alias.name}") for alias in names}
    return set()


def _bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, Function | ast.ClassDef):
        return {statement.name}
    nodes = list(ast.walk(statement))
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return stored | {name for node in nodes if isinstance(node, ast.stmt) for name, _ in _imports(node)}


def _offered(statement: ast.stmt) -> set[str]:
    """Return the fixtures that a statement defines or may import."""
    if not isinstance(statement, Function):
        return {name for name, _ in _imports(statement)} if isinstance(statement, ast.ImportFrom) else set()
    marks = [mark for mark in statement.decorator_list if _last_name(mark) == "fixture"]
    keywords = [keyword for mark in marks if isinstance(mark, ast.Call) for keyword in mark.keywords]
    names = {str(getattr(keyword.value, "value", "")) for keyword in keywords if keyword.arg == "name"}
    return names or ({statement.name} if marks else set())


def _binds_afresh(statement: ast.stmt, taken: set[str], imported: set[tuple[str, str]]) -> bool:
    again = {name for name, _ in _imports(statement) & imported}
    return taken.isdisjoint(_bound(statement) - again)


def _is_pure(node: ast.AST | None) -> bool:
    nodes = list(ast.walk(node)) if node else []
    calls = (each for each in nodes if isinstance(each, ast.Call))
    return all(_last_name(call) in PURE_CALLS for call in calls) and not any(
        isinstance(each, ast.NamedExpr) for each in nodes
    )


def _is_plain_decorator(mark: ast.expr) -> bool:
    arguments = [*mark.args, *mark.keywords] if isinstance(mark, ast.Call) else []
    for keyword in (each for each in arguments if isinstance(each, ast.keyword)):
        value = keyword.value.value if isinstance(keyword.value, ast.Constant) else None
        if keyword.arg is None or (keyword.arg == "autouse" and value is not False):
            return False
        if keyword.arg == "name" and not isinstance(value, str):
            return False
    return _last_name(mark) in ("fixture", *PLAIN_DECORATORS) and all(map(_is_pure, arguments))


def _is_plain(statement: ast.stmt, is_free: Callable[[str], bool], in_class: bool = False) -> bool:
    """Whether running a statement does no more than bind a name that pytest does not look for."""
    if not in_class and any(name == "*" or matches(name, HOOKS) for name in _bound(statement)):
        return False
    match statement:
        case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(value=ast.Constant()):
            return True
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            plain = all(map(_is_plain_decorator, statement.decorator_list)) and all(map(is_free, _offered(statement)))
            return plain and _is_pure(statement.args) and _is_pure(statement.returns)
        case ast.ClassDef():
            head = [*statement.bases, *statement.keywords]
            plain = all(map(_is_plain_decorator, statement.decorator_list)) and all(map(_is_pure, head))
            return plain and all(_is_plain(inner, is_free, in_class=True) for inner in statement.body)
        case ast.Assign(targets=[ast.Name()]) | ast.AnnAssign(target=ast.Name()):
            return _is_pure(statement)
        case ast.If(test=test, orelse=[]) if _last_name(test) == "TYPE_CHECKING" and not isinstance(test, ast.Call):
            return all(_imports(inner) for inner in statement.body)
    return False


def _imports_plain_modules(
    statement: ast.stmt, path: str, change: TreeDiff, reserved: Collection[str], seen: set[str]
) -> bool:
    """An import runs its module and may bring in its fixtures, so a changed one that knows pytest must be plain too."""
    for module in _imported_files(statement, path, change) - seen:
        seen.add(module)
        source = change.result.read(module) or b""
        if b"pytest" not in source and b"unittest" not in source:
            continue
        old, new = parse(change.base.read(module)), parse(source)
        if old is None or new is None:
            return False
        known = {old.text(each) for each in old.tree.body}
        for added in (each for each in new.tree.body if new.text(each) not in known):
            if not _is_plain(added, lambda name: name not in reserved):
                return False
            if not _imports_plain_modules(added, module, change, reserved, seen):
                return False
    return True


def _imported_files(statement: ast.stmt, path: str, change: TreeDiff) -> set[str]:
    match statement:
        case ast.Import(names=names):
            modules = [alias.name for alias in names]
        case ast.ImportFrom(module=module, names=names):
            modules = [module or "", *(f"{module or ''}.{alias.name}" for alias in names)]
        case _:
            return set()
    roots = [root for folder in above(path) for root in (folder, join(folder, "src"))]
    stems = {join(root, module.replace(".", "/")) for root in roots for module in modules}
    return {f"{stem}{ending}" for stem in stems for ending in (".py", "/__init__.py")} & change.paths
