"""Which image a checkout's commands run in.

Whoever wrote a project's image controls the container, and so sees the keys that go into it. A repository's own word
is therefore not enough: only `borneout image` notes an image for a checkout, and the note is kept outside both.
"""

import hashlib
import os
from functools import partial
from pathlib import Path

from borneout.client.settings import Settings
from borneout.engine.images import Image, own_image


def note_of(root: Path) -> Path:
    """Return the file that holds a checkout's `ProjectImage`, if it has one."""
    return Settings.load().home / "images" / f"{hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:16]}.json"


def image_for(root: Path | None) -> Image:
    return with_own_layer(note_of(root).read_text()) if root and note_of(root).exists() else own_image()


def with_own_layer(note: str) -> Image:
    digest = hashlib.sha256(f"{own_image().tag} {note}".encode()).hexdigest()
    return Image(f"localhost/borneout:project-{digest[:12]}", partial(_add_layer, note))


def _add_layer(note: str, program: str, tag: str) -> None:
    from borneout.engine.project_building import add_layer

    add_layer(note, program, tag)
