"""The model vendors whose keys a relay adds, so that an agent and its commands hold only a placeholder."""

from collections.abc import Mapping
from dataclasses import dataclass

import httpx

from borneout.agents.credentials import check_key, check_url, setting
from borneout.agents.relay import Upstream

PLACEHOLDER_KEY = "the-relay-adds-the-key"


@dataclass(frozen=True)
class ModelVendor:
    key_variable: str
    url_variable: str
    url: str
    header: str
    prefix: str = ""

    def check(self, environ: Mapping[str, str]) -> None:
        check_key(environ, self.key_variable)
        check_url(environ, self.url_variable)

    def is_set_up(self, environ: Mapping[str, str]) -> bool:
        self.check(environ)
        return bool(setting(environ, self.key_variable) or setting(environ, self.url_variable))

    def upstream(self, environ: Mapping[str, str]) -> Upstream:
        async def authorize(request: httpx.Request) -> None:
            request.headers.pop(self.header, None)
            if key := setting(environ, self.key_variable):
                request.headers[self.header] = f"{self.prefix}{key}"

        return Upstream(setting(environ, self.url_variable) or self.url, authorize)


OPENAI = ModelVendor("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1", "authorization", "Bearer ")
ANTHROPIC = ModelVendor("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "x-api-key")
GOOGLE = ModelVendor(
    "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com", "x-goog-api-key"
)
VENDORS = (OPENAI, ANTHROPIC, GOOGLE)
