"""The built-in agent's requests, in the form that its server takes.

Chat Completions is what every server speaks, but OpenAI's current models take tools only on Responses. So the agent
speaks Responses to OpenAI itself, and to any server that refuses a request and names that API.
"""

import json
import re
from dataclasses import dataclass
from functools import partial

import httpx

from borneout.agents.fields import Json
from borneout.agents.model_client import ModelClient, body_of, retried
from borneout.agents.model_errors import CONTEXT_FULL, RequestRefused, error_for_status
from borneout.agents.openai.completion import Completion, read_completion
from borneout.agents.openai.conversation import Conversation
from borneout.agents.openai.responses import REASONING_ITEMS, read_response, responses_request
from borneout.agents.protocol import Prompting
from borneout.agents.relayed_vendors import OPENAI
from borneout.agents.spans import model_span

HEADERS = {"content-type": "application/json"}
NAMES_RESPONSES = re.compile(r"v1/responses|responses api", re.IGNORECASE)


@dataclass
class ModelServer:
    _client: ModelClient
    _turn: Prompting
    _includes_reasoning: bool = True

    async def complete(self, conversation: Conversation, functions: list[Json], cap: int | None = None) -> Completion:
        """Return the model's next message. A refused request is changed as the refusal asks, and sent again."""
        if self._client.base.host == httpx.URL(OPENAI.url).host:
            conversation.uses_responses = True
        with model_span("chat", "openai", self._turn.model) as span:
            while True:
                try:
                    completion = await retried(partial(self._post, conversation, functions, cap))
                except RequestRefused as refusal:
                    said = str(refusal).lower()
                    if NAMES_RESPONSES.search(said) and not conversation.uses_responses:
                        conversation.uses_responses = True
                    elif "encrypted" in said and conversation.uses_responses and self._includes_reasoning:
                        self._includes_reasoning = False  # the model does not reason
                    elif cap and "token" in said:
                        cap = None
                    elif not (CONTEXT_FULL.search(said) and conversation.shrink()):
                        raise
                else:
                    span.spent(completion.tokens)
                    return completion

    async def _post(self, conversation: Conversation, functions: list[Json], cap: int | None) -> Completion:
        messages, effort = conversation.to_send(), self._turn.effort
        if conversation.uses_responses:
            request = responses_request(messages, functions, effort, cap, include_reasoning=self._includes_reasoning)
            return read_response(await self._send("/responses", request))
        return read_completion(await self._send("/chat/completions", _chat_request(messages, functions, effort, cap)))

    async def _send(self, path: str, request: Json) -> bytes:
        content = json.dumps({"model": self._turn.model, **request}).encode()
        async with self._client.sent(await self._client.request("POST", path, HEADERS, content)) as reply:
            body = await body_of(reply)
        if not reply.is_success:
            raise error_for_status(reply.status_code, reply.headers, body)
        return body


def _chat_request(messages: list[Json], functions: list[Json], effort: str | None, cap: int | None) -> Json:
    tools = [{"type": "function", "function": function} for function in functions]
    optional = {"tools": tools, "reasoning_effort": effort, "max_tokens": cap}
    plain = [{key: value for key, value in message.items() if key != REASONING_ITEMS} for message in messages]
    return {"messages": plain, **{name: value for name, value in optional.items() if value}}
