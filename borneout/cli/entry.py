"""Where the process starts."""

import gc
import sys


def main() -> None:
    tune()
    from borneout.cli.main import main as command

    try:
        command()
    finally:
        gc.freeze()


def tune() -> None:
    # Most of a short command is imports, whose objects all live on: collecting among them only costs time.
    # With a higher threshold, a long turn's old requests pile up.
    gc.set_threshold(30_000, 10, 10)
    sys.modules["httpx._main"] = None  # type: ignore[assignment]  # httpx's own optional command line is slow to load
