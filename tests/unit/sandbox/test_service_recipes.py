"""The containers that `init` finds."""

import pytest

from borneout.cli.service_recipes import Container, containers_in

COMPOSE = """
services:
  web: {build: .}
  db:
    image: docker.io/library/postgres:16-alpine
    ports: ["127.0.0.1:${PORT:-5544}:5432"]
    environment: [POSTGRES_USER=shop, "POSTGRES_DB=$(touch x)"]
  admin: {image: rediscommander/redis-commander}
"""
WORKFLOW = """
on: push
jobs:
  test:
    services:
      cache: {image: "redis:7", ports: [6379]}
      db: {image: postgres, env: {POSTGRES_DB: test}}
"""
CASES = {
    "compose.yaml": (COMPOSE, [("postgres", 5544, "shop", "shop")]),
    ".github/workflows/ci.yml": (WORKFLOW, [("redis", 6379), ("postgres", 5432, "postgres", "test")]),
    ".gitlab-ci.yml": ("test:\n  services: [mysql:8, {name: valkey/valkey}]", [("mysql", 3306), ("redis", 6379)]),
    "docker-compose.yml": ("services: [unclosed", []),
    "docker-compose.test.yml": ("- a list", []),
    "other.yml": (COMPOSE, []),
}


class OneFile:
    def __init__(self, path, text):
        self.paths = [path]
        self.read = {path: text.encode()}.get


@pytest.mark.parametrize("path", CASES)
def test_containers_are_found_with_their_port_user_and_database(path):
    text, expected = CASES[path]
    assert containers_in(OneFile(path, text)) == [Container(kind, port, path, *more) for kind, port, *more in expected]
