"""Telling a git URL from a path."""

import re


def is_url(location: str) -> bool:
    return bool(re.match(r"[a-z+]+://|[\w.-]+@[\w.-]+:", location))
