"""Stops a build whose source lacks its symbolic links. All else about the build is in pyproject.toml."""

from pathlib import Path

from setuptools import setup

LINKS = ("borneout/activities", "borneout/worker", "borneout/workflows")

broken = [link for link in LINKS if not Path(link, "__init__.py").is_file()]
if broken:
    raise SystemExit(
        f"borneout cannot be built from this source, since the wheel would lack {', '.join(broken)}. "
        "Each should be a symbolic link to the top-level folder of its name. "
        "Clone again with `git clone -c core.symlinks=true`, or unpack the archive with a tool that keeps links."
    )
setup()
