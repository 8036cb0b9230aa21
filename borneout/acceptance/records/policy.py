"""What the host asks of a run. A layer is a `Policy` of which only some keys are stated."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from borneout.acceptance.records.agent_policy import AcpAgent, Prices, ProjectSetup
from borneout.acceptance.records.images import ImageSource
from borneout.acceptance.records.inputs import Folder, Input, Name, Seconds, Text
from borneout.acceptance.records.notify_policy import Notify
from borneout.acceptance.records.sandbox_policy import Limits, Port, Service, Variables
from borneout.acceptance.rules.globs import Glob

Kind = Literal["change", "refactor", "chore", "manual"]
EvidenceField = Literal["tests_passed", "commands_run"]
Provenance = Literal["trusted", "observed", "derived", "model_claim", "unresolved"]
"""From the strongest to the weakest."""
TaskPermission = Literal["verify", "refactor", "chore", "manual", "may_change_tests"]

KINDS: tuple[Kind, ...] = get_args(Kind)
PROVED_KINDS: tuple[Kind, ...] = ("change", "refactor")
"""A criterion of one of these kinds rests on cited tests."""
PROVENANCES: tuple[Provenance, ...] = get_args(Provenance)
POLICY_FILE = "borneout.toml"


class StatedSuite(Input):
    run: Text
    """A shell command that runs tests."""
    folder: Folder = "."
    """Where it runs. A change that cannot reach this folder does not run it."""


class Verifier(Input):
    name: Name
    run: Text
    """A shell command."""
    folder: Folder = "."
    """Where it runs, from the repository's root."""
    timeout: Seconds = 300
    files: Text | None = None
    """A folder that is laid over the tree and that the agent cannot read, relative to the file that names it."""
    kinds: Annotated[tuple[Kind, ...], Field(min_length=1)] = ("change", "refactor")
    """It runs when a criterion is of one of these kinds. A chore counts as a refactor, and `manual` as a change."""


class Budget(Input):
    """For a whole run, its subtasks included."""

    tokens: Annotated[int, Field(gt=0)] | None = None
    cost: Annotated[float, Field(gt=0)] | None = None
    """In US dollars."""
    seconds: Seconds | None = None

    @property
    def limits_spending(self) -> bool:
        """It limits tokens or cost, and not time alone."""
        return bool(self.tokens or self.cost)


class Weights(Input):
    """What moves a call up the ledger that the agent is shown."""

    is_check: float = 8
    passed: float = 4
    after_last_edit: float = 3
    latest_of_its_command: float = 2
    replayable: float = 2
    names_changed_file: float = 1


