"""One signed request to an endpoint, and what came of it."""

import asyncio
import ssl
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from uuid import uuid4

import httpx
import msgspec
from msgspec.structs import replace
from standardwebhooks.webhooks import Webhook

from wardwatch.api.webhooks.settings import Endpoint
from wardwatch.errors import WardwatchError
from wardwatch.formats.events import fingerprint
from wardwatch.formats.fhir.risk import of_alert
from wardwatch.stream.records import Alert

MAX_RETRY_AFTER = 3600.0
_READ_OF_AN_ANSWER = 2**16  # bytes; reading it all lets the connection be used again


@dataclass(frozen=True)
class Attempt:
    status: int | None = None  # None where no answer came
    error: str | None = None  # why not; it holds neither the URL nor a word of the receiver's
    retry_after: float | None = None

    @property
    def succeeded(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def outage(self) -> bool:
        """The fault lies with the endpoint as a whole, rather than with this message."""
        return self.status in (None, 429, 502, 503, 504)

    def __str__(self) -> str:
        return self.error or f"HTTP {self.status}"


def delivery_id(alert: Alert) -> str:
    return f"msg_{fingerprint(alert.id)}_{alert.seq}"


class Caller:
    """Each endpoint has its own connections, so a dead one can use up no other's."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._signers = [Webhook(key) for key in endpoint.signing_keys()]
        try:
            trusted = ssl.create_default_context(cafile=endpoint.ca_file)
        except OSError as error:
            raise WardwatchError(f"webhook {endpoint.name}: cannot use ca_file: {error}") from None
        self._client = httpx.AsyncClient(
            verify=trusted, trust_env=False, follow_redirects=False, timeout=None
        )

    async def aclose(self) -> None:
        await self._client.aclose()

    async def send(self, alert: Alert, kind: str | None = None) -> Attempt:
        body, name, now = self._body(alert, kind), delivery_id(alert), datetime.now(UTC)
        fhir = self._endpoint.format == "fhir"
        headers = {
            "content-type": "application/fhir+json" if fhir else "application/json",
            "user-agent": "wardwatch",
            "webhook-id": name,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(s.sign(name, now, body) for s in self._signers),
        }
        attempt = None
        try:
            async with (
                asyncio.timeout(self._endpoint.timeout_seconds),
                self._client.stream("POST", self._endpoint.url, content=body, headers=headers) as r,
            ):
                attempt = Attempt(r.status_code, None, _retry_after(r.headers.get("retry-after")))
                async for _ in r.aiter_raw():
                    if r.num_bytes_downloaded > _READ_OF_AN_ANSWER:
                        break
        except TimeoutError:
            return attempt or Attempt(error="no answer in time")
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            return attempt or Attempt(error=_describe(error))
        return attempt

    def _body(self, alert: Alert, kind: str | None) -> str:
        if not self._endpoint.identities:
            alert = replace(alert, patient=None, note=None)
        event = {"type": kind or f"alert.{alert.change}", "timestamp": alert.time, "data": alert}
        content = of_alert(alert) if self._endpoint.format == "fhir" else event
        return msgspec.json.encode(content).decode()


async def send_test(endpoint: Endpoint) -> Attempt:
    """An alert in every way, but for its type and that it has ended and is marked as simulated."""
    now = datetime.now(UTC)
    alert = Alert(
        id=f"test-{uuid4().hex}",
        seq=1,
        stay="test",
        time=now,
        raised=now,
        kind="test",
        group="test",
        priority="low",
        state="resolved",
        change="resolved",
        title="Test message from Wardwatch",
        reasons=[],
        simulated=True,
    )
    async with aclosing(Caller(endpoint)) as caller:
        return await caller.send(alert, "webhook.test")


def _retry_after(header: str | None) -> float | None:
    with suppress(ValueError, TypeError, OverflowError):
        if header is None:
            return None
        if header.isdigit():
            return min(float(header), MAX_RETRY_AFTER)
        seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
        return min(max(seconds, 0.0), MAX_RETRY_AFTER)
    return None


def _describe(error: Exception) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "its certificate is not trusted (see ca_file)"
    if isinstance(error, httpx.ConnectError):
        return "cannot connect"
    return f"no proper answer ({type(error).__name__})"
