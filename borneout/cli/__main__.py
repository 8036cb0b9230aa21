"""`python -m borneout.cli`, for starting the command from an interpreter whose scripts are not on PATH."""

from borneout.cli.entry import main

main()
