"""Hands messages to a running server, and waits out the times when it cannot take them."""

import logging
import ssl
import time
from contextlib import suppress
from typing import Self

import httpx
import msgspec

from wardwatch.clinical.messages import Message, Rejection
from wardwatch.errors import WardwatchError

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 10.0
log = logging.getLogger(__name__)


class _Receipt(msgspec.Struct):
    rejected: list[Rejection] = []


class HttpSender:
    """Call it with messages. It returns what the server set aside, once the rest is durable.

    It gives up after `patience` seconds without success, or after `first_patience` if the server
    has never answered, since then the address is more likely wrong.
    """

    def __init__(
        self,
        url: str,
        token: str | None,
        *,
        patience: float = 600,
        first_patience: float = 5,
        route: str = "/v1/events",
    ) -> None:
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise WardwatchError("the token holds characters that no token has")
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise WardwatchError("the server's address must be like http://127.0.0.1:8000")
        self._server = f"{base.scheme}://{base.netloc.decode()}"  # never a password or a fragment
        self._url = self._server + base.path.rstrip("/").removesuffix("/v1/events") + route
        self._client = httpx.Client(
            headers={"Content-Type": "application/json"}
            | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=60,
            trust_env=False,  # patients' data does not go through a proxy that nobody named
            verify=ssl.create_default_context(),
        )
        self._patience, self._patience_now = patience, min(first_patience, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def __call__(self, messages: list[Message]) -> list[Rejection]:
        reply = self.post(msgspec.json.encode(messages))
        if reply.status_code == httpx.codes.REQUEST_ENTITY_TOO_LARGE and len(messages) > 1:
            half = len(messages) // 2
            return self(messages[:half]) + self(messages[half:])
        if reply.status_code in (httpx.codes.ACCEPTED, httpx.codes.UNPROCESSABLE_ENTITY):
            with suppress(msgspec.DecodeError):
                rejected = msgspec.json.decode(reply.content, type=_Receipt).rejected
                if rejected or reply.is_success:
                    return rejected
        problem = f"{self._server} answered {reply.status_code}: {reply.text[:200]!r}"
        if reply.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            problem += "; give an ingest token with --token or WARDWATCH_TOKEN"
        raise WardwatchError(problem)

    def post(self, body: bytes) -> httpx.Response:
        """The first answer that is not a call to try again."""
        began, wait = time.monotonic(), _FIRST_WAIT
        while True:
            asked = 0.0
            try:
                reply = self._client.post(self._url, content=body)
            except httpx.TransportError as error:
                trouble = str(error) or type(error).__name__
            else:
                self._patience_now = self._patience
                if reply.status_code != httpx.codes.TOO_MANY_REQUESTS and not reply.is_server_error:
                    return reply
                trouble = f"it answers {reply.status_code}"
                if (after := reply.headers.get("Retry-After", "")).isdecimal():
                    asked = min(float(after), 60)
            if time.monotonic() - began >= self._patience_now:
                raise WardwatchError(f"cannot send to {self._server}: {trouble}")
            if wait == _FIRST_WAIT:
                log.warning("waiting for %s: %s", self._server, trouble)
            time.sleep(max(wait, asked))
            wait = min(2 * wait, _LONGEST_WAIT)
