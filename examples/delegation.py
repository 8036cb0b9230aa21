"""Split a task among agents: two side by side, and a third after both. The merged result is checked again.

python examples/delegation.py REPOSITORY AGENT MODEL
"""

import asyncio
import sys

from borneout import Policy, Subtask, Task
from borneout.worker.local import open_borneout

SUBTASKS = (
    Subtask(name="discount", goal="Fix discount(): 10 percent off 200 is 180."),
    Subtask(name="tax", goal="Add tax() in shop/tax.py.", policy=Policy(writable=("shop/tax.py", "tests/**"))),
    Subtask(name="bill", goal="Add bill(), which uses discount() and tax().", after=("discount", "tax")),
)


async def main(repository: str, agent: str, model: str) -> int:
    task = Task(goal="Bill a customer.", subtasks=SUBTASKS, repository=repository, agent=agent, model=model)
    async with open_borneout() as borneout:
        report = await (await borneout.submit(task))

    for subtask in report.subtasks:
        print(f"{subtask.name}: {subtask.verdict}", *subtask.codes)
    print(f"together: {report.verdict}", *report.codes)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
