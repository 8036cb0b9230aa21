"""Claude Code's credential, and the pipe that hands it over.

A refresh token works once, so a copy that used it would end the user's own login. Only the access token is taken.
"""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from borneout.agents.credentials import setting, users_file
from borneout.agents.fields import count, mapping, string

API_KEY = "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR"
BEARER = "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR"
VARIABLES = {"ANTHROPIC_API_KEY": API_KEY, "ANTHROPIC_AUTH_TOKEN": API_KEY, "CLAUDE_CODE_OAUTH_TOKEN": BEARER}
PLAN_VARIABLES = {"subscriptionType": "CLAUDE_CODE_SUBSCRIPTION_TYPE", "rateLimitTier": "CLAUDE_CODE_RATE_LIMIT_TIER"}


@dataclass(frozen=True)
class Credential:
    secret: str = field(repr=False)
    variable: str
    """Tells Claude Code which descriptor to read, and what kind of secret it holds."""
    expired: bool = False
    for_gateway: bool = False
    """Claude Code has no pipe for a gateway's token, so it gets it as an API key, and the relay moves it."""
    plan: Mapping[str, str] = field(default_factory=dict)
    """The variables that tell Claude Code a login's subscription, which decides its default model."""

    @contextmanager
    def piped(self) -> Iterator[int]:
        """Once Claude Code has read the pipe, there is nothing left in it for a shell command."""
        reader, writer = os.pipe()
        with open(reader, "rb"):
            with open(writer, "wb") as pipe:
                pipe.write(self.secret.encode())
            yield reader


def find_credential(environ: Mapping[str, str]) -> Credential | None:
    for name, variable in VARIABLES.items():
        if secret := setting(environ, name):
            return Credential(secret, variable, for_gateway=name == "ANTHROPIC_AUTH_TOKEN")
    login = mapping(users_file(environ, "CLAUDE_CONFIG_DIR", ".claude", ".credentials.json").get("claudeAiOauth"))
    if token := string(login.get("accessToken")):
        expired = 0 < count(login.get("expiresAt")) < time.time() * 1000
        plan = {variable: string(login.get(key)) for key, variable in PLAN_VARIABLES.items() if login.get(key)}
        return Credential(token, BEARER, expired, plan=plan)
    # A login to the Console leaves an API key among the settings.
    key = string(users_file(environ, "CLAUDE_CONFIG_DIR", ".", ".claude.json").get("primaryApiKey"))
    return Credential(key, API_KEY) if key else None
