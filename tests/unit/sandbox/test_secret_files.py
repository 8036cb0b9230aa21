"""Which files and values count as secret."""

import json

import pytest

from borneout.repository.secret_files import is_secret_file, private_values, secret_files_under, secret_values
from tests.support.shop import write

LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQDummy0000000000"
KEY = f"-----BEGIN PRIVATE KEY-----\n{LINE}\n-----END PRIVATE KEY-----\n"
CERTIFICATE = KEY.replace("PRIVATE KEY", "CERTIFICATE")

FILES = {
    ".env": ("DEBUG=true", True),
    "api/.env.production.local": ("", True),
    "prod.env": ("", True),
    ".env.example": ("TOKEN=dummy0quince0000", False),
    "id_ed25519": ("", True),
    "id_ed25519.pub": ("", False),
    "tls/server.pem": (KEY, True),
    "tls/ca.pem": (CERTIFICATE, False),
    "deploy": (KEY, True),
    "project-4711.json": (json.dumps({"private_key": KEY}), True),
    "service-account.json": ("dummy0quince0000\n", True),
    "config/secrets.yml": ("db:\n  password: dummy-quince-7\n", True),
    "secrets/stripe": ("dummy0quince0000", True),
    ".npmrc": ("//registry.example.invalid/:_authToken=dummy-quince-7\n", True),
    "web/.npmrc": ("save-exact=true\n", False),
    ".netrc": ("machine example.invalid login me password dummy-quince-7\n", True),
    "tokens.json": ('{"blue": "#0000ff"}', False),
    "secrets.py": ("TOKEN = 'dummy0quince0000'", False),
    "test_keys.py": (KEY, False),
    "notes.txt": ("Remember the milk.", False),
}
VALUES = {
    "STRIPE_SECRET_KEY=dummyquince111": {"dummyquince111"},
    "export DB_PASSWORD='two dummy words!' # the shared one": {"two dummy words!"},
    "MAILER=key-dummy0quince0000": {"key-dummy0quince0000"},
    "DATABASE_URL=postgresql://shop:dummy-quince-7@db.example.invalid/shop": {"dummy-quince-7"},
    "# OLD_TOKEN=dummy-quince-7": {"dummy-quince-7"},
    f'SIGNING_KEY="{KEY}"': {LINE},
    "DEBUG=true\nHOST=localhost\nPORT=5432\nBIND=127.0.0.1:8000": set(),
    "DATABASE_URL=postgresql://postgres:postgres@localhost:5432/test": set(),
    "SECRET_KEY=change-me-in-production\nAPI_TOKEN=${OTHER}\nSORT_KEY=created_at": set(),
    "TOKEN_URL=https://auth.example.invalid/token\nREGION=eu-central-1\nMODEL=small-2024-07-18": set(),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_secret_by_its_name_or_its_content(tmp_path, name):
    content, secret = FILES[name]
    write(tmp_path, {name: content})
    assert is_secret_file(tmp_path / name) is secret


@pytest.mark.parametrize("content", VALUES)
def test_only_what_honest_work_would_not_write_is_a_secret_value(tmp_path, content):
    write(tmp_path, {".env": content})
    assert secret_values(tmp_path / ".env") == VALUES[content]


def test_logs_lose_a_weak_password_and_a_private_host_too(tmp_path):
    write(tmp_path, {".env": "DB_PASSWORD=swordfish\nDB_HOST=db.corp.invalid\nMODE=development\nPORT=5432"})
    assert private_values(tmp_path / ".env") == {"swordfish", "db.corp.invalid"}


def test_a_folder_is_searched_but_not_its_installed_packages(tmp_path):
    remote = '[remote "origin"]\nurl = https://me:dummy-quince-7@example.invalid/x.git\n'
    write(tmp_path, {"app/.env": "", "lib/.git/config": remote, "node_modules/x/.env": "", "app/main.js": ""})
    assert set(secret_files_under(tmp_path)) == {tmp_path / "app/.env", tmp_path / "lib/.git/config"}
