"""Codex's credential.

A refresh token works once, so a copy that used it would end the user's own login. It is never handed over.
"""

import base64
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from borneout.agents.codex import CODEX
from borneout.agents.credentials import setting
from borneout.agents.fields import Json, count, mapping, parsed, string
from borneout.agents.settings_files import read_settings, users_folder


@dataclass(frozen=True)
class ApiKey:
    secret: str = field(repr=False)


@dataclass(frozen=True)
class ChatGptLogin:
    _tokens: Json = field(repr=False)

    @property
    def secret(self) -> str:
        return string(self._tokens.get("access_token"))

    @property
    def expired(self) -> bool:
        try:
            claims = parsed(base64.urlsafe_b64decode(self.secret.split(".")[1] + "==")) or {}
        except (ValueError, IndexError):
            return False
        return 0 < count(claims.get("exp")) < time.time()

    def auth_file(self) -> bytes:
        tokens = {name: self._tokens.get(name) for name in ("id_token", "access_token", "account_id")}
        fresh = datetime.now(UTC).isoformat()  # or Codex would try to refresh
        return json.dumps({"tokens": {**tokens, "refresh_token": ""}, "last_refresh": fresh}).encode()


def codex_home(environ: Mapping[str, str]) -> Path:
    return users_folder(environ, "CODEX_HOME", ".codex")


def find_credential(environ: Mapping[str, str], only: str = "") -> ApiKey | ChatGptLogin | None:
    """`only` is Codex's `forced_login_method`: `api`, `chatgpt` or nothing."""
    named = next(filter(None, (setting(environ, name) for name in CODEX.key_variables)), None)
    if named and only != "chatgpt":
        return ApiKey(named)
    saved = read_settings(codex_home(environ) / "auth.json")
    login, key = ChatGptLogin(mapping(saved.get("tokens"))), string(saved.get("OPENAI_API_KEY"))
    if login.secret and saved.get("auth_mode") != "apikey" and only != "api":
        return login
    return ApiKey(key) if key and only != "chatgpt" else None
