"""Hand a task to an agent, and act on the verdict.

python examples/python_api.py REPOSITORY "GOAL" AGENT MODEL
"""

import asyncio
import sys

from borneout import Task
from borneout.worker.local import open_borneout


async def main(repository: str, goal: str, agent: str, model: str) -> int:
    async with open_borneout() as borneout:
        run = await borneout.submit(Task(goal=goal, repository=repository, agent=agent, model=model))
        report = await run

    print(f"{report.verdict} after {report.attempts} attempt(s)")
    for reason in report.reasons:
        print(f"  {reason.code}: {reason.message}")
    if report.verdict == "accepted":
        print(f"  the work is commit {report.commit}")
    return report.exit_status


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
