"""Where Codex's requests go: to OpenAI, or to the provider that its settings name. Any other route is refused."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import httpx
import tomlkit

from borneout.acceptance.records.base import NotReady
from borneout.agents.codex import CODEX
from borneout.agents.codex.login import ApiKey, ChatGptLogin, codex_home, find_credential
from borneout.agents.credentials import check_headers, check_key, check_url, setting
from borneout.agents.fields import Json, count, mapping, string
from borneout.agents.home import Home
from borneout.agents.key_helper import KEY_LASTS_SECONDS, KeyHelper
from borneout.agents.model_client import Upstream
from borneout.agents.relayed_vendors import OPENAI
from borneout.agents.settings_files import RouteRefused, managed_copies, merged, on_machine, read_settings
from borneout.sandbox.sandbox import Bind
from borneout.system.container import is_inside

LOGIN_SERVER = "https://chatgpt.com/backend-api/codex"
DEFAULTS, MANAGED, REQUIRED = (f"/etc/codex/{name}.toml" for name in ("config", "managed_config", "requirements"))
ROUTE_SETTINGS = ("model_provider", "model_providers", "openai_base_url")
OPENAIS_HEADERS = {"OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT"}
FOLLOWED = {
    *("base_url", "query_params", "http_headers", "env_http_headers"),
    *("env_key", "experimental_bearer_token", "auth", "requires_openai_auth"),
}
LEFT_TO_THE_RELAY = {
    *("name", "env_key_instructions", "wire_api", "supports_websockets", "supports_standalone_web_search"),
    *("request_max_retries", "stream_max_retries", "stream_idle_timeout_ms", "websocket_connect_timeout_ms"),
}
"""These keys of a provider's table say nothing of where a request goes, or under whose name."""


@dataclass(frozen=True, repr=False)
class CodexSettings:
    environ: Mapping[str, str]
    users: Json = field(default_factory=dict)
    managed_files: Mapping[str, Json] = field(default_factory=dict)

    @classmethod
    def of(cls, shell: Mapping[str, str]) -> "CodexSettings":
        """The `.env` in Codex's own folder outranks the shell, but cannot set Codex's own variables."""
        dotenv = read_settings(codex_home(shell) / ".env")
        environ = {**shell, **{name: string(v) for name, v in dotenv.items() if not name.upper().startswith("CODEX_")}}
        managed = {path: read_settings(on_machine(path)) for path in (DEFAULTS, MANAGED, REQUIRED)}
        return cls(environ, read_settings(codex_home(shell) / "config.toml"), managed)

    @cached_property
    def files(self) -> Json:
        defaults, managed, required = (self.managed_files.get(path, {}) for path in (DEFAULTS, MANAGED, REQUIRED))
        found = merged(defaults, self.users, managed)
        # A required provider replaces the user's table of that name whole.
        providers = mapping(found.get("model_providers")) | mapping(required.get("model_providers"))
        return found | required | {"model_providers": providers}

    @property
    def provider_name(self) -> str:
        return str(self.files.get("model_provider", "openai"))

    @property
    def provider(self) -> Json:
        """The table of the provider that is in force."""
        if self.provider_name != "openai":
            return mapping(self.files["model_providers"].get(self.provider_name))
        url = self.files.get("openai_base_url") or setting(self.environ, "OPENAI_BASE_URL")
        return {"base_url": url, "requires_openai_auth": True, "env_http_headers": OPENAIS_HEADERS}

    @property
    def choose_a_route(self) -> bool:
        return self.provider_name != "openai" or bool(self.files.get("openai_base_url") or self.files.get("profile"))

    @property
    def headers(self) -> dict[str, str]:
        named = mapping(self.provider.get("env_http_headers")).items()
        from_variables = {name: value for name, variable in named if (value := setting(self.environ, str(variable)))}
        return {name: str(value) for name, value in mapping(self.provider.get("http_headers")).items()} | from_variables

    @property
    def providers_key(self) -> str | None:
        if variable := string(self.provider.get("env_key")):
            return setting(self.environ, variable)
        return string(self.provider.get("experimental_bearer_token")) or None

    def managed_mounts(self, home: Home) -> Iterator[Bind]:
        def without_route(settings: Json) -> Json:
            return {key: value for key, value in settings.items() if key not in ROUTE_SETTINGS}

        return managed_copies(home, self.managed_files, without_route, tomlkit.dumps)


@dataclass(frozen=True)
class Route:
    upstream: Upstream
    credential: ApiKey | ChatGptLogin
    """What Codex itself holds. Where the relay adds the key, or the server needs none, this is a stand-in."""
    leads_to_openai: bool = False


