"""Serves the playground on this machine. Each WebSocket gets an engine process, which stops when the socket closes."""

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

CONTENT_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".json": "application/json"}
MAX_REPLY_BYTES = 2**30


class LocalPlayground:
    def __init__(self, initial: Json) -> None:
        self._files = page_files(initial)
        self._engines: list[Process] = []  # the last engine is a spare, which loads before it is needed
        app = web.Application(middlewares=[only_local])
        app.add_routes([web.get("/engine", self._serve_socket), web.get("/{name:.*}", self._serve_file)])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        self._spare_lock = asyncio.Lock()

    async def __aenter__(self) -> Callable[[], asyncio.Protocol]:
        """Return the protocol factory that a listening socket needs to serve the page."""
        await self._add_spare()
        await self._runner.setup()
        assert self._runner.server
        return self._runner.server

    async def __aexit__(self, *error: object) -> None:
        await self._runner.cleanup()
        for engine in list(self._engines):
            await self._stop_engine(engine)

    async def _add_spare(self) -> None:
        command = sys.executable, "-P", "-m", "rabbitsim.playground.engine_process"  # -P: no imports from the cwd
        engine = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=MAX_REPLY_BYTES)
        self._engines.append(engine)

    async def _stop_engine(self, engine: Process) -> None:
        with suppress(ProcessLookupError):
            engine.kill()
        await engine.communicate()
        with suppress(ValueError):
            self._engines.remove(engine)

    async def _serve_file(self, request: web.Request) -> web.Response:
        if (name := request.match_info["name"] or "index.html") not in self._files:
            raise web.HTTPNotFound
        headers = {"X-Frame-Options": "DENY", "Cache-Control": "no-store"}
        kind = CONTENT_TYPES.get(PurePath(name).suffix)
        return web.Response(body=self._files[name], content_type=kind, charset="utf-8", headers=headers)

    async def _serve_socket(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(compress=False, max_msg_size=2 * LARGEST_FILE)
        await socket.prepare(request)
        async with self._spare_lock:
            engine = self._engines[-1]
            await self._add_spare()
        assert engine.stdin
        forwarding = asyncio.create_task(_forward_replies(engine, socket))
        try:
            async for message in socket:
                if message.type is web.WSMsgType.TEXT:
                    engine.stdin.write(message.data.encode() + b"\n")
        finally:
            forwarding.cancel()
            await asyncio.wait([forwarding])
            await self._stop_engine(engine)
        return socket


async def _forward_replies(engine: Process, socket: web.WebSocketResponse) -> None:
    assert engine.stdout
    with suppress(ConnectionError):
        async for line in engine.stdout:
            await socket.send_str(line.decode())
        await socket.close()
