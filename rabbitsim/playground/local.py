"""The playground behind a server on this machine. Each WebSocket has an engine, which ends when it closes."""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePath

from aiohttp import web

from rabbitsim.playground.page import page_files
from rabbitsim.render.player.live import only_local
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario.input_file import LARGEST_FILE

TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".json": "application/json"}
LONGEST_REPLY = 2**30


class LocalPlayground:
    def __init__(self, first: Json) -> None:
        self._files = page_files(first)
        self._engines: list[Process] = []  # the last is a spare, which has had the time to load
        app = web.Application(middlewares=[only_local])
        app.add_routes([web.get("/engine", self._socket), web.get("/{name:.*}", self._file)])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        self._turn = asyncio.Lock()

    async def __aenter__(self) -> Callable[[], asyncio.Protocol]:
        """Returns what a listening socket needs to serve the page."""
        await self._add_spare()
        await self._runner.setup()
        assert self._runner.server
        return self._runner.server

    async def __aexit__(self, *error: object) -> None:
        await self._runner.cleanup()
        for engine in list(self._engines):
            await self._end(engine)

    async def _add_spare(self) -> None:
        command = sys.executable, "-P", "-m", "rabbitsim.playground.pipe"  # -P: nothing is imported from this folder
        self._engines.append(
            await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=LONGEST_REPLY)
        )

    async def _end(self, engine: Process) -> None:
        with suppress(ProcessLookupError):
            engine.kill()
        await engine.communicate()
        with suppress(ValueError):
            self._engines.remove(engine)

    async def _file(self, request: web.Request) -> web.Response:
        if (name := request.match_info["name"] or "index.html") not in self._files:
            raise web.HTTPNotFound
        headers = {"X-Frame-Options": "DENY", "Cache-Control": "no-store"}
        kind = TYPES.get(PurePath(name).suffix)
        return web.Response(body=self._files[name], content_type=kind, charset="utf-8", headers=headers)

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(compress=False, max_msg_size=2 * LARGEST_FILE)
        await socket.prepare(request)
        async with self._turn:
            engine = self._engines[-1]
            await self._add_spare()
        assert engine.stdin
        answering = asyncio.create_task(_answer(engine, socket))
        try:
            async for message in socket:
                if message.type is web.WSMsgType.TEXT:
                    engine.stdin.write(message.data.encode() + b"\n")
        finally:
            answering.cancel()
            await asyncio.wait([answering])
            await self._end(engine)
        return socket


async def _answer(engine: Process, socket: web.WebSocketResponse) -> None:
    assert engine.stdout
    with suppress(ConnectionError):
        async for line in engine.stdout:
            await socket.send_str(line.decode())
        await socket.close()
