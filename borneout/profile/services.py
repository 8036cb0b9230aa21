"""The containers in a compose file or a CI workflow, and the services that `init` tries in their place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from borneout.acceptance.records.sandbox_policy import Service
from borneout.languages.projects.trees import Tree, join, per_tree
from borneout.profile.yaml_files import listed, load_yaml, mapping, text

DESCRIBING = re.compile(r"([^/]+/)?(docker-)?compose[\w.-]*\.ya?ml|\.github/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml")
IMAGES = {
    "postgres|postgis|pgvector|timescaledb": ("postgres", 5432),
    "redis|valkey": ("redis", 6379),
    "mysql|mariadb": ("mysql", 3306),
    "mongo": ("mongodb", 27017),
    "rabbitmq": ("rabbitmq", 5672),
    "memcached": ("memcached", 11211),
    "elasticsearch|opensearch": ("search", 9200),
}
"""From the names of images to the kind of server that they hold, and its usual port."""


@dataclass(frozen=True)
class Container:
    kind: str
    port: int
    """Where a test on the same machine reaches it."""
    source: str
    """The file that describes it."""
    user: str = "postgres"
    database: str = "postgres"
    version: str = ""


@dataclass(frozen=True)
class ServiceRecipe:
    name: str
    env: dict[str, str]
    run: str
    ready: str

    @property
    def service(self) -> Service:
        return Service(name=self.name, run=self.run, ready=self.ready)


@per_tree
def containers_in(tree: Tree) -> list[Container]:
    """Find the first container of each known kind. A file that is not valid YAML is passed over."""
    found: dict[str, Container] = {}
    paths = (join(folder, name) for folder, names in tree.folders.items() if folder.count("/") < 2 for name in names)
    for path in sorted(filter(DESCRIBING.fullmatch, paths), key=lambda path: ("/" in path, path)):
        for service in _services(load_yaml(tree, path)):
            if container := _container(service, path):
                found.setdefault(container.kind, container)
    return list(found.values())


def recipe_for(container: Container) -> ServiceRecipe | None:
    """Say how to start a container's server without the container, where that is known."""
    port, user, database = container.port, container.user, container.database
    if container.kind == "postgres":
        client = f"-h localhost -p {port} -U {user}"
        return ServiceRecipe(
            name="postgres",
            env={"DATABASE_URL": f"postgresql://{user}@localhost:{port}/{database}"},
            run=f"initdb -D /tmp/pg -U {user} -A trust -E UTF8 --no-sync && postgres -D /tmp/pg -k /tmp -F -p {port}",
            ready=f"pg_isready {client}" if database == "postgres" else f"createdb {client} {database}",
        )
    if container.kind == "redis":
        return ServiceRecipe(
            name="redis",
            env={"REDIS_URL": f"redis://localhost:{port}"},
            run=f"redis-server --port {port} --dir /tmp --save ''",
            ready=f"redis-cli -p {port} ping | grep -q PONG",
        )
    return None


def _services(document: Any) -> Iterator[dict[str, Any]]:
    """Compose lists them at the top, GitHub under each of `jobs`, and GitLab under each job at the top."""
    top = mapping(document)
    for holder in (top, *top.values(), *mapping(top.get("jobs")).values()):
        services = mapping(holder).get("services")
        for service in services if isinstance(services, list) else mapping(services).values():
            yield {"image": service} if isinstance(service, str) else mapping(service)


def _container(service: dict[str, Any], source: str) -> Container | None:
    tagged = _text(service.get("image") or service.get("name")).partition("@")[0].rpartition("/")[2]
    image, _, version = tagged.partition(":")
    for names, (kind, usual) in IMAGES.items():
        if re.fullmatch(f"({names})(ql|-stack|-stack-server)?", image):
            mappings = " ".join(map(_text, listed(service.get("ports"))))
            published = re.search(rf"(\d+):{usual}\b", mappings)
            variables = _variables(service.get("environment") or service.get("env"))
            user = variables.get("POSTGRES_USER", "postgres")
            port = int(published[1]) if published else usual
            return Container(kind, port, source, user, variables.get("POSTGRES_DB", user), version)
    return None


def _variables(given: Any) -> dict[str, str]:
    """Only plain names are kept as values, since they go into a shell command."""
    pairs = [_text(line).partition("=")[::2] for line in given] if isinstance(given, list) else mapping(given).items()
    return {name: _text(value) for name, value in pairs if re.fullmatch(r"\w[\w-]*", _text(value))}


def _text(value: Any) -> str:
    """A string, with each `${NAME:-default}` as its default."""
    return re.sub(r"\$\{\w+:?-([^}]*)\}", r"\1", text(value))
