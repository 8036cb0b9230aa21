"""What takes the place of a detached command: `borneout wait`, which succeeds only if it has seen the work end.

The exit status of `wait` itself cannot tell a run that ended in an error from a command that did.
"""

import sys

from borneout.cli.entry import tune

SIGNALLED = 128

if __name__ == "__main__":
    tune()
    from borneout.cli.inspection import wait

    status = wait.main(["--", *sys.argv[1:]], standalone_mode=False)
    sys.exit(status if status >= SIGNALLED else 0)
