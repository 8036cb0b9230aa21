"""Where the process starts."""

import gc


def main() -> None:
    # Most of a short command is imports, whose objects all live on: collecting among them only costs time.
    gc.set_threshold(200_000, 10, 10)
    from borneout.cli.main import main as command

    try:
        command()
    finally:
        gc.freeze()
