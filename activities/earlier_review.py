"""What a review takes over from the one before it, so that no fault is lost to a model's chance and the loop ends."""

from dataclasses import dataclass, field

from borneout.acceptance.records.attempts import summary_of
from borneout.acceptance.records.reviews import Objection, Review
from borneout.acceptance.rules.reviews import Raised, disputes_in
from borneout.checks import excerpts
from borneout.checks.result_under_test import ResultUnderTest
from borneout.checks.review_programs import Program, still_found, with_files
from borneout.context.run import RunContext
from borneout.context.stored import EarlierReview
from borneout.redaction import redact
from borneout.system.threads import in_thread

DISPUTE_CHARACTERS = 1500


@dataclass(frozen=True)
class Since:
    """How things stand since the last review. With none, every field is empty."""

    open: tuple[Objection, ...] = ()
    """The objections whose programs still fail, and those that have only a quote, each with the agent's dispute."""
    met: tuple[Objection, ...] = ()
    """The objections whose programs now pass."""
    withdrawn: tuple[str, ...] = ()
    diff: str = ""
    """What has changed. It is empty too if that is more than one request holds, and all is then reviewed anew."""
    with_programs: str | None = None
    """The result with the programs' files, so that the reviewer can run them."""
    commands: dict[int, str] = field(default_factory=dict)
    """The command of each open objection's program, by the objection's number."""
    unchanged: Review | None = None
    """The review itself, where there is nothing new to put to the model."""

    def number_of(self, raised: Raised) -> int | None:
        """Return the number of the open objection that this one repeats."""
        for number, objection in enumerate(self.open, 1):
            same_program = bool(raised.command) and self.commands.get(number, "").endswith(raised.command)
            same_quote = not raised.command and bool(raised.quote) and raised.quote == objection.quote
            if raised.earlier == number or (raised.earlier is None and (same_program or same_quote)):
                return number
        return None


async def since_earlier_review(tested: ResultUnderTest, attempt: int) -> Since:
    """Run the earlier programs on this result, before any model is asked."""
    context = tested.context
    if (earlier := await _latest(context, attempt)) is None:
        return Since()
    read = await context.snapshots.bring(earlier.work) if earlier.work else None
    changed_nothing = read == tested.change.result
    answers_it = earlier.attempt == attempt - 1
    said = redact(tested.transcript.final, context.secrets) if answers_it else ""
    disputes = disputes_in(said, len(earlier.review.objections), changed_nothing=changed_nothing)

    still_open, met, commands, tree = list[Objection](), list[Objection](), dict[int, str](), tested.change.result
    for number, objection in enumerate([*earlier.review.objections, *earlier.met], 1):
        if number in disputes and not objection.dispute:
            words = context.shown(summary_of(disputes[number]), DISPUTE_CHARACTERS)
            objection = objection.model_copy(update={"dispute": words})
        if objection.finding is None:
            still_open.append(objection)
            continue
        program = await context.store.load(objection.finding.stored, Program)
        tree = await in_thread(with_files, context, tree, program)
        if finding := await still_found(tested, objection.finding.stored):
            still_open.append(objection.model_copy(update={"finding": finding}))
            commands[len(still_open)] = program.command
        else:
            met.append(objection)

    nothing_is_new = changed_nothing and not any(objection.awaits_the_reviewer for objection in still_open)
    as_before = earlier.review.model_copy(update={"objections": tuple(still_open), "tokens": None})
    return Since(
        open=tuple(still_open),
        met=tuple(met),
        withdrawn=earlier.review.withdrawn,
        diff=await in_thread(_diff, tested, read) if read else "",
        with_programs=tree,
        commands=commands,
        unchanged=as_before if nothing_is_new else None,
    )


async def keep_for_the_next_attempt(tested: ResultUnderTest, attempt: int, review: Review, since: Since) -> None:
    note = EarlierReview.of(review, attempt, tested.turn.work).model_copy(update={"met": since.met})
    await tested.context.note(f"reviewed-{attempt}", note)


async def _latest(context: RunContext, attempt: int) -> EarlierReview | None:
    """An attempt that went back over its own tests had no review, so the latest may be further back."""
    for number in range(attempt - 1, 0, -1):
        if found := await context.noted(f"reviewed-{number}", EarlierReview):
            return found
    return context.sealed.earlier_review


def _diff(tested: ResultUnderTest, read: str) -> str:
    if read == tested.change.result:
        return "Nothing."
    patches = excerpts.patches(tested.context, tested.change, since=read)
    fits = sum(map(len, patches)) <= excerpts.PART_CHARACTERS
    return "".join(excerpts.in_parts(tested.context, patches)) if fits else ""
