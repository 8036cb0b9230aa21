"""Temporal's own settings, and addresses that lead nowhere."""

import asyncio
import shutil
import ssl
import subprocess
from contextlib import suppress

import pytest

from tests.support.fleet import free_ports, machine
from tests.support.shop import GOAL

KEY = "ZZZZZZZZZZZZ" * 4
"""HTTP/2 may Huffman-code a header, in which each Z is one byte too."""
KEY_ON_THE_WIRE = (KEY.encode(), *(bytes([(0xFDFD >> shift) & 0xFF]) * (len(KEY) - 1) for shift in range(8)))


def refusal(gate, shop):
    report = gate.json("run", GOAL, "--repo", shop)
    assert report["verdict"] == "refused", report
    return report["reasons"][0]["message"]


def test_an_address_with_no_server_is_refused(tmp_path, shop):
    gate = machine(tmp_path, {"TEMPORAL_ADDRESS": f"127.0.0.1:{free_ports(1)[0]}"})
    assert "No Temporal server answers" in refusal(gate, shop)
    assert not (tmp_path / "state" / "server").exists()


def test_a_server_with_no_worker_is_refused(rig, shop):
    assert "No worker serves the task queue" in refusal(rig.client, shop)


def test_a_worker_that_temporal_still_lists_is_no_worker(rig, shop):
    worker = rig.worker().serving()
    assert "is not a folder" in refusal(rig.client, rig.folder / "missing"), "the worker itself says this"
    worker.kill()
    assert "No worker serves the task queue" in refusal(rig.client, shop)


@pytest.fixture
def certificate(tmp_path):
    """Its own authority, for both ends."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not on PATH.")
    argv = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]
    argv += ["-subj", "/CN=front.test", "-addext", "subjectAltName=DNS:front.test"]
    argv += ["-addext", "basicConstraints=critical,CA:FALSE", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(argv, cwd=tmp_path, check=True, capture_output=True)
    return str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")


@pytest.fixture
async def front(temporal, certificate):
    """Mutual TLS in front of the test's server. Gives its address, and all that clients have sent through it."""
    context, heard = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), bytearray()
    context.load_cert_chain(*certificate)
    context.load_verify_locations(certificate[0])
    context.set_alpn_protocols(["h2"])
    context.verify_mode = ssl.CERT_REQUIRED

    async def pump(reader, writer, copy):
        with suppress(OSError):
            while chunk := await reader.read(2**16):
                copy += chunk
                writer.write(chunk)
        writer.close()

    async def relay(reader, writer):
        answers, server = await asyncio.open_connection(*temporal.start().split(":"))
        await asyncio.gather(pump(reader, server, heard), pump(answers, writer, bytearray()))

    async with await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context) as listening:
        yield f"127.0.0.1:{listening.sockets[0].getsockname()[1]}", heard


async def test_tls_and_an_api_key_come_from_variables_or_a_profile(rig, front, certificate):
    (address, heard), (cert, key) = front, certificate
    tls = {"server_name": "front.test", "server_ca_cert_path": cert, "client_cert_path": cert, "client_key_path": key}
    variables = {"TEMPORAL_ADDRESS": address, "TEMPORAL_API_KEY": KEY}
    variables |= {f"TEMPORAL_TLS_{name.upper()}": value for name, value in tls.items()}
    file = rig.toml("temporal", {"profile": {"team": {"address": address, "api_key": KEY, "tls": tls}}})

    async def listed(env):
        heard.clear()
        return await asyncio.to_thread(machine(rig.folder / "client", env), "list")

    for env in (variables, {"TEMPORAL_CONFIG_FILE": file, "TEMPORAL_PROFILE": "team"}):
        done = await listed(env)
        assert done.returncode == 0, done.stderr
        assert any(form in heard for form in KEY_ON_THE_WIRE)

    distrusted = await listed(variables | {"TEMPORAL_TLS_SERVER_NAME": "other.test"})
    assert (distrusted.returncode, heard) == (2, b""), distrusted.stderr
    assert KEY not in distrusted.stderr
