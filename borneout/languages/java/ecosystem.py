"""Java and Kotlin: the folders under `src/`, the build files of Maven and Gradle, and their `test` goal."""

import re
import shlex
from collections.abc import Iterable, Iterator

from borneout.languages.java import build_files
from borneout.languages.java.runners import BUILD_FILES, SOURCES, Gradle, Maven
from borneout.languages.projects.conventions import words
from borneout.languages.projects.trees import Tree, TreeDiff, above, decode, folder_of, join, name_of
from borneout.languages.protocol import Declared, Definition, Ecosystem, Install, Mixed, Role, ToolVariables

GRADLE_SETTINGS = ("settings.gradle", "settings.gradle.kts")
FETCH_FOR_MAVEN = words("""
    --batch-mode --quiet -Daether.enhancedLocalRepository.trackingFilename=untracked -Dmaven.main.skip=true
    -Dmaven.test.skip=true test
""")
"""Maven fetches what each step needs before it skips the step."""
FETCH_FOR_GRADLE = """allprojects { project -> project.task("fetchDependencies") { doLast {
  project.configurations.findAll { it.canBeResolved && it.name.endsWith("Classpath") }.each { it.resolve() }
} } }"""

_SOURCE_SET = re.compile(r"(?:^|/)src/(main|test|it|testFixtures|[a-z]\w*Test)/")
_MARKS_A_TEST = re.compile(r"@(?:[\w.]*\.)?(?:\w*Test|TestFactory|TestTemplate|Property)\b|\bvoid test\w*\(")
_TOKEN = re.compile(
    r'''//[^\n]*|/\*.*?(?:\*/|\Z)|""".*?(?:"""|\Z)|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|[{}();]''', re.DOTALL
)
_TYPE = re.compile(r"(?<![.:])\b(?:class|interface|enum|record|object)\s+(\w+)")
_METHOD = re.compile(r"(?<![@\w.])(?:`([^`\n]+)`|(\w+))\s*\(")


class Java(Ecosystem):
    suffixes = (".java", ".kt")
    manifests = BUILD_FILES
    locks = words("gradle.lockfile libs.versions.toml")
    harness = words("mvnw gradlew .mvn/* gradle/wrapper/* junit-platform.properties testng.xml")
    lint = words("checkstyle*.xml pmd*.xml spotbugs*.xml detekt.yml")
    runners = (Maven(), Gradle())
    variables = ToolVariables(
        steering=r"JAVA_(TOOL_OPTIONS|OPTS)|(JDK)?_JAVA_OPTIONS|CLASSPATH|(MAVEN|GRADLE|ORG_GRADLE)_\w+",
        offline={"BORNEOUT_OFFLINE": "1"},
    )

    def side(self, path: str, change: TreeDiff) -> Role | Mixed | None:
        source_set = _SOURCE_SET.search(path)
        if source_set and change.origin(path).find(path[: source_set.start()] or ".", BUILD_FILES):
            if source_set[1] == "main":
                return Role.CODE
            holds_tests = any(_MARKS_A_TEST.search(decode(version)) for version in change.versions(path))
            return Role.TESTS if holds_tests and path.endswith(SOURCES) else Role.DATA
        if name_of(path) in (*BUILD_FILES, *GRADLE_SETTINGS) and change.base.has(path):
            old, new = (build_files.test_settings(name_of(path), decode(text)) for text in change.versions(path))
            return Role.CODE if old == new else Role.HARNESS
        return None

    def lend(self, path: str, content: bytes, change: TreeDiff) -> bytes:
        if name_of(path) not in BUILD_FILES:
            return content
        # Latin-1 gives every byte back as it was.
        result = (change.result.read(path) or b"").decode("latin-1")
        return build_files.with_test_dependencies(name_of(path), content.decode("latin-1"), result).encode("latin-1")

    def suite(self, tree: Tree, folder: str) -> tuple[str, ...] | None:
        """A module has no suite of its own, since it builds only beside its siblings."""
        program = _program(tree, folder)
        if program is None or _root(tree, folder) != folder:
            return None
        has_tests = any("src/test/" in path and path.endswith(SOURCES) for path in tree.beneath(folder))
        return (program, "test") if has_tests else None

    def declared(self, tree: Tree, path: str) -> Declared | None:
        return Declared(None, build_files.requirements(name_of(path), tree.text(path)))

    def install(self, tree: Tree, folder: str) -> Install | None:
        root = _root(tree, folder_of(folder) if name_of(folder) == "gradle" else folder)
        program = _program(tree, root)
        if program is None:
            return None
        if "mvn" in program:
            return Install(root, shlex.join((program, *FETCH_FOR_MAVEN)), (join(root, "target"),))
        script = f"echo {shlex.quote(FETCH_FOR_GRADLE)} > /tmp/fetch.gradle && {program} -I /tmp/fetch.gradle"
        script += " --no-daemon --quiet -Dorg.gradle.configuration-cache=false fetchDependencies"
        return Install(root, script, (join(root, ".gradle"),))

    def is_leftover(self, tree: Tree, path: str) -> bool:
        return name_of(path) in ("target", "build", ".gradle") and _program(tree, folder_of(path)) is not None

    def definitions(self, source: bytes) -> Iterable[Definition]:
        return _methods(decode(source))


def _program(tree: Tree, folder: str) -> str | None:
    if tree.has(join(folder, "pom.xml")):
        return "./mvnw" if tree.has(join(folder, "mvnw")) else "mvn"
    if tree.find(folder, (*BUILD_FILES, *GRADLE_SETTINGS)):
        return "./gradlew" if tree.has(join(folder, "gradlew")) else "gradle"
    return None


def _root(tree: Tree, folder: str) -> str:
    """Return the outermost project that lists `folder` among its modules, directly or through another."""
    for outer in above(folder):
        listing = "".join(map(tree.text, tree.find(outer, ("pom.xml", *GRADLE_SETTINGS))))
        if re.search(rf"""(<module>|["':/]){re.escape(name_of(folder))}/?(</module>|["'])""", listing):
            folder = outer
    return folder


def _methods(text: str) -> Iterator[Definition]:
    """Yield each method of each class, with its annotations."""
    blocks: list[tuple[str, str, int]] = []
    """For each open brace: the class or else the method that it begins, and where the declaration starts."""
    start, parentheses = 0, 0
    for token in _TOKEN.finditer(text):
        parentheses = max(0, parentheses + (token[0] == "(") - (token[0] == ")"))
        if parentheses or token[0] not in ("{", "}", ";"):
            continue
        if token[0] == "{":
            head = _TOKEN.sub(lambda part: part[0] if len(part[0]) == 1 else " ", text[start : token.start()])
            owner = _TYPE.search(head)
            method = _METHOD.search(head) if blocks and blocks[-1][0] and not owner else None
            blocks.append((owner[1] if owner else "", method[1] or method[2] if method else "", start))
        elif token[0] == "}" and blocks:
            _, name, begin = blocks.pop()
            if name:
                scopes = tuple(block[0] for block in blocks if block[0])
                yield Definition(name, scopes, text[begin : token.end()].strip())
        start = token.end()
