"""The ledger of a session that ran elsewhere, perhaps in a checkout at another path."""

import re
from pathlib import Path

from borneout.agents.transcripts import read_transcript
from borneout.context.stored import ForeignTranscript


def foreign_transcript(path: Path, root: str, *, live: bool) -> ForeignTranscript:
    transcript = read_transcript(path, live=live)
    began = transcript.cwd
    if began is None or began == "/" or Path(began).is_relative_to(root) or Path(root).is_relative_to(began):
        return ForeignTranscript(calls=transcript.calls, final=transcript.final_message)
    old_root = re.compile(rf"(?<![\w./-]){re.escape(began)}(?![\w.-])")

    def moved(text: str) -> str:
        return old_root.sub(lambda _: root, text)

    calls = (
        c.model_copy(update={"command": moved(c.command), "cwd": c.cwd and moved(c.cwd)}) for c in transcript.calls
    )
    return ForeignTranscript(calls=tuple(calls), final=moved(transcript.final_message))
