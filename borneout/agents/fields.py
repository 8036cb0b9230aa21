"""Reading JSON that another program wrote. A field of the wrong type reads as an absent one."""

import json
from collections.abc import Collection
from typing import Any

Json = dict[str, Any]
TEXT_BLOCKS = ("text", "input_text", "output_text")


def parsed(line: bytes | str) -> Json | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def picked(fields: Json, keys: Collection[str]) -> Json:
    return {key: value for key, value in fields.items() if key in keys}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: object) -> str:
    """JSON can spell half a surrogate pair, which nothing downstream can encode."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def count(value: object) -> int:
    return value if type(value) is int and value > 0 else 0


def prose(content: object) -> str:
    """Return a message's content, whether a string or a list of blocks, without its reasoning blocks."""
    blocks = [string(block.get("text")) for block in mappings(content) if block.get("type") in TEXT_BLOCKS]
    return string(content) or "\n".join(blocks)
