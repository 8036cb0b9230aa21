"""Finding the tests that a change adds, without running any."""

from borneout.checks.change import Change
from borneout.languages.registry import language_of


def files_with_new_tests(change: Change) -> list[str]:
    """Return the files of tests that gained one. Where a file's tests cannot be listed, only a new file counts."""
    found = []
    for path in change.split.tests:
        now = change.result_files.read(path)
        before = change.base_files.read(change.renamed.get(path, path))
        language = language_of(path)
        listed = list(language.definitions(now)) if language and now else []
        if language and listed:
            known = {(one.scopes, one.name) for one in language.definitions(before or b"")}
            gained = any((one.scopes, one.name) not in known for one in filter(language.is_run_by_the_suite, listed))
        else:
            gained = now is not None and before is None
        if gained:
            found.append(path)
    return found
