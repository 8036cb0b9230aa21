import json

import pytest

from borneout.acceptance.records.usage import Tokens
from borneout.agents.model_replies import is_complete, tokens_in
from borneout.agents.scripted import wire

STEP = {"text": 'It says "usage".', "usage": {"input": 90, "cached": 60, "output": 7}}
REPLIES = {
    "Messages": [wire.anthropic_message(STEP, "m")],
    "Messages, streamed": [*wire.anthropic_events(wire.anthropic_message(STEP, "m"))],
    "Chat Completions": [wire.chat_completion(STEP, "m")],
    "Chat Completions, streamed": [*wire.chat_chunks(wire.chat_completion(STEP, "m"))],
    "Responses, streamed": [*wire.responses_events(STEP, [])],
    "Gemini": [wire.gemini_response(STEP)],
}


@pytest.mark.parametrize("events", REPLIES.values(), ids=REPLIES)
def test_each_api_gives_its_tokens_and_says_when_a_reply_is_whole(events):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) if events[1:] else json.dumps(events[0])

    assert tokens_in(body.encode()) == Tokens(input_tokens=90, cached_input_tokens=60, output_tokens=7)
    assert (is_complete(events[0]), is_complete(events[-1])) == (len(events) == 1, True)


@pytest.mark.parametrize(
    "again",
    [{"cache_read_input_tokens": 60, "cache_creation_input_tokens": 20}, {"input_tokens": 90, "output_tokens": 7}],
)
def test_tokens_that_a_gateway_reports_under_two_apis_names_count_once(again):
    reply = wire.chat_completion(STEP, "m")
    reply["usage"] |= again

    assert tokens_in(json.dumps(reply).encode()) == Tokens(input_tokens=90, cached_input_tokens=60, output_tokens=7)