def route_of(settings: CodexSettings) -> Route:
    """Return the route that Codex would take alone, or raise `NotReady`."""
    _require_known_provider(settings)
    provider, headers, url = settings.provider, settings.headers, _url_of(settings)
    check_headers(headers, f"Codex's provider `{settings.provider_name}`")
    credential, helper = _credential_of(settings), _helper_of(settings)
    if credential or helper:
        headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
    if credential and not helper:
        default = OPENAI.url if isinstance(credential, ApiKey) else LOGIN_SERVER
        return Route(Upstream(url or default, None, headers), credential, leads_to_openai=not provider.get("base_url"))
    stand_in = ApiKey(secrets.token_hex(16))

    async def authorize(request: httpx.Request) -> None:
        is_from_codex = request.headers.pop("authorization", None) == f"Bearer {stand_in.secret}"
        if helper and is_from_codex:
            request.headers["authorization"] = f"Bearer {await helper.key()}"

    return Route(Upstream(url, authorize, headers), stand_in)


def require_unattended_work(settings: CodexSettings) -> None:
    required = settings.managed_files.get(REQUIRED, {})
    for key, needed in {"allowed_sandbox_modes": "danger-full-access", "allowed_approval_policies": "never"}.items():
        if isinstance(allowed := required.get(key), list) and needed not in allowed:
            raise RouteRefused(
                f"`{key}` in {REQUIRED} lacks `{needed}`, which Codex needs to work unattended inside borneout's "
                "sandbox. Ask your administrator, or name another --agent."
            )


def _require_known_provider(settings: CodexSettings) -> None:
    name, provider = settings.provider_name, settings.provider
    if settings.files.get("profile"):
        raise RouteRefused(
            "Codex's settings choose a `profile`, which Codex no longer reads. "
            "Move that profile's keys to the top of config.toml."
        )
    if name != "openai" and not provider.get("base_url"):
        raise RouteRefused(
            f"Codex's settings choose the provider `{name}`, which has no `base_url` in a table of `model_providers`. "
            "borneout can take Codex only to OpenAI or to such a server."
        )
    unknown = provider.keys() - FOLLOWED - LEFT_TO_THE_RELAY
    unknown |= {"wire_api"} if provider.get("wire_api", "responses") != "responses" else set()
    if unknown:
        raise RouteRefused(
            f"borneout cannot follow `{'`, `'.join(sorted(unknown))}` of Codex's provider `{name}`. "
            "It speaks Responses, with a key from `env_key` or from the command in `auth`."
        )


def _url_of(settings: CodexSettings) -> str:
    """Return the server that was named, or nothing for OpenAI's own."""
    if not (url := settings.provider.get("base_url")):
        return ""
    source = "The server in Codex's config.toml" if settings.choose_a_route else "OPENAI_BASE_URL"
    check_url({source: str(url)}, source)
    query = {name: str(value) for name, value in mapping(settings.provider.get("query_params")).items()}
    return str(httpx.URL(url.strip()).copy_merge_params(query)) if query else str(url).strip()


def _credential_of(settings: CodexSettings) -> ApiKey | ChatGptLogin | None:
    """A provider gets the user's credential for OpenAI only if its table asks for that."""
    environ, provider = settings.environ, settings.provider
    if key := settings.providers_key:
        check_key({"The key of Codex's provider": key}, "The key of Codex's provider")
        return ApiKey(key)
    if variable := provider.get("env_key"):
        raise NotReady(f"Set {variable}, from which Codex's provider `{settings.provider_name}` takes its key.")
    if not provider.get("requires_openai_auth"):
        return None
    for name in CODEX.key_variables:
        check_key(environ, name)
    shells_server = setting(environ, "OPENAI_BASE_URL")
    key_is_another_servers = shells_server and shells_server.rstrip("/") != str(provider["base_url"]).rstrip("/")
    if key_is_another_servers:
        environ = {**environ, "OPENAI_API_KEY": ""}
    forced = string(settings.files.get("forced_login_method"))
    credential = find_credential(environ, only=forced)
    if credential is None and key_is_another_servers:
        raise NotReady("OPENAI_BASE_URL and Codex's config.toml name different servers. Unset one, or `codex login`.")
    if credential is None and forced:
        raise NotReady(f"Codex's `forced_login_method` is `{forced}`. Log in that way with `codex login`.")
    if credential is None and is_inside(settings.environ):
        raise NotReady(
            'A container cannot read a login in a Mac\'s Keychain. Put `cli_auth_credentials_store = "file"` in '
            "Codex's config.toml and run `codex login`, or set OPENAI_API_KEY."
        )
    if credential is None:
        raise NotReady("Set OPENAI_API_KEY, or log in with `codex login`.")
    if isinstance(credential, ChatGptLogin) and credential.expired:
        raise NotReady("Codex's login has expired. Start `codex` once to renew it, or set OPENAI_API_KEY.")
    return credential


def _helper_of(settings: CodexSettings) -> KeyHelper | None:
    if not (auth := mapping(settings.provider.get("auth"))):
        return None
    arguments = auth.get("args")
    argv = [string(auth.get("command")), *map(str, arguments if isinstance(arguments, list) else ())]
    lasts = count(auth.get("refresh_interval_ms")) / 1000 or KEY_LASTS_SECONDS
    folder = str(codex_home(settings.environ) / string(auth["cwd"])) if "cwd" in auth else None
    return KeyHelper("Codex's `auth`", argv, settings.environ, lasts, folder)
