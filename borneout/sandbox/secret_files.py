"""The checkout's own secret files, such as `.env`, which git does not track."""

import re

from borneout.redaction import secrets_in
from borneout.repository.origin import Origin


def secret_values(origin: Origin) -> set[str]:
    lines: list[str] = []
    for path in origin.ignored_files:
        if re.search(r"(^|/)\.env(\.\w+)*$", path) and (origin.root / path).is_file():
            lines += (origin.root / path).read_text(errors="replace")[:65536].splitlines()
    return {secret for line in lines for secret in secrets_in(line)}
