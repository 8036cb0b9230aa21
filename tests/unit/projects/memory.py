"""Trees in memory, and the split between two of them."""

from dataclasses import dataclass

from borneout.languages.projects.sides import Split, split
from borneout.repository.files import Files


class Memory(Files):
    def __init__(self, files):
        present = {path: content for path, content in files.items() if content is not None}
        self.files = {path: text.encode() if isinstance(text, str) else text for path, text in present.items()}
        self.reads, self.scans = [], 0

    @property
    def paths(self):
        self.scans += 1
        return self.files.keys()

    def read(self, path):
        self.reads.append(path)
        return self.files.get(path)

    def edited(self, edits):
        return Memory(self.files | edits)

    def write(self, folder):
        for path, content in self.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)

    def text(self, path):
        return self.files[path].decode() if path in self.files else None


def change(files, edits):
    base = Memory(files)
    result = base.edited(edits)
    return base, result, [path for path in edits if base.files.get(path) != result.files.get(path)]


@dataclass
class Views:
    split: Split
    base_tests: Memory
    result_tests: Memory
    base_harness: Memory


def views(files, edits, scripts=()):
    base, result, changed = change(files, edits)
    found = split(base, result, changed, scripts)
    return Views(
        found, result.edited(found.base_tests), base.edited(found.result_tests), result.edited(found.base_harness)
    )
