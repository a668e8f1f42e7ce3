"""The HL7 v2 listener. It answers each message once it is durable, in the order they came."""

import asyncio
import logging
import re
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from ipaddress import ip_address, ip_network

from wardwatch.api.feeds.reception import TURN, Reception
from wardwatch.api.feeds.settings import Hl7Settings
from wardwatch.api.station import Station
from wardwatch.clinical.messages import Rejection
from wardwatch.errors import WardwatchError
from wardwatch.formats.events import Event, Refused, refusal
from wardwatch.formats.hl7.ack import Outcome, acknowledge
from wardwatch.formats.hl7.mllp import Deframer, frame
from wardwatch.formats.hl7.reader import read_events
from wardwatch.formats.hl7.syntax import EMPTY, MAX_BYTES, Segment, parse, parse_header
from wardwatch.stream.runtime import Overloaded, Unavailable

MAX_CONNECTIONS = 2000
MAX_BUFFERED = 8 * MAX_BYTES  # in the unfinished messages of all connections
STALL_SECONDS = 60.0  # in the middle of a message, or with answers that nobody reads
_HTTP = re.compile(rb"[A-Z]+ /")  # a web page could otherwise have a browser post a message here
_STRAY = Rejection(cause="malformed", reason="bytes arrived outside a complete MLLP frame")

logger = logging.getLogger(__name__)


@dataclass
class _Received:
    header: Segment = EMPTY
    events: list[Event] = field(default_factory=list)
    outcome: Outcome = "A"
    problems: list[Rejection] = field(default_factory=list)


class Listener:
    def __init__(self, station: Station, settings: Hl7Settings) -> None:
        self._reception: Reception = station.parts[Reception]
        self._settings = settings
        self._allowed = [ip_network(network) for network in settings.allow]
        self._connections: dict[asyncio.StreamWriter, Deframer] = {}
        self._turned_away: set[str] = set()
        metrics = station.metrics
        self._messages = metrics.counter("hl7_messages", "HL7 messages answered", "outcome")
        self._refusals = metrics.counter("hl7_refused_connections", "MLLP peers turned away")
        connections = metrics.gauge("hl7_connections", "Open MLLP connections")
        connections.set_function(lambda: len(self._connections))

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if self._may_connect(writer):
                deframer = self._connections[writer] = Deframer()
                with suppress(OSError, TimeoutError):
                    await self._converse(reader, writer, deframer)
                if deframer.pending or deframer.stray:
                    await self._set_aside_stray(deframer)
        finally:
            self._connections.pop(writer, None)
            writer.close()

    def hang_up(self) -> None:
        for writer in self._connections:
            writer.close()

    def _may_connect(self, writer: asyncio.StreamWriter) -> bool:
        peer = writer.get_extra_info("peername")
        if peer is None:
            return False
        address = ip_address(peer[0])
        if any(address in network for network in self._allowed):
            if len(self._connections) < MAX_CONNECTIONS:
                return True
            reason = f"{MAX_CONNECTIONS} connections are open"
        else:
            reason = "it is not in hl7.allow"
        self._refusals.inc()
        if peer[0] not in self._turned_away and len(self._turned_away) < 1000:
            self._turned_away.add(peer[0])
            logger.warning("refused an HL7 connection from %s: %s", peer[0], reason)
        return False

    async def _converse(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, deframer: Deframer
    ) -> None:
        # A feed may rightly be silent for hours, so only keep-alives tell a dead peer from it.
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        data = await reader.read(2**16)
        if _HTTP.match(data):
            return
        while data:
            messages = deframer.feed(data)
            for start in range(0, len(messages), TURN):
                writer.write(await self._answer(messages[start : start + TURN]))
            if deframer.stray:
                await self._set_aside_stray(deframer)
            if writer.transport.get_write_buffer_size():
                await asyncio.wait_for(writer.drain(), STALL_SECONDS)
            if not deframer.pending:
                data = await reader.read(2**16)
            elif sum(each.pending for each in self._connections.values()) <= MAX_BUFFERED:
                data = await asyncio.wait_for(reader.read(2**16), STALL_SECONDS)
            else:
                return

    async def _set_aside_stray(self, deframer: Deframer) -> None:
        deframer.stray = 0
        with suppress(Overloaded, Unavailable):
            await self._reception.receive([], [_STRAY])

    async def _answer(self, messages: list[bytes]) -> bytes:
        now = self._reception.now()
        received = [self._read(message, now) for message in messages]
        events = [event for each in received for event in each.events]
        unread = [problem for each in received for problem in each.problems]
        try:
            decisions = iter(await self._reception.receive(events, unread))
        except (Overloaded, Unavailable) as error:
            for each in received:
                each.outcome = "R"
                each.problems = [Rejection(cause="unavailable", reason=str(error))]
        else:
            for each in received:
                own = [next(decisions) for _ in each.events]
                each.problems += [problem for decision in own for problem in decision.rejected]
                if own and refusal(each.problems) and not any(d.used for d in own):
                    each.outcome = "E"
        answers = []
        for each in received:
            self._messages.labels(f"A{each.outcome}").inc()
            answers += acknowledge(each.header, each.outcome, each.problems, now)
        return b"".join(map(frame, answers))

    def _read(self, message: bytes, now: datetime) -> _Received:
        header = EMPTY
        try:
            segments = parse(message := message.lstrip(b"\xef\xbb\xbf \r\n"))
            header = segments[0]
            if (header.text(11).upper() or "P") not in self._settings.processing:
                reason = "this processing id is not in hl7.processing"
                raise Refused("unsupported_processing", reason, "MSH-11")
            dialect = self._reception.dialects.of(header.text(3), header.text(4))
            return _Received(header, read_events(segments, dialect, now))
        except Refused as refused:
            with suppress(Refused):
                header = parse_header(message)
            rejection = refused.rejection
            rejection.message = header.text(10)[:200] or None
            ours = refused.cause.startswith("unsupported") or header is EMPTY
            return _Received(header, [], "R" if ours else "E", [rejection])


@asynccontextmanager
async def listening(station: Station) -> AsyncIterator[None]:
    settings = station.config.hl7
    if settings is None:
        yield
        return
    listener, tls = Listener(station, settings), _tls(settings)
    try:
        server = await asyncio.start_server(
            listener.serve, settings.host, settings.port, ssl=tls, backlog=1024
        )
    except OSError as error:
        where = f"{settings.host} port {settings.port}"
        raise WardwatchError(f"cannot listen for HL7 on {where}: {error}") from None
    logger.info("listening for HL7 on %s port %d", settings.host, settings.port)
    if not tls and not all(ip_address(s.getsockname()[0]).is_loopback for s in server.sockets):
        logger.warning("HL7 from beyond this machine comes unencrypted: set hl7.tls_certificate")
    try:
        yield
    finally:
        server.close()
        listener.hang_up()


def _tls(settings: Hl7Settings) -> ssl.SSLContext | None:
    if settings.tls_certificate is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)  # trusts nobody until it is told to
    try:
        context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
        if settings.tls_client_ca:
            context.load_verify_locations(settings.tls_client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        raise WardwatchError(f"cannot use the TLS files of [hl7]: {error}") from None
    return context
