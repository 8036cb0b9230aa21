import pytest

from borneout.sandbox.destinations import Endpoint, address_of, endpoints, objection

OWN = {address_of("198.51.100.7"), address_of("2001:db8::7")}
BARRED = endpoints(["temporal.test:7233", "10.0.0.5:7233", "https://store.test/bucket", "ui.test"])

RULES = {
    "another machine": ("site.test:443", ["198.51.100.8"], None),
    "a mirror on a private network": ("mirror.test:443", ["10.0.0.9"], None),
    "a name that only a further proxy knows": ("site.test:443", [], None),
    "another port of a barred host": ("temporal.test:443", ["10.0.0.5"], None),
    "a name for loopback": ("site.test:80", ["127.8.8.8"], "own machine"),
    "IPv6 loopback": ("site.test:80", ["::1"], "own machine"),
    "loopback dressed as IPv6": ("site.test:80", ["::ffff:127.0.0.1"], "own machine"),
    "localhost, unresolved": ("app.localhost.:80", [], "own machine"),
    "unspecified": ("site.test:80", ["0.0.0.0"], "own machine"),
    "unspecified IPv6": ("site.test:80", ["::"], "own machine"),
    "this machine's address": ("site.test:80", ["198.51.100.7"], "own machine"),
    "one bad address among good ones": ("site.test:80", ["198.51.100.8", "2001:db8::7"], "own machine"),
    "link-local": ("site.test:80", ["169.254.1.1"], "link-local"),
    "link-local with a zone": ("site.test:80", ["fe80::1%eth0"], "link-local"),
    "metadata that is not link-local": ("site.test:80", ["fd00:ec2::254"], "metadata"),
    "barred by name": ("TEMPORAL.test.:7233", [], "own services"),
    "barred under another name": ("alias.test:7233", ["10.0.0.5"], "own services"),
    "barred by URL": ("store.test:443", ["10.0.0.6"], "own services"),
    "a bare host bars every port": ("ui.test:8080", ["10.0.0.7"], "own services"),
}


@pytest.mark.parametrize(("target", "addresses", "expected"), RULES.values(), ids=RULES.keys())
def test_the_addresses_decide(target, addresses, expected):
    why = objection(Endpoint.parse(target), [*map(address_of, addresses)], own=OWN, barred=BARRED)
    assert why is None if expected is None else expected in why


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("http://user:word@Model.test/v1", Endpoint("model.test", 80)),
        ("[::1]:7233", Endpoint("::1", 7233)),
        ("s3://bucket/prefix", None),
        ("file:///var/store", None),
        ("host:port", None),
        ("http://[", None),
        ("", None),
    ],
)
def test_an_endpoint_is_read_from_a_url_or_an_address(text, expected):
    assert Endpoint.parse(text) == expected
