"""Real sandboxes against servers on loopback. Names are answered here, so that no query leaves the machine."""

import asyncio
import os
import shutil
import socket
import uuid
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from borneout.sandbox import proxy
from borneout.sandbox.sandbox import Bind, SandboxError

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH")

WAYS = pytest.mark.parametrize("way", ["", "--proxytunnel"], ids=["absolute URI", "CONNECT"])


@pytest.fixture
def online(sandbox, site, monkeypatch):
    resolve = socket.getaddrinfo

    def answer(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost", "alias.test", "model.test", "temporal.test"):
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return resolve("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", answer)
    return replace(sandbox, network="internet")


async def said(sandbox, script, **options):
    return (await sandbox.run(["sh", "-c", script], limit=60, **options)).output


async def test_the_workers_loopback_is_not_the_sandboxs(online, site):
    assert await said(online, f"curl -s {site.url}; echo $?") == "7\n"
    assert site.heard == []


@WAYS
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "alias.test"])
async def test_the_proxy_refuses_the_workers_loopback(online, site, way, host):
    assert "403" in await said(online, f"curl -si {way} --noproxy '' http://{host}:{site.port}")
    assert site.heard == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_a_reached_loopback_url_works_unchanged(online, site, host):
    url = f"http://{host}:{site.port}/v1"
    assert await said(online.plus(reach=[url]), f"curl -s --noproxy '*' {url}") == "hello"


async def test_reaching_one_port_opens_no_other(online, site, closed_port):
    sandbox = online.plus(reach=[f"http://127.0.0.1:{closed_port}"])
    assert "own machine" in await said(sandbox, f"curl -s {site.url}; curl -s --noproxy '' {site.url}")
    assert site.heard == []


@WAYS
async def test_the_proxy_carries_a_large_body_both_ways(online, site, way):
    url, body = f"http://model.test:{site.port}/echo?a=1", os.urandom(3_000_000)
    await said(online.plus(reach=[url]), f"curl -s {way} -H Expect: --data-binary @- -o back '{url}'", stdin=body)
    assert (online.root / "back").read_bytes() == body
    assert [(line, headers["Host"]) for line, headers in site.heard] == [
        ("POST /echo?a=1 HTTP/1.1", f"model.test:{site.port}")
    ]


async def test_a_barred_service_is_refused_under_any_name(online, site, monkeypatch):
    """The site stands in for another machine, so the rule is given the address of one in place of its own."""
    rule, ours, other = proxy.objection, "127.0.0.1", "198.51.100.8"

    def as_another_machine(target, addresses, *, own, barred):
        moved = [replace(bar, host=other) if bar.host == ours else bar for bar in barred]
        return rule(target, [proxy.address_of(other) for _ in addresses], own=own, barred=moved)

    monkeypatch.setattr(proxy, "objection", as_another_machine)
    script = f"curl -s http://alias.test:{site.port}"
    assert await said(online, script) == "hello"
    assert "own services" in await said(replace(online, barred=(f"temporal.test:{site.port}",)), script)


@pytest.mark.parametrize(
    ("way", "first"), [("", "GET http://unknown.test/ HTTP/1.1"), ("--proxytunnel", "CONNECT unknown.test:80 HTTP/1.1")]
)
async def test_the_workers_own_proxy_is_used_and_its_password_stays_outside(online, site, monkeypatch, way, first):
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://user:pass%40word@127.0.0.1:{site.port}")
    output = await said(online, f"curl -s {way} http://unknown.test/; env")
    assert output.startswith("hello")
    assert "pass%40word" not in output
    line, headers = site.heard[0]
    assert (line, headers["Proxy-Authorization"]) == (first, "Basic dXNlcjpwYXNzQHdvcmQ=")


async def test_what_cannot_be_served_is_explained(online, closed_port):
    closed = f"http://model.test:{closed_port}"
    assert "no such host" in await said(online, "curl -s http://unknown.test")
    assert "cannot connect" in await said(online.plus(reach=[closed]), f"curl -s {closed}")
    assert "this proxy takes" in await said(online, "curl -s $HTTP_PROXY/page")


async def test_a_command_can_serve_on_its_own_loopback(online, site):
    (online.root / "page").write_text("inside")
    serve = f"python -m http.server --bind 127.0.0.1 {site.port} >/dev/null 2>&1 &"
    assert await said(online, f"{serve} until curl -s {site.url}/page; do sleep 0.05; done") == "inside"


async def test_standard_input_arrives_whole(online):
    assert await said(online, "cat", stdin=b"\nfirst\nsecond") == "\nfirst\nsecond"


async def test_a_bad_mount_is_the_sandboxs_fault(online):
    with pytest.raises(SandboxError, match="/no/such/folder"):
        await said(online.plus(Bind(Path("/no/such/folder"), online.root)), "true")


@pytest.mark.parametrize("network", ["none", "internet"])
async def test_cancelling_at_any_point_of_the_start_leaves_nothing(online, network):
    sandbox, mark = replace(online, network=network), str(uuid.uuid4())
    await said(sandbox, "true")
    before = psutil.Process().num_fds(), asyncio.all_tasks()
    for step in range(30):
        command = asyncio.create_task(said(sandbox, f"sleep 600; : {mark}"))
        await asyncio.sleep(step / 1000)
        command.cancel()
        await asyncio.wait([command])
    assert not [each for each in psutil.process_iter(["cmdline"]) if mark in str(each.info["cmdline"])]
    assert psutil.Process().num_fds() <= before[0]
    assert asyncio.all_tasks() == before[1]
