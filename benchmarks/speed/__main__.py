import argparse
import asyncio
import os
import re

from benchmarks.speed import __doc__ as purpose
from benchmarks.speed import growth, orchestration, size, waiting
from benchmarks.speed.fixture import set_up

TABLES = {
    "cost": [
        waiting.long_suite,
        waiting.slow_model,
        waiting.command_line,
        orchestration.empty_runs,
        size.workspaces,
        waiting.help_text,
        size.long_ledger,
    ],
    "growth": [growth.ledger, growth.repository, growth.criteria],
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=purpose)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("-k", default="", help="a regular expression for the measures to take")
    args = parser.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    for measure in (measure for measure in TABLES[args.table] if re.search(args.k, measure.__name__)):
        with set_up() as fixture:
            for row in asyncio.run(measure(fixture)):
                print(row, flush=True)


main()
