"""The tools that a project's steps run. Its CI may fetch them by name, so that its manifests do not list them."""

from collections.abc import Sequence

from borneout.languages.projects.trees import Tree, per_tree
from borneout.profile.commands import as_text, calls_in
from borneout.profile.proposal import ci_jobs, proposal_of
from borneout.profile.sorting import calls_within, program_of
from borneout.shell.catalog import TOOLS


@per_tree
def tools_of_steps(tree: Tree) -> set[str]:
    steps = (one for step in (*proposal_of(tree).suites, *proposal_of(tree).verifiers) for one in step.family())
    calls = (call for step in steps for call in calls_in(as_text(step.check), step.check.cwd))
    used = [inner for call in calls for inner in calls_within(tree, call)]
    return {name for call in used for name in (program_of(call), call.argv[0])} & {*TOOLS, "coverage"}


@per_tree
def commands_of_ci(tree: Tree) -> list[Sequence[str]]:
    steps = (step for job in ci_jobs(tree) for step in job.steps if not step.barred)
    return [call.argv for step in steps for call in calls_in(step.run, ".")]
