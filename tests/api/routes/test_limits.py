import resource
import socket
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.support.server import admit, eventually, observe, send
from wardwatch.api.guard import MAX_BODIES, MAX_BODY, MAX_CONNECTIONS


@pytest.fixture(autouse=True)
def capped_memory(server):
    """Each refusal must come before the server needs another 500 MB."""
    process = psutil.Process(server.pid)
    if psutil.LINUX:
        cap = process.memory_info().data + 500_000_000
        process.rlimit(psutil.RLIMIT_DATA, (cap, psutil.RLIM_INFINITY))


def connection(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (lambda: b" " * (MAX_BODY + 1), "16 MiB"),
        (lambda: (b" " * 2**20 for _ in range(17)), "16 MiB"),
        (lambda: b"[" + b"1," * 4_000_000 + b"1]", "10,000 messages"),
    ],
    ids=["declared", "chunked", "many"],
)
def test_too_large_a_request_is_refused_with_its_limit(admin, body, named):
    response = admin.post("/v1/events", content=body())
    assert (response.status_code, named in response.json()["detail"]) == (413, True)


def test_a_flood_of_unusable_values_is_refused(admin, stay):
    response = admin.post("/v1/events", json=[observe(stay) | {"values": [1] * 1000}] * 1000)
    assert response.status_code == 413
    assert admin.get("/v1/set-aside", params={"stay": stay}).json() == []


def test_too_many_bytes_at_once_get_429_until_there_is_room(server, admin, stay):
    head = f"POST /v1/events HTTP/1.1\r\nauthorization: Bearer {server.token()}\r\nhost: x\r\n"
    with ExitStack() as unfinished:
        for _ in range(MAX_BODIES // MAX_BODY):
            line = unfinished.enter_context(connection(server))
            line.sendall(f"{head}content-length: {MAX_BODY}\r\n\r\n".encode())
            line.sendall(b" " * (MAX_BODY - 1))

        def refused():
            response = admin.post("/v1/events", content=b"[     ]")
            return response.status_code == 429 and response.headers["Retry-After"]

        eventually(refused)
    eventually(lambda: not refused())
    send(admin, admit(stay))


def test_an_endless_head_is_refused(server):
    with connection(server) as line:
        line.sendall(b"GET /healthz HTTP/1.1\r\nx: ")
        with suppress(ConnectionError):
            line.sendall(b"x" * 70_000)
        assert line.recv(12) == b"HTTP/1.1 431"


def test_connections_beyond_the_limit_get_429(server, admin):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    assert admin.get("/healthz").status_code == 200
    with ExitStack() as held:
        *_, last = [held.enter_context(connection(server)) for _ in range(MAX_CONNECTIONS)]
        assert last.recv(12) == b"HTTP/1.1 429"
        assert admin.get("/healthz").status_code == 200  # over the connection that it had

    def served():
        with connection(server) as line, suppress(ConnectionError):
            line.sendall(b"GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n")
            return line.recv(12) == b"HTTP/1.1 200"

    eventually(served)


def test_every_response_carries_the_security_headers(admin):
    for path in ("/", "/v1/stays", "/nowhere", "/display/%2e%2e/tokens.py"):
        response = admin.get(path)
        assert "default-src 'self'" in response.headers["content-security-policy"]
        assert response.headers["x-content-type-options"] == "nosniff"
        assert response.headers["cache-control"] == "no-store"
    assert response.status_code == 404
