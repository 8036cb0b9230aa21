"""Having a model turn a bare goal into criteria. It sees the goal and the base, and never the work."""

from borneout.acceptance.rules.replies import plan_in
from borneout.acceptance.rules.sealed_task import with_criteria
from borneout.activities.contracts import PlanInput, Planned
from borneout.activities.execution import Execution
from borneout.activities.models import ModelUnavailable, ask
from borneout.context.redacted import redacted_task
from borneout.context.run import RunContext
from borneout.prompts.judges import plan_prompt
from borneout.system.threads import in_thread

SHOWN_FILES, README_CHARACTERS = 100, 1500


async def plan(execution: Execution, order: PlanInput) -> Planned:
    context = await execution.context(order.sealed)
    sealed = context.sealed
    if answered := await context.noted("plan", Planned):
        return answered
    assert sealed.reviewer
    prompt = await in_thread(_prompt, context, order)
    reviewer, seconds = sealed.reviewer, context.policy.review_timeout
    reply = await ask(context, prompt, reviewer.model, agent=reviewer.agent, seconds=seconds)
    if reply.transient:
        raise ModelUnavailable("agent_failed", reply)
    criteria = None if reply.failure or reply.used_tool else plan_in(reply.text, order.kinds)
    if criteria:
        terms = with_criteria(sealed.terms, criteria).model_copy(update={"planned": True})
        sealed = sealed.model_copy(update={"terms": terms})
    why = context.shown(reply.failure or "the model's answer was no usable plan.")
    planned = Planned(
        ref=await context.store.save(sealed.owner, sealed) if criteria else order.sealed,
        terms=redacted_task(sealed.terms, context.secrets),
        tokens=reply.tokens,
        note=f"The goal was judged as one change: {why}" if criteria is None else "",
    )
    await context.note("plan", planned)
    return planned


def _prompt(context: RunContext, order: PlanInput) -> str:
    files = context.repository.files(context.views.base_tree)
    shallowest = sorted(files.paths, key=lambda path: (path.count("/"), path))[:SHOWN_FILES]
    readme = next((files.read(path) for path in shallowest if path.lower().startswith("readme")), None) or b""
    return plan_prompt(
        context.shown(context.sealed.terms.goal, 20_000),
        [context.shown(path) for path in shallowest],
        context.shown(readme[: 10 * README_CHARACTERS].decode(errors="replace"), README_CHARACTERS),
        order.kinds,
    )
