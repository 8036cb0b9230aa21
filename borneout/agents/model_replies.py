"""What a reply says of itself, in the API of Anthropic, OpenAI or Gemini: whether it is whole, and its tokens."""

from borneout.acceptance.records.usage import Tokens
from borneout.agents.fields import Json, count, mapping, mappings, parsed

LAST_EVENTS = ("message", "message_stop", "response.completed", "response.incomplete")
USAGE_FIELDS = (
    (("prompt_tokens",), ("completion_tokens",)),
    (("promptTokenCount",), ("candidatesTokenCount", "thoughtsTokenCount")),
    (("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"), ("output_tokens",)),
    (("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"), ("outputTokens",)),
)
"""For each API or CLI, the fields that add up to its input and its output. A gateway may send two APIs' fields."""
CACHED_FIELDS = (
    *("cached_tokens", "prompt_cache_hit_tokens", "cachedContentTokenCount"),
    *("cache_read_input_tokens", "cacheReadInputTokens", "cached_input_tokens"),
)


def is_complete(last_event: Json) -> bool:
    choices = [*mappings(last_event.get("choices")), *mappings(last_event.get("candidates"))]
    finished = any(choice.get("finish_reason") or choice.get("finishReason") for choice in choices)
    return finished or last_event.get("type") in LAST_EVENTS or ("type" not in last_event and "usage" in last_event)


def tokens_in(body: bytes) -> Tokens:
    """Return the tokens that a body or a stream reports. Where events differ, the later one is right."""
    lines = (line[5:] for line in body.split(b"\n") if line.startswith(b"data:") and b'"usage' in line)
    usage: Json = {}
    for event in filter(None, map(parsed, (body, *lines))):
        holder = mapping(event.get("message")) or mapping(event.get("response")) or event
        usage |= counts_in(holder.get("usage") or holder.get("usageMetadata"))
    return tokens_of(usage)


def counts_in(usage: object) -> dict[str, int]:
    """Return the counts that a record of usage gives, with those of its details."""
    fields = mapping(usage)
    details = mapping(fields.get("prompt_tokens_details") or fields.get("input_tokens_details"))
    return {name: value for name, value in (fields | details).items() if count(value)}


def tokens_of(usage: object) -> Tokens:
    counts = counts_in(usage)
    totals = ([sum(counts.get(name, 0) for name in names) for names in api] for api in USAGE_FIELDS)
    inputs, outputs = next(filter(any, totals), (0, 0))
    cached = max(counts.get(name, 0) for name in CACHED_FIELDS)
    return Tokens(input_tokens=inputs, cached_input_tokens=cached, output_tokens=outputs)