class Policy(Input):
    require: tuple[EvidenceField, ...] = ("tests_passed",)
    """The fields under which each criterion needs a proven citation."""
    provenance: tuple[Provenance, ...] = ("trusted", "observed", "derived")
    """The classes of evidence that suffice."""
    relevance_veto: bool = True
    """Whether a model may withhold evidence that has nothing to do with its criterion."""
    veto_model: Text | None = None
    """The model that is asked, if not the agent's own."""
    plan: bool = True
    """Whether a model turns a bare goal into criteria before the work begins."""
    review: bool = True
    """Whether a model reviews the work and may object to it."""
    review_model: Text | None = None
    """The model that plans and reviews, if not the agent's own. `AGENT:MODEL` names another agent's."""
    review_timeout: Seconds = 600
    """For one answer that the reviewing model gives with no tools."""
    challenge: bool = True
    """Whether the reviewer has tools, and runs the code. Stated as true, it also turns `review` on."""
    challenge_budget: Budget = Budget.model_construct()
    """What one review may use with its tools: 500,000 tokens and 900 seconds, unless this says otherwise."""
    suite: Text | None = None
    """The command that runs all tests, if not those that the project states."""
    suites: Annotated[tuple[StatedSuite, ...], Field(max_length=1000)] = ()
    """Several such commands, each with its folder."""
    runners: tuple[Text, ...] = ()
    """More commands that count as test runners."""
    junit: tuple[Glob, ...] = ()
    """Where an unknown runner's JUnit XML lands."""
    known_failures: Annotated[tuple[Text, ...], Field(max_length=1000)] = ()
    """Tests of the base's that cannot run here and need no approval for it. `*` matches anything."""
    repeat_seconds: Annotated[float, Field(ge=0, le=86_400)] = 3
    """For how long the tests nearest the change are repeated. A tenth of the suite's time is taken if that is more."""
    protect: tuple[Glob, ...] = ()
    """Paths whose change needs approval. borneout.toml always does."""
    writable: tuple[Glob, ...] = ("**",)
    """The only paths that the result may change."""
    network: bool = False
    """Whether checks, and the agent, share the worker's network."""
    env: Variables = {}
    """Variables for the agent's commands and for checks."""
    services: Annotated[tuple[Service, ...], Field(max_length=20)] = ()
    ports: Annotated[tuple[Port, ...], Field(max_length=20)] = ()
    """Ports of the worker's machine that sandboxes reach on their own loopback."""
    readable: tuple[Text, ...] = ()
    """Hidden paths that sandboxes may read."""
    limits: Limits = Limits.model_construct()
    image: ImageSource | None = None
    """The image that the agent and the checks must run in: its name, `./` and a Dockerfile, or a devcontainer.json."""
    setup: Text | None = None
    """Installs dependencies, with the network on."""
    prepare: Text | None = None
    """Runs on every tree before its tests, once the services are up: migrations, generated code, builds."""
    not_product: Annotated[tuple[Glob, ...], Field(max_length=1000)] = ()
    """Paths that a chore may change freely, beside prose and the usual ones. All other source is the product's."""
    task_may: tuple[TaskPermission, ...] = get_args(TaskPermission)
    """What a task may decide for itself. For a task that a model wrote, the default is only the kinds."""
    verifiers: Annotated[tuple[Verifier, ...], Field(max_length=100)] = ()
    propose_verifiers: bool = True
    """Whether the lint, type and build steps that the project states must stay as green as they are on the base."""
    max_attempts: Annotated[int, Field(ge=1, le=20)] = 10
    """The most attempts that a task may ask for."""
    budget: Budget = Budget.model_construct()
    prices: Prices | None = None
    depth: Annotated[int, Field(ge=0, le=4)] = 0
    """How many levels down a running agent may delegate."""
    turn_timeout: Seconds = 7200
    """For one primary turn."""
    check_timeout: Seconds = 1800
    """For one replay, one run of the suite or one install."""
    outage_timeout: Annotated[float, Field(ge=0, le=86_400)] = 1800
    """How long a run waits for a model's server that is down or overloaded."""
    approval_timeout: Seconds = 7 * 86_400
    """How long a run waits for approval."""
    weights: Weights = Weights.model_construct()
    repositories: tuple[Text, ...] | None = None
    """The paths and URLs that callers may name; `*` matches anything."""
    agents: tuple[Text, ...] | None = None
    """The agents that callers may name."""
    agent_command: Text | None = None
    """The shell command that the agent named `command` runs."""
    acp_agents: tuple[AcpAgent, ...] = ()
    project_setup: ProjectSetup = ProjectSetup.model_construct()
    notify: Notify | None = None

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [verifier.name for verifier in self.verifiers]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two verifiers are named {twice!r}; rename one")
        return self

    @property
    def asks_for_challenge(self) -> bool:
        """A layer states `challenge = true`, and does not merely leave the default."""
        return self.challenge and "challenge" in self.model_fields_set

    @property
    def stated_suites(self) -> tuple[StatedSuite, ...]:
        """`suite` and `suites` as one list. With none, they are proposed from the base."""
        return (StatedSuite(run=self.suite), *self.suites) if self.suite else self.suites

    def fully_stated(self) -> "Policy":
        """The same policy, safe from a later release's defaults."""
        review = self.review or self.asks_for_challenge
        return self.model_copy(update=dict(self) | {"review": review, "challenge": review and self.challenge})
