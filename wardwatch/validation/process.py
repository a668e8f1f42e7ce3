"""A real `wardwatch serve` in a process of its own, for benchmarks and tests."""

import asyncio
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Self

import httpx
from websockets.sync.client import ClientConnection, connect

from wardwatch.api.tokens import Tokens
from wardwatch.errors import WardwatchError
from wardwatch.stream.embedded.shared import SqliteShared

PATIENCE = 120.0  # seconds


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
    return port


class ServerProcess:
    def __init__(
        self, folder: Path, *options: str, config: str = "", kafka: str | None = None
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.data_dir, self.config_file = folder / "data", folder / "wardwatch.toml"
        self.config_file.write_text(config)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.program = [sys.executable, "-m", "wardwatch"]
        self._where = ["--data-dir", str(self.data_dir), "--config", str(self.config_file)]
        self._where += ["--kafka", kafka] if kafka else []
        self._options, self._kafka = options, kafka
        self._output = folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._tokens: dict[tuple[object, ...], str] = {}
        self._clients = ExitStack()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._clients.close()

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def launch(self) -> None:
        """Start the process without waiting for it."""
        command = [*self.program, "serve", "--port", str(self.port), *self._where, *self._options]
        with self._output.open("ab") as output:
            self._process = subprocess.Popen(command, stdout=output, stderr=output)

    def start(self) -> Self:
        """Start the process, and wait until it is ready."""
        self.launch()
        deadline = time.monotonic() + PATIENCE
        with httpx.Client(trust_env=False) as client:
            while self._process and self._process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    status = client.get(f"{self.url}/readyz").status_code
                    if status == 200 or self._kafka:  # there, readiness waits for a worker
                        return self
                time.sleep(0.03)
        self.kill()
        raise WardwatchError(f"the server did not start:\n{self.output()}")

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def stop(self) -> int:
        """End it as a supervisor would, and give its exit status."""
        assert self._process
        self._process.terminate()
        return self._process.wait(PATIENCE)

    def output(self) -> str:
        return self._output.read_text()

    def command(self, *words: str) -> str:
        """What another `wardwatch` command prints, given this server's folder and settings."""
        done = subprocess.run([*self.program, *words, *self._where], capture_output=True, text=True)
        if done.returncode:
            raise WardwatchError(done.stderr)
        return done.stdout.strip()

    def token(
        self, role: str = "admin", name: str | None = None, wards: list[str] | None = None
    ) -> str:
        key = (role, name, *(wards or ()))
        if key in self._tokens:
            return self._tokens[key]
        if self._kafka:
            options = [f"--ward={ward}" for ward in wards or ()] + [f"--name={name or role}"]
            secret = self.command("token", "create", "--role", role, *options)
        else:
            with closing(SqliteShared(self.data_dir)) as shared, ThreadPoolExecutor() as thread:
                # The caller's thread may be running an event loop already.
                secret = thread.submit(
                    asyncio.run, Tokens(shared).create(role, name, wards)
                ).result()
        return self._tokens.setdefault(key, secret)

    def client(self, role: str = "admin", **token: Any) -> httpx.Client:
        headers = {"Authorization": f"Bearer {self.token(role, **token)}"}
        client = httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False)
        self._clients.callback(client.close)
        return client

    def socket(self, role: str = "admin", query: str = "", **token: Any) -> ClientConnection:
        connection = connect(
            f"ws://127.0.0.1:{self.port}/v1/ws?{query}",
            additional_headers={"Authorization": f"Bearer {self.token(role, **token)}"},
            max_size=None,
            max_queue=None,
            proxy=None,
            open_timeout=PATIENCE,
        )
        return self._clients.enter_context(connection)
