"""What an agent is told when it resumes a turn that has no new prompt."""

from borneout.agents.protocol import Prompting

CARRY_ON = (
    "You were interrupted, and your last command may not have finished. "
    "Look at the state of the repository, then carry on with the task."
)


def prompt_of(turn: Prompting) -> str:
    return turn.prompt or CARRY_ON
