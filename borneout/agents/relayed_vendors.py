"""The model vendors whose keys a relay adds, so that an agent and its commands hold only a placeholder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import httpx

from borneout.agents.credentials import check_key, check_url, setting
from borneout.agents.model_client import Upstream

PLACEHOLDER_KEY = "the-relay-adds-the-key"


@dataclass(frozen=True)
class ModelVendor:
    key_variable: str
    url_variable: str
    url: str
    header: str
    prefix: str = ""

    def is_set_up(self, environ: Mapping[str, str]) -> bool:
        """Raise `NotReady` if its key or its address cannot be used."""
        check_key(environ, self.key_variable)
        check_url(environ, self.url_variable)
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


class VendorAgent:
    """An agent that takes its keys and its servers from the vendors' usual variables, and from nowhere else."""

    reports_cost = False
    known_vendors: Sequence[ModelVendor] = VENDORS

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    def vendors_set_up(self) -> list[ModelVendor]:
        return [vendor for vendor in self.known_vendors if vendor.is_set_up(self._environ)]

    def servers(self) -> list[str]:
        return [vendor.upstream(self._environ).url for vendor in self.vendors_set_up()]

    def secrets(self) -> set[str]:
        return {key for vendor in VENDORS if (key := setting(self._environ, vendor.key_variable))}
