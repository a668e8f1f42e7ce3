"""The websocket: a snapshot, then changes."""

import asyncio
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, HTTPException, WebSocket, WebSocketDisconnect

from wardwatch.api.access import AtStation, bearer, chosen_wards
from wardwatch.api.audience import Client
from wardwatch.api.broadcast import Broadcast
from wardwatch.api.station import Station
from wardwatch.api.tokens import Token
from wardwatch.stream.view import BadCursor

MAX_SOCKETS = 2000
PROTOCOL = "wardwatch"
_TOKEN_PROTOCOL = "bearer."  # a browser can set no other header, and a URL would be logged

router = APIRouter()


@router.websocket("/v1/ws")
async def watch(socket: WebSocket, station: AtStation) -> None:
    offered: list[str] = socket.scope["subprotocols"]
    in_browser = [p.removeprefix(_TOKEN_PROTOCOL) for p in offered if p.startswith(_TOKEN_PROTOCOL)]
    protocol = PROTOCOL if PROTOCOL in offered else None
    broadcast: Broadcast = station.parts[Broadcast]
    if not _origin_allowed(socket, station):
        await socket.close()
        return
    try:
        token = _viewer(station, in_browser[0] if in_browser else bearer(socket))
        wards = chosen_wards(token, socket.query_params.getlist("ward"))
        cursor = _cursor(socket, station)
        if len(broadcast) >= MAX_SOCKETS:
            raise HTTPException(429, f"{MAX_SOCKETS:,} websockets are open")
    except HTTPException as refusal:
        if in_browser:  # a page cannot see why a handshake failed, but it can see a close code
            await socket.accept(protocol)
        await socket.close(4000 + refusal.status_code, refusal.detail)
        return
    with broadcast.joined(token, wards, cursor) as client:
        await socket.accept(protocol)
        await _talk(socket, broadcast, client)


async def _talk(socket: WebSocket, broadcast: Broadcast, client: Client) -> None:
    async def send() -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # either says that the socket has closed
            async for frame in broadcast.frames(client):
                await socket.send_text(frame)

    async def listen() -> None:
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass

    tasks: list[asyncio.Future[Any]] = [asyncio.create_task(send()), asyncio.create_task(listen())]
    try:
        await asyncio.wait([*tasks, client.ended], return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    if client.ended.done():
        with suppress(TimeoutError, WebSocketDisconnect, RuntimeError):
            await asyncio.wait_for(socket.close(*client.ended.result()), 1)


def _origin_allowed(socket: WebSocket, station: Station) -> bool:
    origin, host = socket.headers.get("origin"), socket.headers.get("host")
    return origin in (None, f"http://{host}", f"https://{host}", *station.config.server.origins)


def _viewer(station: Station, secret: str) -> Token:
    token = station.tokens.find(secret)
    if token is None:
        raise HTTPException(401, "a valid token is needed")
    if token.role == "ingest":
        raise HTTPException(403, "this needs the role display, clinician or admin")
    return token


def _cursor(socket: WebSocket, station: Station) -> str | None:
    cursor = socket.query_params.get("cursor")
    try:
        station.view.changes(cursor or "", limit=0)
    except BadCursor as error:
        raise HTTPException(400, str(error)) from None
    return cursor
