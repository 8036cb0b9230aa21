"""borneout's own image, which is built from the installed package.

Its tag is a digest of all that goes into it, so an upgrade is another image. Every command asks for the tag, so what
only a build needs is imported only then.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import distribution
from pathlib import Path

from filelock import FileLock

from borneout.client.settings import Settings

PACKAGE = Path(__file__).parent.parent
DOCKERFILE = PACKAGE / "engine" / "Dockerfile"
EXTRAS_VARIABLE = "BORNEOUT_IMAGE_EXTRAS"


@dataclass(frozen=True)
class Image:
    tag: str
    """It begins with `localhost/`, so that no engine looks for it in a public registry."""
    build: Callable[[str, str], None] = field(compare=False)
    """Takes the engine's program and the tag."""

    def ensure(self, program: str) -> None:
        """Build it, unless the engine has it. Of two commands that need it at once, one waits for the other."""
        from borneout.engine.building import has_image

        if not has_image(program, self.tag):
            with FileLock(Settings.load().cache / "images" / f"{Path(program).name}-{self.tag.rpartition(':')[2]}"):
                if not has_image(program, self.tag):
                    self.build(program, self.tag)


def own_image() -> Image:
    installed = distribution("borneout")
    digest = hashlib.sha256(repr((installed.version, installed.requires, _extras())).encode())
    for file in _package_files():
        digest.update(repr(str(file.relative_to(PACKAGE))).encode() + file.read_bytes())
    return Image(f"localhost/borneout:{installed.version.partition('+')[0]}-{digest.hexdigest()[:12]}", _build)


def write_source(folder: Path) -> None:
    """Lay the installed package out as its repository has it, which is what the Dockerfile expects."""
    import tomlkit

    for file in _package_files():
        copy = folder / file.relative_to(PACKAGE.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    installed = distribution("borneout")
    required = [line.partition("; extra == ") for line in installed.requires or ()]
    project = {
        "name": installed.name,
        "version": installed.version,
        "dependencies": [text for text, _, wanted_by in required if not wanted_by],
        "optional-dependencies": {
            extra: [text for text, _, wanted_by in required if wanted_by == f'"{extra}"']
            for extra in installed.metadata.get_all("Provides-Extra", [])
        },
        "scripts": {script.name: script.value for script in installed.entry_points},
    }
    setuptools = {"packages": {"find": {"include": ["borneout*"]}}, "package-data": {"*": ["*"]}}
    (folder / "pyproject.toml").write_text(tomlkit.dumps({"project": project, "tool": {"setuptools": setuptools}}))


def _build(program: str, tag: str) -> None:
    from borneout.engine.building import build

    options = ["--build-arg", f"EXTRAS={_extras()}"] if _extras() else []
    with tempfile.TemporaryDirectory(prefix="borneout-") as folder:
        write_source(context := Path(folder))
        build(program, tag, context, context / DOCKERFILE.relative_to(PACKAGE.parent), "borneout's image", options)


def _extras() -> str:
    return os.environ.get(EXTRAS_VARIABLE, "")


def _package_files() -> Iterator[Path]:
    for folder, folders, names in os.walk(PACKAGE, followlinks=True):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))
