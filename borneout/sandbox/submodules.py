"""Showing each tree with its submodules at the commits that it names."""

from dataclasses import replace
from functools import cache, partial

from borneout.repository.repository import Repository
from borneout.repository.submodules import submodule_folder
from borneout.sandbox.extras import Extras


class Submodules:
    def __init__(self, repository: Repository, base_tree: str, *, tainted: bool) -> None:
        """`tainted` says that the agent worked in the checkout itself."""
        self._repository = repository
        self._base_tree = base_tree
        self._folder = cache(partial(submodule_folder, repository, base_tree, tainted=tainted))

    def added_to(self, extras: Extras, tree: str) -> Extras:
        """Return `extras` with the submodules of `tree`. What an install wrote in one stays on top of it."""
        root = self._repository.origin.root
        named = self._repository.files(tree).submodules
        folders = dict(extras.folders)
        for path in self._repository.files(self._base_tree).submodules.keys() - named.keys():
            # A folder that does not exist is not shown. The entry stays, since installs know each by its number.
            folders[root / path] = (self._repository.folder / "submodules" / "removed",)
        for path, commit in named.items():
            if folder := self._folder(path, commit):
                installed = folders.get(root / path, ())[1:]
                folders[root / path] = (folder, *installed)
        return replace(extras, folders=folders)
