"""The projects of a run's trees that get installs, and which of them an environment does not fit."""

from dataclasses import replace
from functools import lru_cache

from borneout.acceptance.rules.all_suites import holds
from borneout.acceptance.rules.chores import is_beside_the_product
from borneout.context.run import RunContext
from borneout.installs.dependencies import Project, projects_of
from borneout.languages.projects.conventions import NATIVE_SOURCES, sources_under
from borneout.languages.projects.trees import Tree, folder_of
from borneout.languages.protocol import Install
from borneout.languages.registry import installer_of
from borneout.profile.proposal import proposal_of
from borneout.profile.tools import commands_of_ci, tools_of_steps
from borneout.repository.repository import TreeFiles
from borneout.shell.reader import named_scripts
from borneout.system.container import is_inside

SETUP = "the policy's `setup`"


def projects_in_use(context: RunContext, tree: str) -> dict[str, Project]:
    """Return the projects whose dependencies a check may need, by name. The policy's `setup` stands for them all."""
    index = index_of(context, tree)
    projects = projects_of(index)
    if not (setup := context.policy.setup):
        return {one.name: _with_cis_tools(context, one) for one in projects if _is_in_use(context, index, one)}
    install = Install(
        folder=".",
        script=setup,
        environments=tuple(path for project in projects for path in project.install.environments),
        compiled=(*sources_under(index, ".", NATIVE_SOURCES), *(p for one in projects for p in one.install.compiled)),
        reads=(*named_scripts(setup, root=str(context.root)), *(p for one in projects for p in one.install.reads)),
    )
    manifests = tuple(path for project in projects for path in project.manifests)
    return {SETUP: Project(SETUP, install, manifests, frozenset(need for one in projects for need in one.needs))}


def not_installed(context: RunContext) -> list[Project]:
    """Return the base's projects of which the checkout has no environment."""
    base = context.views.base_tree
    projects = list(projects_in_use(context, base).values())
    if context.policy.setup:
        return [] if context.views.extras.dependency_folders(context.root) else projects
    return [project for project in projects if not _is_installed(context, index_of(context, base), project)]


def is_installed_outside(context: RunContext, project: Project) -> bool:
    """Whether the base runs on what the machine has, with no environment of its own in the checkout."""
    has_its_own = not ignored_in_checkout(context).isdisjoint(project.install.environments)
    return not has_its_own and project.name not in {lacking.name for lacking in not_installed(context)}


def not_met_by(context: RunContext, tree: str, installed: str) -> list[Project]:
    """Return the projects of `tree` that ask for something which an environment of the tree `installed` lacks."""
    if tree == installed:
        return []
    theirs = projects_in_use(context, installed)

    def is_met(project: Project) -> bool:
        other = theirs.get(project.name)
        has_the_packages = project.needs <= (other.needs if other else frozenset())
        return has_the_packages and _compiled(context, tree, project) == _compiled(context, installed, other)

    return [project for project in projects_in_use(context, tree).values() if not is_met(project)]


def needs_the_bases_packages(context: RunContext, tree: str) -> bool:
    """Whether `tree` asks for just the dependencies that the base does, whatever it compiles."""
    ours, bases = (projects_in_use(context, each).values() for each in (tree, context.views.base_tree))
    return {need for one in ours for need in one.needs} == {need for one in bases for need in one.needs}


def dropping_a_package(context: RunContext, tree: str) -> list[Project]:
    """Return the base's projects of which `tree` no longer declares some package."""
    ours = projects_in_use(context, tree)
    return [
        project
        for name, project in projects_in_use(context, context.views.base_tree).items()
        if not project.packages <= (ours[name].packages if name in ours else set())
    ]


def ignored_in_checkout(context: RunContext) -> set[str]:
    origin = context.repository.origin
    return {*origin.ignored_folders, *origin.ignored_files} if origin.git_folder else set()


def index_of(context: RunContext, tree: str) -> Tree:
    return _indexed(context.repository.files(tree))


@lru_cache(maxsize=16)
def _indexed(files: TreeFiles) -> Tree:
    return Tree(files)


def _with_cis_tools(context: RunContext, project: Project) -> Project:
    base, script = index_of(context, context.views.base_tree), project.install.script
    if language := installer_of(project.manifests[0]):
        script = language.with_cis_tools(script, commands_of_ci(base), tools_of_steps(base))
    return replace(project, install=replace(project.install, script=script))


def _is_in_use(context: RunContext, tree: Tree, project: Project) -> bool:
    """Whether it is at the root, the user has installed it, CI checks it, or it is of the product and has tests."""
    if project.install.folder == "." or not ignored_in_checkout(context).isdisjoint(project.install.environments):
        return True
    proposal = proposal_of(index_of(context, context.views.base_tree))
    steps = (*proposal.suites, *(proposal.verifiers if context.policy.propose_verifiers else ()))
    if any(holds(project.install.folder, one.check.cwd) for step in steps for one in step.family()):
        return True
    return any(
        language.suite(tree, folder_of(path))
        for path in project.manifests
        if (language := installer_of(path)) and not is_beside_the_product(path, context.policy.not_product)
    )


def _is_installed(context: RunContext, tree: Tree, project: Project) -> bool:
    language = installer_of(project.manifests[0])
    has_usable_installs = context.repository.origin.git_folder and not is_inside(context.worker.environ)
    checkout = context.root if has_usable_installs else None
    seen = language.is_installed(tree, project.install, checkout, context.views.machine.env) if language else None
    if seen is not None:
        return seen
    has_nothing_to_install = not (project.needs or project.install.compiled)
    return has_nothing_to_install or not ignored_in_checkout(context).isdisjoint(project.install.environments)


def _compiled(context: RunContext, tree: str, project: Project | None) -> list[object]:
    """Return the versions of the sources that a project's install compiles. Any submodule may be among them."""
    paths = (*project.install.compiled, *context.views.submodules) if project and project.install.compiled else ()
    return [(path, context.repository.files(tree).entries.get(path)) for path in paths]
