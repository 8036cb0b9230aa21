from collections import Counter

import pytest

from borneout.agents.scripted.steps import next_step

SCRIPT = {
    "replies": ["first", "second"],
    "judge": "general",
    "branches": {"CHILD": {"replies": ["child 1", "child 2"], "judge": "particular"}, "RETRY": {"steps": ["true"]}},
}
CASES = {
    "after one turn": (["task", "Done.", "cite"], "first"),
    "after a repair": (["task", "Done.", "RETRY", "Done.", "cite"], "second"),
    "the last repeats": (["task", "Done.", "more", "Done.", "more", "Done.", "cite"], "second"),
    "a branch's own": (["CHILD", "Done.", "cite"], "child 1"),
    "a branch's own, after a repair": (["CHILD", "Done.", "RETRY", "Done.", "cite"], "child 2"),
    "a marker said again": (["CHILD", "Done.", "CHILD", "Done.", "cite"], "child 2"),
    "a marker in the question": (["task", "Done.", "cite for CHILD"], "first"),
    "the judge": (["is it relevant?"], "general"),
    "a branch's judge": (["is it relevant to CHILD?"], "particular"),
}


@pytest.mark.parametrize(("texts", "expected"), CASES.values(), ids=CASES)
def test_a_reply_depends_on_the_conversation_alone(texts, expected):
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]

    assert [next_step(SCRIPT, {"messages": messages}) for _ in range(2)] == [{"text": expected}] * 2


def test_an_asked_list_is_answered_in_turn_and_reviews_and_plans_have_defaults():
    script = {"asked": {"MARK": ["first", {"error": 400}]}, "judge": "general"}
    times_asked = Counter()

    def answer(text):
        return next_step(script, {"messages": [{"role": "user", "content": text}]}, times_asked)

    assert [answer("MARK") for _ in range(3)] == [{"text": "first"}, {"error": 400}, {"error": 400}]
    assert answer('Reply with "objections".') == {"text": '{"objections": []}'}
    assert answer('Reply with "plan".') == {"text": '{"plan": []}'}
    assert answer("no objections, no plan") == {"text": "general"}
