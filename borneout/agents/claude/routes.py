"""Where Claude Code's requests go: to Anthropic, a gateway, Bedrock or Vertex. Any other route is refused."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass

import httpx

from borneout.acceptance.records.base import NotReady
from borneout.agents.claude import CLAUDE
from borneout.agents.claude.clouds import Bedrock, Vertex
from borneout.agents.claude.login import API_KEY, Credential, find_login, has_gateway_session
from borneout.agents.claude.settings import MANAGED, ClaudeSettings
from borneout.agents.credentials import check_headers, check_key, check_url, setting
from borneout.agents.fields import mapping
from borneout.agents.key_helper import KEY_LASTS_SECONDS, KeyHelper
from borneout.agents.model_client import Upstream
from borneout.agents.settings_files import RouteRefused
from borneout.system.container import is_inside

ANTHROPIC = "https://api.anthropic.com"
CLOUDS: dict[str, type[Bedrock | Vertex]] = {"CLAUDE_CODE_USE_BEDROCK": Bedrock, "CLAUDE_CODE_USE_VERTEX": Vertex}
KNOWN_ROUTES = "borneout can take Claude Code to Anthropic, a gateway in ANTHROPIC_BASE_URL, Bedrock or Vertex."


@dataclass(frozen=True)
class Route:
    upstream: Upstream
    credential: Credential | None
    """What Claude Code itself holds. On a cloud it needs nothing."""
    url_variable: str
    """Claude Code reads the relay's address from this variable."""
    env: Mapping[str, str]


@dataclass(frozen=True, repr=False)
class GatewayKeys:
    """The token and the key, of which Claude Code alone sends each that it has. A helper fills in for either."""

    token: str | None
    key: str | None
    helper: KeyHelper | None

    @classmethod
    def of(cls, settings: ClaudeSettings) -> "GatewayKeys":
        environ = settings.environ
        lasts = setting(environ, "CLAUDE_CODE_API_KEY_HELPER_TTL_MS") or ""
        seconds = int(lasts) / 1000 if lasts.isdecimal() else KEY_LASTS_SECONDS
        helper = KeyHelper("`apiKeyHelper`", ["/bin/sh", "-c", settings.key_helper], environ, seconds)
        token, key = setting(environ, "ANTHROPIC_AUTH_TOKEN"), setting(environ, "ANTHROPIC_API_KEY")
        return cls(token, key, helper if settings.key_helper else None)

    async def headers(self) -> dict[str, str]:
        printed = await self.helper.key() if self.helper else None
        token, key = self.token or printed, self.key or printed
        return ({"authorization": f"Bearer {token}"} if token else {}) | ({"x-api-key": key} if key else {})


def route_of(settings: ClaudeSettings) -> Route:
    """Return the route that Claude Code would take alone, or raise `NotReady`."""
    _require_known_route(settings)
    for name in CLAUDE.key_variables:
        check_key(settings.environ, name)
    switch = next((switch for switch in CLOUDS if switch in settings.switches), None)
    return _to_cloud(settings, switch) if switch else _to_anthropics_api(settings)


def require_unattended_work(settings: ClaudeSettings) -> None:
    if mapping(settings.managed.get("permissions")).get("disableBypassPermissionsMode") == "disable":
        raise RouteRefused(
            f"The managed settings in {MANAGED} have `disableBypassPermissionsMode`, so Claude Code would ask before "
            "each command, and nobody is there to answer. Ask your administrator, or name another --agent."
        )


def custom_headers(environ: Mapping[str, str]) -> dict[str, str]:
    lines = [line.partition(":") for line in environ.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines() if ":" in line]
    return {name.strip(): value.strip() for name, _, value in lines}


def _require_known_route(settings: ClaudeSettings) -> None:
    managed = settings.managed
    wants_gateway_login = managed.get("forceLoginMethod") == "gateway" or managed.get("forceLoginGatewayUrl")
    unknown = {
        **dict.fromkeys(set(settings.switches) - CLOUDS.keys(), True),
        "ANTHROPIC_UNIX_SOCKET": setting(settings.environ, "ANTHROPIC_UNIX_SOCKET"),
        "a login to a Claude apps gateway": wants_gateway_login or has_gateway_session(settings.environ),
        f"the `policyHelper` in {MANAGED}": managed.get("policyHelper"),
    }
    if names := sorted(name for name, is_set in unknown.items() if is_set):
        raise RouteRefused(f"Claude Code's route is set by {', '.join(names)}, which is not supported. {KNOWN_ROUTES}")


def _to_cloud(settings: ClaudeSettings, switch: str) -> Route:
    kind = CLOUDS[switch]
    check_url(settings.environ, kind.url_variable)
    cloud = kind(settings, GatewayKeys.of(settings).headers)
    upstream = Upstream(cloud.url, cloud.authorize, _checked_headers(settings.environ))
    return Route(upstream, None, kind.url_variable, cloud.env | {switch: "1"})


def _to_anthropics_api(settings: ClaudeSettings) -> Route:
    environ, keys = settings.environ, GatewayKeys.of(settings)
    check_url(environ, "ANTHROPIC_BASE_URL")
    has_keys = keys.token or keys.key or keys.helper
    # Claude Code has a pipe only for a key. For a token or a helper it holds a stand-in, which the relay replaces.
    credential = Credential(keys.key or secrets.token_hex(16), API_KEY) if has_keys else _usable_login(environ)
    forced = [key for key in ("forceLoginMethod", "forceLoginOrgUUID") if key in settings.managed]
    if forced and credential.variable == API_KEY:
        raise RouteRefused(
            f"The managed settings in {MANAGED} have `{forced[0]}`, so Claude Code takes no key, token or helper. "
            "Unset those and log in with `claude`, or ask your administrator."
        )

    async def authorize(request: httpx.Request) -> None:
        if request.headers.get("x-api-key") == credential.secret:  # a command that finds the relay gets no key added
            del request.headers["x-api-key"]
            request.headers.update(await keys.headers())

    url = setting(environ, "ANTHROPIC_BASE_URL") or ANTHROPIC
    # Claude Code would take the relay for a gateway, and hold back features that only Anthropic's own server has.
    direct = {"_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL": "1"} if url.rstrip("/") == ANTHROPIC else {}
    upstream = Upstream(url, authorize if has_keys else None, _checked_headers(environ))
    return Route(upstream, credential, "ANTHROPIC_BASE_URL", {**credential.plan, **direct})


def _checked_headers(environ: Mapping[str, str]) -> dict[str, str]:
    check_headers(headers := custom_headers(environ), "ANTHROPIC_CUSTOM_HEADERS")
    return headers


def _usable_login(environ: Mapping[str, str]) -> Credential:
    credential = find_login(environ)
    if credential is None and is_inside(environ):
        raise NotReady(
            "A container cannot read a login in a Mac's Keychain. Run `claude setup-token` and set "
            "CLAUDE_CODE_OAUTH_TOKEN to what it prints, or set ANTHROPIC_API_KEY."
        )
    if credential is None:
        raise NotReady("Set ANTHROPIC_API_KEY, or log in with `claude`.")
    if credential.expired:
        raise NotReady(
            "Claude Code's login has expired. Start `claude` once to renew it, "
            "or set CLAUDE_CODE_OAUTH_TOKEN to a lasting token from `claude setup-token`."
        )
    return credential
